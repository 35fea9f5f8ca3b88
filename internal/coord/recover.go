package coord

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/item"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/index"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/tracking"
)

const pollEvery = 25 * time.Millisecond

// takeOver makes sure that nothing of earlier runs can still reach the destinations, and moves the previous run to the history.
func (l *Leader) takeOver(ctx context.Context, previous *kv.Run) error {
	m, earlier := l.Migration, l.Migration.Store.Monitor(new(*previous))
	if err := m.closeReserved(ctx, l.Run, earlier); err != nil {
		return err
	}
	if wait := earlier.Checkpoint().Late.Left(m.Heartbeat.Now()); wait > 0 {
		slog.Info("waiting for requests that were cut off, and may still land", "migration", m.Name, "wait", wait.Round(time.Millisecond).String())
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	if err := m.archive(ctx, previous, earlier.Totals(), l.Run.Number); err != nil {
		return err
	}
	run, err := m.Store.TakeOver(ctx, l.settled, earlier.Checkpoint())
	if err != nil {
		return err
	}
	l.settled = run
	index.RemoveUnless(m.indexPlace(), run.Ledger.Era)
	if l.plan.Discards || l.Run.Kind == kv.Rollback || l.Run.IsWindow() {
		return nil
	}
	// The leader of the previous run may not have waited for its end.
	if err := l.compact(ctx); !errors.Is(err, broker.ErrFull) {
		return err
	}
	return nil
}

func (m *Migration) archive(ctx context.Context, previous *kv.Run, claims kv.Totals, next int) error {
	if previous.Number == 0 {
		return nil
	}
	previous.Counts.Add(claims.Counts)
	previous.Counts.Read = max(previous.Counts.Read, previous.Counts.Processed())
	if previous.Phase == kv.Sealed && claims.Complete == previous.Batches {
		previous.Phase = kv.Done
	} else if previous.Live() {
		previous.Phase, previous.Reason = kv.Stopped, fmt.Sprintf("run %d took over", next)
	}
	if err := m.PublishMissedResult(ctx, previous); err != nil {
		return err
	}
	return m.Store.Archive(ctx, previous)
}

// closeReserved makes the claim of every slot final that earlier runs have reserved. That is the fence:
// they can reserve no more, and every revision that their replicas expect is then stale.
func (m *Migration) closeReserved(ctx context.Context, run *kv.Run, earlier *kv.Monitor) error {
	if run.Ledger.Settled == run.Ledger.Reserved {
		return nil
	}
	if err := earlier.Sync(ctx); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	closedAt := make([]kv.Revision, run.Ledger.Reserved-run.Ledger.Settled)
	for i := range closedAt {
		slot := run.Ledger.Settled + 1 + i
		if !earlier.Final(run.Ledger.Era, slot) {
			group.Go(func() (err error) {
				closedAt[i], err = m.closeClaim(groupCtx, run, slot)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var newest kv.Revision
	for _, revision := range closedAt {
		newest = newest.Max(revision)
	}
	return earlier.Refresh(ctx, newest)
}

func (m *Migration) closeClaim(ctx context.Context, run *kv.Run, slot int) (kv.Revision, error) {
	for {
		claim, err := m.AwaitClaim(ctx, run, slot)
		if err != nil {
			return kv.Revision{}, err
		}
		if claim.Final() {
			return claim.Revision(), nil
		}
		items, err := m.Store.Tracking(ctx, claim)
		if err == nil {
			claim.Close(m.Heartbeat.Now())
			err = m.Store.Save(ctx, run, claim, items)
		}
		if !errors.Is(err, kv.ErrConflict) {
			return claim.Revision(), err
		}
	}
}

// AwaitClaim gives a slot's claim once nobody holds it. If its holder is
// gone, it turns the intent into tracking.
func (m *Migration) AwaitClaim(ctx context.Context, run *kv.Run, slot int) (*kv.Claim, error) {
	var watch *lease.Watch
	var watched lease.Holder
	for {
		claim, err := m.Store.Claim(ctx, run, slot)
		if err != nil || claim.Holder == nil {
			return claim, err
		}
		if watched != *claim.Holder {
			watched, watch = *claim.Holder, m.Heartbeat.Watch(claim.Holder.ID)
		}
		if err := watch.Poll(ctx); err != nil {
			return nil, err
		}
		if watch.Ended(watched) {
			err = m.recoverClaim(ctx, run, claim, claim.WriteTimeout()-watch.GoneFor)
		} else {
			err = retry.Sleep(ctx, 2*pollEvery)
		}
		if err != nil && !errors.Is(err, kv.ErrConflict) {
			return nil, err
		}
	}
}

// recoverClaim waits out the requests and transactions of a holder that is gone, and settles its intent.
func (m *Migration) recoverClaim(ctx context.Context, run *kv.Run, claim *kv.Claim, wait time.Duration) error {
	slog.Info("taking over a batch whose replica is gone", "migration", m.Name, "run", claim.Run, "batch", claim.Batch,
		"replica", claim.Holder.String(), "wait_for_its_requests", max(wait, 0).String())
	if err := retry.Sleep(ctx, wait); err != nil {
		return err
	}
	items, err := m.Store.Tracking(ctx, claim)
	if err != nil {
		return err
	}
	for _, t := range m.Targets {
		// Another address would answer for other records.
		if !t.SharesWith(run.State, t.Name) {
			continue
		}
		if q, ok := t.Connector.(connector.Quiescer); ok {
			if err := t.Retry.Do(ctx, func() error { return q.Quiesce(ctx) }); err != nil {
				return t.WrapError(err)
			}
		}
		// This does not ask t.Transacts, since a dry run has no transactions and must forget the same records.
		if t.Traits.AssignsKeys && t.Traits.Literal {
			if err := t.dropAbsent(ctx, claim, items); err != nil {
				return err
			}
		}
	}
	claim.Holder, claim.WriteTimeoutMS = nil, 0
	return m.Store.Save(ctx, run, claim, items)
}

// dropAbsent forgets the records of an intent that were never committed, or whose delete was.
// It must happen now, since their keys may soon be assigned to other records.
func (t *Target) dropAbsent(ctx context.Context, claim *kv.Claim, items []*tracking.Item) error {
	var records []*tracking.Record
	var owners []*tracking.Item
	for _, tracked := range items {
		for _, r := range tracked.Records {
			if r.Destination == t.Name && r.State.InDoubt() && r.State.MayBeAbsent() {
				records, owners = append(records, r), append(owners, tracked)
			}
		}
	}
	results, err := t.ReadTracked(ctx, records)
	if err != nil {
		return err
	}
	created := func(r *tracking.Record) bool { return slices.Equal(r.Runs, []int{claim.Run}) }
	// A transaction is all or nothing. If not one of its rows is there, whatever now has
	// their keys was inserted by someone else.
	committed := !t.Traits.ReusesKeys
	for i, result := range results {
		if result.Failure != nil {
			return t.WrapError(result.Failure)
		}
		if created(records[i]) && result.Record != nil && t.isMostlyAsSent(records[i], result.Record) {
			committed = true
		}
	}
	for i, result := range results {
		if result.Record != nil && (committed || !created(records[i])) {
			continue
		}
		owners[i].Replace(records[i], nil)
		if len(owners[i].Records) == 0 && owners[i].Error == nil {
			claim.Counts.States.Move(owners[i].State, "")
			owners[i].State = ""
		}
	}
	return nil
}

// isMostlyAsSent reports whether a row is jetferry's, though someone may have edited it: it has more
// values as they were sent than others. Keys and nulls do not count, since any new row could have those.
func (t *Target) isMostlyAsSent(r *tracking.Record, row item.Object) bool {
	edited, agreeing := r.Edited(row), 0
	for _, field := range r.Fields {
		if !slices.Contains(edited, field.Name) && !slices.Contains(t.Traits.Key, field.Name) && !tracking.Empty(row[field.Name]) {
			agreeing++
		}
	}
	return edited == nil || agreeing > len(edited)
}

// awaitClaims waits until the monitor shows no held claim. The run must have ended, so that no replica writes under a new one.
func (m *Migration) awaitClaims(ctx context.Context, monitor *kv.Monitor) error {
	if err := monitor.Sync(ctx); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for slot := range monitor.Held() {
		group.Go(func() error {
			_, err := m.AwaitClaim(groupCtx, monitor.Run, slot)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return monitor.Sync(ctx)
}
