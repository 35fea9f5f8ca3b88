// Package upgrade turns a bucket of stored format 1 into one of format 2. No other package knows format 1.
//
// Start with [Bucket]. format1.go reads the old keys, and [Copies] serves the commands that store nothing.
//
// The upgrade works in place, and can be killed at any point:
//
//  1. Read everything, so that a damaged bucket is refused while the earlier release can still open it.
//  2. Mark the stream, which the earlier release then refuses.
//  3. Move the fence, and rewrite run.state as it is, so that no earlier attempt can finish. Its new revision is the era.
//  4. Rewrite each held claim. Now a frozen process of the earlier release can store no tracking.
//  5. Write the segments, read them back, and replace run.state by compare-and-set. From here on they count.
//  6. Purge the old keys.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/tracking"
)

const pollEvery = 50 * time.Millisecond

// An upgrader upgrades one migration's bucket.
type upgrader struct {
	source
	migration string
	store     kv.Store
	heartbeat *lease.Heartbeat
}

// Bucket upgrades a Store that was made in format 1, or waits for another process that does. For any other it makes no request.
func Bucket(ctx context.Context, migration string, store kv.Store, large *broker.Large, heartbeat *lease.Heartbeat) error {
	u := upgrader{source{kv.Values(store), large}, migration, store, heartbeat}
	if u.values.MadeIn() != format1 {
		return nil
	}
	err := untilSettled(ctx, func() error { return u.attempt(ctx) })
	if errors.Is(err, nats.ErrPermissionViolation) {
		err = fmt.Errorf("%w. Run `jetferry status` once as the ADMIN user", err)
	}
	if err != nil {
		return fmt.Errorf("upgrade the tracking of %s to stored format %d: %w", migration, format.Current, err)
	}
	if err := u.purge(ctx); err != nil && ctx.Err() == nil {
		slog.Warn("tracking from before the upgrade still takes up room; `jetferry status` as the ADMIN user frees it", "migration", migration, "error", err)
	}
	return context.Cause(ctx)
}

// untilSettled repeats an attempt for as long as another process or a lagging replica gets in its way.
func untilSettled(ctx context.Context, attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, kv.ErrConflict) && !errors.Is(err, errLagged) {
			return err
		}
		if err := retry.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

func (u upgrader) attempt(ctx context.Context) error {
	run, err := u.run(ctx)
	if err != nil {
		return err
	}
	if run.V == format1 {
		slog.Info("upgrading tracking to a new stored format; the earlier release cannot open it afterwards", "migration", u.migration)
	}
	if run.V != format.Current && !u.values.MarkedCurrent() {
		if err := u.check(ctx, run); err != nil {
			return err
		}
	}
	if err := u.values.MarkCurrent(ctx); err != nil || run.V != format1 {
		return err
	}
	fenceSeq, err := u.awaitTurn(ctx)
	if err != nil {
		return err
	}
	turn, err := u.heartbeat.Acquire(ctx)
	if err != nil {
		return err
	}
	defer turn.Break()
	if _, err := u.values.Commit(ctx, u.values.SwapMsg(fenceKey, &fence{Upgrader: &turn.Holder}, fenceSeq)); err != nil {
		return err
	}
	return u.convert(ctx, run)
}

// check reads the whole bucket, and changes nothing.
func (u upgrader) check(ctx context.Context, run *storedRun) error {
	if run.V == 0 {
		return u.checkUnused(ctx)
	}
	return u.unlessChanged(ctx, run, func() error {
		contents, err := u.contents(ctx, run)
		if err != nil {
			return err
		}
		return contents.Entries(func(tracking.Entry) error { return nil })
	})
}

// unlessChanged gives ErrConflict in place of an error that may come from a change to the bucket while it was read.
func (s source) unlessChanged(ctx context.Context, run *storedRun, read func() error) error {
	before, err := s.values.State(ctx)
	if err != nil {
		return err
	}
	readErr := read()
	if readErr == nil {
		return nil
	}
	if after, err := s.values.State(ctx); err == nil && after.LastSeq != before.LastSeq || s.replaced(ctx, run.message.Seq) {
		return kv.ErrConflict
	}
	return readErr
}

// replaced reports whether the run is known to be no longer at a sequence.
func (s source) replaced(ctx context.Context, seq uint64) bool {
	m, err := s.values.Last(ctx, s.values.Subject(runKey))
	return err == nil && m.Seq != seq
}

// A fence names the process that upgrades, so that others wait for it and do not undo its work.
type fence struct {
	V        format.Version `json:"v"`
	Upgrader *lease.Holder  `json:"upgrader,omitzero"`
}

// awaitTurn gives the fence's sequence, once the lease that it names has ended. It gives ErrConflict if the upgrade is done.
func (u upgrader) awaitTurn(ctx context.Context) (uint64, error) {
	var f fence
	m, err := u.values.Get(ctx, fenceKey, &f)
	if err != nil || f.Upgrader == nil {
		return m.Seq, err
	}
	watch := u.heartbeat.Watch(f.Upgrader.ID)
	for polls := 0; ; polls++ {
		if err := watch.Poll(ctx); err != nil {
			return 0, err
		}
		switch run, err := u.run(ctx); {
		case err != nil:
			return 0, err
		case run.V != format1:
			return 0, kv.ErrConflict
		case watch.Ended(*f.Upgrader):
			return m.Seq, nil
		}
		if polls == int(time.Second/pollEvery) {
			slog.Info("waiting for another process to upgrade tracking", "migration", u.migration, "replica", f.Upgrader.String())
		}
		if err := retry.Sleep(ctx, pollEvery); err != nil {
			return 0, err
		}
	}
}

// convert needs a run that was read before the fence moved, so that it fails if a later one has opened.
func (u upgrader) convert(ctx context.Context, run *storedRun) error {
	subject := u.values.Subject(runKey)
	era, err := u.values.Commit(ctx, broker.If(&nats.Msg{Subject: subject, Data: run.message.Data}, subject, run.message.Seq))
	if err != nil {
		return err
	}
	run.message.Seq = era
	err = u.adopt(ctx, run)
	if err != nil && u.replaced(ctx, era) {
		return kv.ErrConflict
	}
	return err
}

func (u upgrader) adopt(ctx context.Context, run *storedRun) error {
	if err := u.takeClaims(ctx, run); err != nil {
		return err
	}
	contents, err := u.contents(ctx, run)
	if err != nil {
		return err
	}
	stop(contents.Run)
	return kv.Adopt(ctx, u.store, run.message.Seq, contents)
}

// takeClaims rewrites each held claim in the current format, since format 1 settles one whatever the fence says.
// Its holder's revision is then stale, and no process of that release can read it again.
func (u upgrader) takeClaims(ctx context.Context, run *storedRun) error {
	claims, err := u.claims(ctx, run)
	for _, claim := range claims {
		if err == nil && claim.Holder != nil && claim.V == format1 {
			_, err = u.values.Commit(ctx, u.values.SwapMsg(u.values.Key(claim.message), claim, claim.message.Seq))
		}
	}
	return err
}

// purge removes the old keys. Every command looks for them again, since a crash may cut a purge short or undo it.
func (u upgrader) purge(ctx context.Context) error {
	for _, keys := range obsolete {
		last, err := u.values.Last(ctx, u.values.Subject(keys))
		if err == nil {
			err = u.values.Purge(ctx, u.values.Subject(keys), last.Seq)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
