package kv

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/broker"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/tracking"
)

func (b *bucket) Compact(ctx context.Context, run *Run) (*Run, error) {
	l := &run.Ledger
	switch {
	case l.Settled < l.Reserved:
		return run, nil
	case run.IsWindow() && run.windowsAreWasteful():
		return b.compactWindows(ctx, run)
	case !run.IsWindow() && l.wasteful():
		return b.Replace(ctx, run, func(add func(tracking.Entry) error) error {
			return live(ctx, b, span{l, Position{}, l.Settled, false}, add)
		})
	case l.Stale:
		return b.dropStale(ctx, run)
	}
	return run, nil
}

func (b *bucket) Replace(ctx context.Context, run *Run, entries func(add func(tracking.Entry) error) error) (*Run, error) {
	// Whoever opens the next run gets a higher stamp than this era, and so may write over what this leaves.
	next, err := b.writeEra(ctx, run.revision.seq, 1-run.Ledger.Half, entries)
	if errors.Is(err, broker.ErrFull) {
		// This frees what it has written, and what any earlier attempt has.
		return run, errors.Join(err, b.dropOthers(ctx, &Run{Fence: Revision{next.Era}, Ledger: run.Ledger}))
	}
	if err != nil {
		return run, err
	}
	next.Late, next.Totals = run.Ledger.Late, run.Ledger.Totals
	replaced, err := b.swapRun(ctx, run, func(latest *Run) error {
		if latest.Ledger.Era == next.Era {
			return errUnchanged
		}
		if latest.Ledger.Position != run.Ledger.Position || latest.Ledger.Reserved != run.Ledger.Reserved {
			return ErrConflict
		}
		latest.Ledger = next
		return nil
	})
	if err != nil {
		return run, err
	}
	return b.dropStale(ctx, replaced)
}

// writeEra fills the slots of a half with entries, one for each item. They count once the ledger that it gives is stored.
func (b *bucket) writeEra(ctx context.Context, era uint64, half int, entries func(add func(tracking.Entry) error) error) (Ledger, error) {
	l := Ledger{Checkpoint: Checkpoint{Position: Position{Era: era}}, Half: half, Stale: true}
	var p packer
	flush := func() error {
		s := &segment{Era: era, Slot: l.Settled + 1, Stamp: era, Claim: Claim{Complete: true}}
		p.pack(s)
		if err := b.overwrite(ctx, half, s); err != nil {
			return err
		}
		l.add(s)
		return nil
	}
	err := entries(func(entry tracking.Entry) error {
		entry.MakeFirst()
		p.add(entry)
		if p.full() {
			return flush()
		}
		return nil
	})
	if err == nil && p.entries > 0 {
		err = flush()
	}
	l.Reserved, l.Base, l.Compacted = l.Settled, l.Settled, l.Entries
	return l, err
}

// dropStale ends a change of era.
func (b *bucket) dropStale(ctx context.Context, run *Run) (*Run, error) {
	if err := b.dropOthers(ctx, run); err != nil {
		return run, err
	}
	dropped, err := b.swapRun(ctx, run, func(latest *Run) error {
		latest.Ledger.Stale = false
		return nil
	})
	if err != nil {
		return run, err
	}
	return dropped, nil
}

// dropOthers frees the room of all that is not of the run's era. It overwrites segments and never
// purges them, since a purged value can return after a crash, and an empty slot would be open to a replica of an old run.
func (b *bucket) dropOthers(ctx context.Context, run *Run) error {
	l := &run.Ledger
	subjects, err := b.nats.Subjects(ctx, b.nats.Subject(segmentPrefix+">"))
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readAhead)
	for _, subject := range subjects {
		if half, slot, ok := b.placeOf(subject); ok && (half != l.Half || slot > l.Reserved) {
			group.Go(func() error { return b.drop(groupCtx, run, half, slot) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return b.large.DeleteWhere(ctx, b.objectPrefix(), func(name string) bool {
		var era, stamp uint64
		_, err := fmt.Sscanf(name, "%d/%d/", &era, &stamp)
		return err == nil && era != l.Era && stamp <= run.stamp()
	})
}

func (b *bucket) drop(ctx context.Context, run *Run, half, slot int) error {
	// The leader's answer comes in base64, so any replica is asked first. If that lags, the compare-and-set fails.
	m, err := b.nats.LastFromAny(ctx, b.nats.Subject(segmentKey(half, slot)))
	for err == nil {
		if m.Seq == 0 && !b.nats.Replicated() {
			// The server lists the key. To write over it could leave the server stuck.
			return b.unreadable(segmentKey(half, slot))
		}
		// What cannot be parsed is in nobody's ledger, and may go.
		old, _ := parseSegment(&m)
		if old.Dropped || old.of(&run.Ledger) || old.Stamp > run.stamp() {
			return nil
		}
		err = b.writeSegment(ctx, half, &segment{Slot: slot, Stamp: run.stamp(), Dropped: true, revision: old.revision})
		if !errors.Is(err, ErrConflict) {
			return err
		}
		m, err = b.nats.Last(ctx, b.nats.Subject(segmentKey(half, slot)))
	}
	return err
}
