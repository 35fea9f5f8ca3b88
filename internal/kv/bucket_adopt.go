package kv

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Values gives the bucket of a Store that Open gave, for a reader of an earlier format.
func Values(store Store) broker.KeyValue { return store.(*bucket).nats }

// Contents is what a Store is to hold in place of an earlier format.
type Contents struct {
	// Run is the latest run. Its claims' counts are in it.
	Run *Run
	// Late is the request that was cut off and may land last.
	Late LateWrite
	// Entries passes on all tracking, one entry for each item. Only after that are the intents of Held used.
	Entries func(add func(tracking.Entry) error) error
	Held    []HeldClaim
}

// A HeldClaim is a claim with its intent, for the next run to recover.
type HeldClaim struct {
	Claim  *Claim
	Intent []*tracking.Item
}

// Adopt writes the contents as the segments of a new era, reads them back, and then makes them count by storing the run.
// It gives ErrConflict unless the stored run is still at a sequence, which no other call may be given.
func Adopt(ctx context.Context, store Store, seq uint64, c Contents) error {
	b := store.(*bucket)
	var written digest
	l, err := b.writeEra(ctx, seq, 0, func(add func(tracking.Entry) error) error {
		return c.Entries(func(entry tracking.Entry) error {
			written.add(entry)
			return add(entry)
		})
	})
	if err != nil {
		return err
	}
	l.Late, l.Since = c.Late, seq
	for i, held := range c.Held {
		var p packer
		if err := p.addItems(held.Intent); err != nil {
			return err
		}
		l.Reserved++
		s := &segment{Era: seq, Slot: l.Reserved, Stamp: seq, Claim: *held.Claim}
		p.pack(s)
		if err := b.overwrite(ctx, 0, s); err != nil {
			return err
		}
		if i == 0 {
			l.Since = s.revision.seq - 1
		}
	}
	l.Base = l.Reserved
	if err := b.checkWritten(ctx, &l, written); err != nil {
		return err
	}
	run := *c.Run
	run.Ledger = l
	run.revision.seq, err = b.nats.Commit(ctx, b.nats.SwapMsg(runKey, &run, seq))
	if err != nil {
		return err
	}
	return b.resetMark(ctx, &run)
}

// A digest counts entries, and adds up their checksums.
type digest struct{ entries, sum uint64 }

func (d *digest) add(entry tracking.Entry) { d.entries, d.sum = d.entries+1, d.sum+xxhash.Sum64(entry) }

// checkWritten reads back the segments of a ledger that is not stored yet. The digest is of the settled ones.
func (b *bucket) checkWritten(ctx context.Context, l *Ledger, written digest) error {
	var read digest
	slots := 0
	err := b.readChecked(ctx, span{l, Position{}, l.Reserved, false}, func(s *segment, entries []tracking.Entry) error {
		slots++
		if s.Slot <= l.Settled {
			for _, entry := range entries {
				read.add(entry)
			}
		}
		return nil
	})
	if err == nil && (read != written || slots != l.Reserved) {
		err = fmt.Errorf("the %d entries that were written do not read back the same", written.entries)
	}
	return err
}
