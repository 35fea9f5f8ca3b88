package index

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A rig is a bucket with a live run, and a place for its index.
type rig struct {
	t     *testing.T
	store kv.Store
	run   *kv.Run
	place Place
	// keys gives the key that each tracked item holds.
	keys map[string]string
}

func newRig(t *testing.T, place Place) *rig {
	ctx := t.Context()
	conn, err := broker.Connect(ctx, broker.Options{StateDir: t.TempDir(), Scratch: true, Namespace: "test"})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	large, err := conn.Large(ctx, "m")
	require.NoError(t, err)
	store, err := kv.Open(ctx, conn, large, "m")
	require.NoError(t, err)
	run := &kv.Run{Number: 1, ID: "a", Phase: kv.Discovering}
	require.NoError(t, store.Open(ctx, &kv.Run{}, run))
	return &rig{t, store, run, place, map[string]string{}}
}

// put gives items these keys. An empty key removes the item, and one that starts with f fails it.
func (r *rig) put(keys map[string]string) {
	var items []*tracking.Item
	for token, key := range keys {
		t := &tracking.Item{Identity: item.Identity(strconv.Quote(token)), Stored: r.keys[token] != ""}
		items = append(items, t)
		delete(r.keys, token)
		if key == "" {
			continue
		}
		r.keys[token], t.State = key, tracking.Migrated
		t.Records = []*tracking.Record{{Destination: "d", Key: []byte(strconv.Quote(key)), State: tracking.Written, Runs: []int{1}}}
		if key[0] == 'f' {
			t.State, t.Error = tracking.Failed, &tracking.Error{}
		}
	}
	require.NoError(r.t, r.store.Put(r.t.Context(), r.run, items))
}

// fill puts more items than an index keeps in memory.
func (r *rig) fill(prefix string) {
	keys := map[string]string{}
	for i := range maxInMemory + 1 {
		keys["bulk"+strconv.Itoa(i)] = prefix + strconv.Itoa(i)
	}
	r.put(keys)
}

func (r *rig) latest() *kv.Run {
	run, err := r.store.Run(r.t.Context())
	require.NoError(r.t, err)
	return run
}

func (r *rig) open() *Index {
	x, err := Open(r.t.Context(), r.place, r.store, r.latest(), []string{"d"})
	require.NoError(r.t, err)
	return x
}

func lowerCase(_ context.Context, keys []Key, add func(int, string)) error {
	for i, key := range keys {
		add(i, strings.ToLower(string(key.Stored)))
	}
	return nil
}

// check brings an index up to date, and compares all that it says with what was put.
func (r *rig) check(x *Index, tokens, keys []string) {
	t, ctx := r.t, r.t.Context()
	require.NoError(t, x.CatchUp(ctx, r.latest()))
	require.NoError(t, x.CatchUpKeys(ctx, r.latest(), item.HashText("lower case"), lowerCase))
	var failed, unfinished []string
	holders, exact := map[string][]string{}, map[string]bool{}
	for token, key := range r.keys {
		holders[strings.ToLower(key)], exact[key] = append(holders[strings.ToLower(key)], token), true
		if key[0] == 'f' {
			failed = append(failed, token)
		}
	}
	for _, token := range tokens {
		got, err := x.skim(token)
		require.NoError(t, err)
		require.Equal(t, r.keys[token] != "", got != nil, token)
		if got != nil {
			require.Equal(t, strconv.Quote(r.keys[token]), string(got.Records[0].Key))
		}
	}
	for _, key := range keys {
		got, err := x.Holders(strconv.Quote(strings.ToLower(key)))
		require.NoError(t, err)
		require.ElementsMatch(t, holders[strings.ToLower(key)], got, key)
	}
	require.NoError(t, x.Unfinished(func(c kv.Change) error { unfinished = append(unfinished, c.Token); return nil }))
	require.ElementsMatch(t, failed, unfinished)
	require.Equal(t, kv.Tally{Migrated: len(r.keys) - len(failed), Failed: len(failed)}, x.Summary().Tally)
	require.Equal(t, len(r.keys), x.Summary().Records["d"])
	reused, err := x.KeysReused()
	require.NoError(t, err)
	require.Equal(t, len(exact) < len(r.keys), reused)
}

func TestAnIndexAgreesWithItsBucketAcrossRunsAndCompactions(t *testing.T) {
	r, random := newRig(t, Place{t.TempDir(), "m"}), rand.New(rand.NewPCG(1, 0))
	tokens, keys := []string{"1", "2", "10", "a", "bulk7"}, []string{"a", "A", "b", "c", "d", "f1", "f2", "k7", ""}
	r.fill("k")
	for round := range 12 {
		x := r.open()
		for range 4 {
			changes := map[string]string{}
			for range 1 + random.IntN(3) {
				changes[tokens[random.IntN(len(tokens))]] = keys[random.IntN(len(keys))]
			}
			r.put(changes)
			r.check(x, tokens, keys)
		}
		x.Close()
		if round == 5 {
			r.fill("k")
			compacted, err := r.store.Compact(t.Context(), r.latest())
			require.NoError(t, err)
			require.NotZero(t, compacted.Ledger.Era)
		}
	}
}

func TestAnIndexIsKeptUnlessItCannotBeTrusted(t *testing.T) {
	place, tokens, keys := Place{t.TempDir(), "m"}, []string{"bulk1", "none"}, []string{"k1", "other1"}
	r := newRig(t, place)
	r.fill("k")
	use := func(r *rig) (began kv.Position) {
		x := r.open()
		defer x.Close()
		began = x.Position()
		r.check(x, tokens, keys)
		return began
	}
	assert.Zero(t, use(r))
	assert.Equal(t, r.latest().Ledger.Position, use(r))
	info, err := os.Stat(place.dir())
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())

	// Another bucket has come as far, and further.
	other := newRig(t, place)
	other.fill("other")
	use(other)
	r.put(map[string]string{"1": "a"})
	use(r)

	tables, err := filepath.Glob(filepath.Join(storePath(place.dir()), "*.sst"))
	require.NoError(t, err)
	require.NotEmpty(t, tables)
	for _, table := range tables {
		require.NoError(t, os.Truncate(table, 100))
	}
	assert.Zero(t, use(r))

	RemoveUnless(place, 0)
	assert.NotZero(t, use(r))
	RemoveUnless(place, 1)
	assert.Nil(t, Peek(place))
}

func TestAnIndexThatOutgrowsMemoryMovesToDisk(t *testing.T) {
	r := newRig(t, Place{t.TempDir(), "m"})
	x := r.open()
	defer x.Close()
	r.put(map[string]string{"1": "a"})
	r.check(x, []string{"1"}, []string{"a"})
	assert.NoDirExists(t, r.place.dir())
	r.fill("k")
	r.check(x, []string{"1", "bulk1"}, []string{"a", "k1"})
	assert.DirExists(t, storePath(r.place.dir()))
}

func TestAnIndexWorksWithNoFolderOfItsOwn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	r := newRig(t, Place{file, "m"})
	r.fill("k")
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	x := r.open()
	r.check(x, []string{"bulk1"}, []string{"k1"})
	x.Close()
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}
