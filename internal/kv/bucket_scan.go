package kv

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A segmentReader is a bucket, or a fork of one.
type segmentReader interface {
	Run(ctx context.Context) (*Run, error)
	read(ctx context.Context, s span, each func(*segment, []tracking.Entry) error) error
	readChecked(ctx context.Context, s span, each func(*segment, []tracking.Entry) error) error
}

func (b *bucket) Scan(ctx context.Context, each func(Change) error) error {
	return scan(ctx, b, Position{}, decoding(tracking.Entry.Decode, each))
}

func (b *bucket) Skim(ctx context.Context, after Position, each func(Change) error) error {
	return scan(ctx, b, after, decoding(tracking.Entry.Skim, each))
}

func (b *bucket) Glance(ctx context.Context, each func(Change) error) error {
	return scan(ctx, b, Position{}, decoding(new(tracking.Skimmer).Skim, each))
}

func (b *bucket) GlanceBack(ctx context.Context, run *Run, each func(Change) error) error {
	return live(ctx, b, span{&run.Ledger, Position{}, run.Ledger.Settled, true}, decoding(new(tracking.Skimmer).Skim, each))
}

func decoding(decode func(tracking.Entry) (*tracking.Item, error), each func(Change) error) func(tracking.Entry) error {
	return func(entry tracking.Entry) error {
		t, err := decode(entry)
		if err != nil {
			return err
		}
		change := Change{Token: t.Token(), Entry: entry}
		if t.State != "" {
			change.Tracking = t
		}
		return each(change)
	}
}

// scan starts again if another process compacts the segments meanwhile.
func scan(ctx context.Context, b segmentReader, after Position, each func(tracking.Entry) error) error {
	for {
		run, err := b.Run(ctx)
		if err != nil {
			return err
		}
		if after.Era != run.Ledger.Era {
			after = Position{}
		}
		var eachErr error
		err = live(ctx, b, span{&run.Ledger, after, run.Ledger.Reserved, false}, func(entry tracking.Entry) error {
			eachErr = each(entry)
			return eachErr
		})
		if eachErr != nil || !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// live passes on the newest entry of each item in a span. Those that remove tracking matter
// only to a caller who has seen earlier slots, or the tracking of slots that were not final.
func live(ctx context.Context, b segmentReader, s span, each func(tracking.Entry) error) error {
	newest, err := findReplacing(ctx, b, s)
	if err != nil {
		return err
	}
	return b.readChecked(ctx, s, func(segment *segment, entries []tracking.Entry) error {
		if s.newestFirst {
			slices.Reverse(entries)
		}
		for _, entry := range entries {
			slot := 0
			if newest.Len() > 0 {
				slot = int(newest.Get(item.HashText(entry.Token())))
			}
			// An entry that a live run has stored since findReplacing is left out, as the one that it replaces was not.
			counts := slot == segment.Slot || slot == 0 && !entry.Replaces()
			if counts && (entry.State() != "" || s.after.Settled > 0) {
				if err := each(entry); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// findReplacing gives the slot of the newest entry of each item that has had more than one.
func findReplacing(ctx context.Context, b segmentReader, s span) (*compact.Table[int32], error) {
	newest := &compact.Table[int32]{}
	s.after, s.newestFirst = Position{Settled: max(s.after.Settled, s.ledger.Plain)}, false
	return newest, b.read(ctx, s, func(segment *segment, entries []tracking.Entry) error {
		for _, entry := range entries {
			// An entry that follows a removal replaces nothing.
			if entry.Replaces() || newest.Len() > 0 && newest.Get(item.HashText(entry.Token())) > 0 {
				*newest.At(item.HashText(entry.Token())) = int32(segment.Slot)
			}
		}
		return nil
	})
}

var errFoundAll = errors.New("all are found")

func (b *bucket) Find(ctx context.Context, run *Run, after Position, tokens []string) (map[string]tracking.Entry, error) {
	return find(ctx, b, run, after, tokens)
}

func find(ctx context.Context, b segmentReader, run *Run, after Position, tokens []string) (map[string]tracking.Entry, error) {
	found, wanted := map[string]tracking.Entry{}, map[string]bool{}
	for _, token := range tokens {
		wanted[token] = true
	}
	if len(wanted) == 0 {
		return found, nil
	}
	err := b.readChecked(ctx, span{&run.Ledger, after, run.Ledger.Reserved, true}, func(_ *segment, entries []tracking.Entry) error {
		for _, entry := range entries {
			if token := entry.Token(); wanted[token] {
				found[token] = slices.Clone(entry)
				delete(wanted, token)
			}
		}
		if len(wanted) == 0 {
			return errFoundAll
		}
		return nil
	})
	if errors.Is(err, errFoundAll) {
		err = nil
	}
	return found, err
}
