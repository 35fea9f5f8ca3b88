package index

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Summary counts the tracking that an index holds.
type Summary struct {
	Tally kv.Tally `json:"tally"`
	// Records counts those at each destination, and Made the ones among them that jetferry made.
	Records map[string]int `json:"records"`
	Made    map[string]int `json:"made"`
}

// Summary counts the tracking up to Position.
func (x *Index) Summary() Summary { return x.meta.Summary }

// CatchUp brings the index to the tracking that was settled when a run was read.
func (x *Index) CatchUp(ctx context.Context, run *kv.Run) error {
	if x.meta.Position == run.Ledger.Position {
		return nil
	}
	if x.files.dir == "" && run.Ledger.Entries > maxInMemory {
		if err := x.moveToDisk(ctx); err != nil {
			return err
		}
	}
	err := x.store.Segments(ctx, run, x.meta.Position, x.fold)
	if !errors.Is(err, kv.ErrDiverged) {
		return err
	}
	if err := x.wipe(); err != nil {
		return err
	}
	return x.store.Segments(ctx, run, kv.Position{}, x.fold)
}

// fold takes in the entries of one segment, which has at most one for each item.
func (x *Index) fold(after kv.Position, entries []tracking.Entry) error {
	if x.files.dir != "" && after.Settled == 1 {
		if err := os.WriteFile(eraFile(x.files.dir), strconv.AppendUint(nil, after.Era, 10), 0o600); err != nil {
			return x.files.fail(err)
		}
	}
	rows := &rowWriter{batch: x.files.db.NewBatch()}
	var skimmer tracking.Skimmer
	for _, entry := range entries {
		t, err := skimmer.Skim(entry)
		if err != nil {
			return x.files.fail(err)
		}
		token := t.Token()
		var old *tracking.Item
		if entry.Replaces() {
			old, err = x.skim(token)
			if err != nil {
				return err
			}
		}
		x.recent.drop(token)
		if t.State == "" {
			t = nil
		}
		x.count(old, -1)
		x.count(t, 1)
		rows.change(entryRow, token, "", entry, old != nil, t != nil)
		if unfinished(old) != unfinished(t) {
			rows.change(unfinishedRow, "", token, nil, true, unfinished(t))
		}
		if hash := xxhash.Sum64String(token); hash%sampleEvery == 0 {
			rows.change(sampleRow, strconv.FormatUint(hash, 36), token, nil, old != nil, t != nil)
		}
		x.foldAssigned(rows, token, old, t)
	}
	x.meta.Position = after
	return x.commit(rows.batch)
}

// skim gives nil for an item that has no tracking. The item is valid only until the next lookup.
func (x *Index) skim(token string) (*tracking.Item, error) {
	entry, err := x.peek(token)
	if entry == nil {
		return nil, err
	}
	t, err := x.skimmer.Skim(entry)
	return t, x.files.fail(err)
}

func unfinished(t *tracking.Item) bool {
	return t != nil && (t.State == tracking.Failed || t.State == tracking.Pending || t.Error != nil)
}

func (x *Index) count(t *tracking.Item, n int) {
	if t == nil {
		return
	}
	s := &x.meta.Summary
	s.Tally.Add(t.State, n)
	for _, r := range t.Records {
		s.Records[r.Destination] += n
		if r.Before == nil {
			s.Made[r.Destination] += n
		}
	}
}

// A rowWriter adds rows to a batch. Only a batch with an index of its own could refuse one.
type rowWriter struct {
	batch *pebble.Batch
	key   []byte
}

// change sets a row if it is wanted, and otherwise deletes it if it was there.
func (w *rowWriter) change(kind byte, name, token string, value []byte, was, wanted bool) {
	w.key = append(rowKey(w.key, kind, name), token...)
	if wanted {
		_ = w.batch.Set(w.key, value, nil)
	} else if was {
		_ = w.batch.Delete(w.key, nil)
	}
}
