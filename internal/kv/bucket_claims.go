package kv

import (
	"cmp"
	"context"

	"github.com/jetferry/jetferry/internal/tracking"
)

// maxReservedAhead bounds the unused slots that the next run has to close if this one dies.
const maxReservedAhead = 16

func (b *bucket) Reserve(ctx context.Context, run *Run, batch int) error {
	slot := run.SlotOf(batch)
	if slot <= run.Ledger.Reserved {
		return nil
	}
	_, err := b.swapRun(ctx, run, func(latest *Run) error {
		switch {
		case !latest.Live():
			return ErrEnded
		case slot <= latest.Ledger.Reserved:
			return errUnchanged
		}
		latest.reserve(slot + min(batch, maxReservedAhead))
		return nil
	})
	return err
}

func (b *bucket) Claim(ctx context.Context, run *Run, slot int) (*Claim, error) {
	l := &run.Ledger
	for tries := 0; ; tries++ {
		s, err := b.readSegment(ctx, l.Half, slot)
		if err != nil {
			return nil, err
		}
		if s.of(l) {
			return claimOf(s, l.Half), nil
		}
		// A higher stamp means that the run's era is over.
		if over := s.Stamp > run.stamp(); over || slot > l.lastBegun() {
			return claimOf(&segment{Era: l.Era, Slot: slot, Claim: Claim{Closed: over}, revision: s.revision}, l.Half), nil
		}
		if again, err := b.waitToReread(ctx, tries); !again {
			return nil, cmp.Or(err, b.missing(ctx, l, slot, s))
		}
	}
}

// claimOf gives a segment's claim, for changing it.
func claimOf(s *segment, half int) *Claim {
	claim := s.Claim
	claim.stored, claim.half = s, half
	return &claim
}

func (b *bucket) Tracking(ctx context.Context, claim *Claim) ([]*tracking.Item, error) {
	entries, err := b.entriesOf(ctx, claim.half, claim.stored)
	if err != nil {
		return nil, err
	}
	items := make([]*tracking.Item, len(entries))
	for i, entry := range entries {
		items[i], err = entry.Decode()
		if err != nil {
			return nil, b.damaged(err.Error())
		}
		// The next value of the slot takes this entry's place.
		items[i].Stored = entry.Replaces()
	}
	return items, nil
}

func (b *bucket) Save(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error {
	old := claim.stored
	if old.Claim.Final() {
		return ErrConflict
	}
	p := packers.Get().(*packer)
	if err := p.addItems(items); err != nil {
		return err
	}
	s := &segment{Era: old.Era, Slot: old.Slot, Stamp: max(old.Stamp, run.stamp()), Claim: *claim, revision: old.revision}
	s.Claim.stored = nil
	p.pack(s)
	packers.Put(p)
	// A batch that has not begun has changed nothing, so this is where a run stops for lack of room.
	if begins := old.Stamp == 0 && !claim.Closed; begins && (run.Kind == Migrate || run.Kind == Replay) {
		if err := b.admit(ctx, s); err != nil {
			return err
		}
	}
	if err := b.writeSegment(ctx, claim.half, s); err != nil {
		return err
	}
	claim.stored = s
	b.large.Delete(ctx, old.Object)
	return nil
}

func (b *bucket) Put(ctx context.Context, run *Run, items []*tracking.Item) error {
	return b.PutClaim(ctx, run, &Claim{Run: run.Number, Complete: true}, items)
}

func (b *bucket) PutClaim(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error {
	slot := 0
	reserved, err := b.update(ctx, run, func(latest *Run) {
		// A second call must not reserve another slot, which nobody would write.
		slot = cmp.Or(slot, latest.Ledger.Reserved+1)
		latest.reserve(slot)
		latest.Ledger.Base = slot
	})
	if err != nil {
		return err
	}
	free, err := b.Claim(ctx, reserved, slot)
	if err != nil {
		return err
	}
	claim.stored, claim.half = free.stored, free.half
	if err := b.Save(ctx, reserved, claim, items); err != nil || !claim.Final() {
		return err
	}
	_, err = b.Update(ctx, run.ID, func(latest *Run) {
		if latest.Ledger.Settled == slot-1 {
			latest.Ledger.add(claim.stored)
		}
	})
	return err
}
