package kv

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/tracking"
)

// errOriginCompacted is no ErrConflict, since to start again would not help.
var errOriginCompacted = errors.New("another command has rewritten tracking while the plan was reading it; plan again")

// A fork is a bucket whose ledger goes on from that of another. The segments that were final
// there never change, so it reads them where they are.
type fork struct {
	*bucket
	origin *bucket
	// base is the origin's ledger when the fork was made.
	base Ledger
}

// Fork gives an empty Store that Open gave the tracking and state of a monitor's run, and only reads the monitor's own Store.
// The result is as if it had imported that run, and waits for no request of a dead process. It is for one process, and not for Replace.
func Fork(ctx context.Context, empty Store, from *Monitor) (Store, error) {
	f := &fork{bucket: empty.(*bucket), origin: from.bucket, base: from.Run.Ledger}
	if err := f.origin.CountSegments(ctx, from.Run); err != nil {
		return nil, f.explain(err)
	}
	vault, err := f.origin.Vault(ctx)
	if err != nil {
		return nil, err
	}
	run := &Run{Number: from.Run.Number, ID: nuid.Next(), Kind: Import, Phase: Done, State: from.Run.State, Ledger: f.base}
	run.Ledger.Since, run.Ledger.Totals, run.Ledger.Late = 0, Totals{}, LateWrite{}
	if _, err := f.nats.Commit(ctx, f.nats.PutMsg(runKey, run)); err != nil {
		return nil, err
	}
	if vault.Key != nil {
		if err := f.SetVault(ctx, run, vault); err != nil {
			return nil, err
		}
	}
	// The reserved slots may still change at the origin, and the fork's first run has to close them.
	err = f.origin.read(ctx, span{&f.base, f.base.Position, f.base.Reserved, false}, func(s *segment, entries []tracking.Entry) error {
		var p packer
		for _, entry := range entries {
			p.add(entry)
		}
		copied := &segment{Era: s.Era, Slot: s.Slot, Claim: s.Claim}
		copied.Claim.Counts, copied.Claim.WriteTimeoutMS = Counts{}, 0
		p.pack(copied)
		return f.writeSegment(ctx, f.base.Half, copied)
	})
	return f, f.explain(err)
}

func (f *fork) explain(err error) error {
	if errors.Is(err, ErrConflict) {
		return errOriginCompacted
	}
	return err
}

type spanReader func(*bucket, context.Context, span, func(*segment, []tracking.Entry) error) error

// split reads each part of a span from the bucket that has it.
func (f *fork) split(ctx context.Context, read spanReader, s span, each func(*segment, []tracking.Entry) error) error {
	if s.after.Settled > f.base.Settled {
		return read(f.bucket, ctx, s, each)
	}
	parts := []func() error{
		func() error {
			var eachErr error
			err := read(f.origin, ctx, span{&f.base, s.after, f.base.Settled, s.newestFirst}, func(s *segment, entries []tracking.Entry) error {
				eachErr = each(s, entries)
				return eachErr
			})
			return cmp.Or(eachErr, f.explain(err))
		},
		func() error { return read(f.bucket, ctx, span{s.ledger, f.base.Position, s.last, s.newestFirst}, each) },
	}
	if s.newestFirst {
		slices.Reverse(parts)
	}
	if err := parts[0](); err != nil {
		return err
	}
	return parts[1]()
}

func (f *fork) read(ctx context.Context, s span, each func(*segment, []tracking.Entry) error) error {
	return f.split(ctx, (*bucket).read, s, each)
}

func (f *fork) readChecked(ctx context.Context, s span, each func(*segment, []tracking.Entry) error) error {
	return f.split(ctx, (*bucket).readChecked, s, each)
}

func (f *fork) Scan(ctx context.Context, each func(Change) error) error {
	return scan(ctx, f, Position{}, decoding(tracking.Entry.Decode, each))
}

func (f *fork) Skim(ctx context.Context, after Position, each func(Change) error) error {
	return scan(ctx, f, after, decoding(tracking.Entry.Skim, each))
}

func (f *fork) Glance(ctx context.Context, each func(Change) error) error {
	return scan(ctx, f, Position{}, decoding(new(tracking.Skimmer).Skim, each))
}

func (f *fork) GlanceBack(ctx context.Context, run *Run, each func(Change) error) error {
	return live(ctx, f, span{&run.Ledger, Position{}, run.Ledger.Settled, true}, decoding(new(tracking.Skimmer).Skim, each))
}

func (f *fork) Find(ctx context.Context, run *Run, after Position, tokens []string) (map[string]tracking.Entry, error) {
	return find(ctx, f, run, after, tokens)
}

func (f *fork) Segments(ctx context.Context, run *Run, after Position, each func(Position, []tracking.Entry) error) error {
	return segments(ctx, f, run, after, each)
}

// CountSegments has nothing to add to the count that Fork made.
func (f *fork) CountSegments(context.Context, *Run) error { return nil }

// Compact does nothing, since a fork lives for one command.
func (f *fork) Compact(_ context.Context, run *Run) (*Run, error) { return run, nil }
