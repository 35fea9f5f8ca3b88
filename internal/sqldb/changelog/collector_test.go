package changelog

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A fakeLog numbers its commits from 1. Its server has made those up to last, and shows those up to visible.
type fakeLog struct {
	Log
	commits       chan Commit
	last, visible atomic.Int64
}

type fakeMark struct{ last, visible int64 }

func number(at Position) int64 {
	n, _ := strconv.ParseInt(string(at), 10, 64)
	return n
}

func (m fakeMark) Shows(c Commit) bool      { return number(c.Position) <= m.visible }
func (m fakeMark) Reached(at Position) bool { return number(at) >= m.last }

func (*fakeLog) Start() (Position, bool) { return "0", true }
func (*fakeLog) Close()                  {}

func (l *fakeLog) Mark(context.Context, bool) (Mark, error) {
	return fakeMark{l.last.Load(), l.visible.Load()}, nil
}

var errBroken = errors.New("the connection broke")

func (l *fakeLog) Read(ctx context.Context, each func(Commit)) error {
	for {
		select {
		case commit, open := <-l.commits:
			if !open {
				return errBroken
			}
			each(commit)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commitUnseen makes a commit that no snapshot sees yet.
func (l *fakeLog) commitUnseen(changes ...Change) {
	l.commits <- Commit{Position: Position(strconv.FormatInt(l.last.Add(1), 10)), Changes: changes}
}

func (l *fakeLog) commit(changes ...Change) {
	l.visible.Store(l.last.Load() + 1)
	l.commitUnseen(changes...)
}

func collect(t *testing.T, limits ...int) (*fakeLog, *Collector) {
	log := &fakeLog{commits: make(chan Commit, 8)}
	c := Collect(t.Context(), log, limits, func() {})
	t.Cleanup(c.Close)
	return log, c
}

func written(key string) Change { return Change{Key: []sqldb.Cell{key}} }
func deleted(key string) Change { return Change{Key: []sqldb.Cell{key}, Removed: true} }

func many(table, n int) (changes []Change) {
	for i := range n {
		changes = append(changes, Change{Table: table, Key: []sqldb.Cell{strconv.Itoa(i)}})
	}
	return changes
}

// next takes a window, and calls meanwhile in place of the snapshot.
func next(t *testing.T, c *Collector, meanwhile ...func()) *Window {
	w, err := c.Next(t.Context(), func() error {
		for _, f := range meanwhile {
			f()
		}
		return nil
	})
	require.NoError(t, err)
	return w
}

// assertWindow is given the first table's keys, each of which says whether it was removed.
func assertWindow(t *testing.T, w *Window, at Position, want map[string]bool) {
	t.Helper()
	got := map[string]bool{}
	for key, removed := range w.Keys[0].Each() {
		got[sqldb.CellText(key[0])] = removed
	}
	assert.Equal(t, want, got)
	assert.Equal(t, at, w.Position)
}

func TestAChangeStaysUntilASnapshotIsSureToSeeIt(t *testing.T) {
	log, c := collect(t, 0)
	log.commit(written("a"))
	log.commitUnseen(deleted("b"))
	assertWindow(t, next(t, c), "1", map[string]bool{"a": false, "b": true})
	since, _ := c.Waiting()
	assert.NotZero(t, since)

	assertWindow(t, next(t, c, func() { log.commit(written("c")) }), "1", map[string]bool{"b": true, "c": false})
	assertWindow(t, next(t, c), "3", map[string]bool{"b": true, "c": false})
	log.commit()
	assertWindow(t, next(t, c), "4", map[string]bool{})
	since, _ = c.Waiting()
	assert.Zero(t, since)
}

func TestALargeCommitDuringASnapshotIsInTheNextWindowToo(t *testing.T) {
	log, c := collect(t, 0)
	w := next(t, c, func() {
		log.commit(many(0, maxRecent)...)
		log.commit()
	})
	assert.Equal(t, Position("0"), w.Position)
	w = next(t, c)
	assert.Equal(t, Position("2"), w.Position)
	assert.Equal(t, maxRecent, w.Keys[0].Len())
}

func TestAWindowThatIsGivenBackJoinsTheNext(t *testing.T) {
	log, c := collect(t, 0, 0)
	log.commit(deleted("a"), Change{Table: 1})
	w := next(t, c)
	log.commit(written("a"), written("b"), many(1, 1)[0])
	c.GiveBack(w)
	since, _ := c.Waiting()
	assert.NotZero(t, since)
	w = next(t, c)
	assertWindow(t, w, "2", map[string]bool{"a": true, "b": false})
	assert.Equal(t, Keys{All: true}, w.Keys[1])
}

func TestTooManyKeysStandForTheWholeTable(t *testing.T) {
	log, c := collect(t, 0, MaxKeys+1)
	log.commit(append(many(0, MaxKeys+1), many(1, MaxKeys+1)...)...)
	w := next(t, c)
	assert.Equal(t, Keys{All: true}, w.Keys[0])
	assert.Equal(t, MaxKeys+1, w.Keys[1].Len())
}

func TestNoWindowComesFromALogThatBreaksBeforeTheMark(t *testing.T) {
	log, c := collect(t, 0)
	_, err := c.Next(t.Context(), func() error {
		log.last.Add(1)
		close(log.commits)
		return nil
	})
	require.ErrorIs(t, err, errBroken)
}

func TestKeysKeepTheirPartsApart(t *testing.T) {
	var keys Keys
	want := [][]sqldb.Cell{{"ab", "c"}, {"a", "bc"}, {"", "abc"}, {"\x00\xff", ""}}
	for _, key := range append(want, want...) {
		keys.add(Change{Key: key})
	}
	var got [][]sqldb.Cell
	for key := range keys.Each() {
		got = append(got, key)
	}
	assert.ElementsMatch(t, want, got)
}
