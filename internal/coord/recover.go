package coord

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/tracking"
)

const pollEvery = 25 * time.Millisecond

// takeOver makes sure that nothing of earlier runs can still reach the destinations, and moves the previous run to the history.
func (m *Migration) takeOver(ctx context.Context, monitor *kv.Monitor, previous *kv.Run, number int) error {
	if err := m.awaitClaims(ctx, monitor); err != nil {
		return err
	}
	if err := m.awaitLateWrites(ctx, monitor); err != nil || previous.Number == 0 {
		return err
	}
	totals := monitor.TotalsOf(previous.Number)
	if previous.ClaimCounts != nil {
		totals.Counts = *previous.ClaimCounts
	}
	previous.Counts.Add(totals.Counts)
	previous.Counts.Read = max(previous.Counts.Read, previous.Counts.Processed())
	if previous.Phase == kv.Sealed && totals.Complete == previous.Batches {
		previous.Phase = kv.Done
	} else if previous.Live() {
		previous.Phase, previous.Reason = kv.Stopped, fmt.Sprintf("run %d took over", number)
	}
	return m.Store.Archive(ctx, previous)
}

// AwaitClaim gives a batch's claim once no run up to the given one holds it. If its holder is
// gone, it turns the intent into tracking.
func (m *Migration) AwaitClaim(ctx context.Context, run *kv.Run, batch int) (*kv.Claim, error) {
	var watch *lease.Watch
	var watched lease.Holder
	for {
		claim, err := m.Store.Claim(ctx, batch)
		if err != nil || claim.Holder == nil || claim.Run > run.Number {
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
	items, err := m.Store.Intent(ctx, claim)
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
	claim.WriteTimeoutMS = 0
	return m.Store.Settle(ctx, run, claim, items)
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
		if created(records[i]) && result.Record != nil && records[i].Edited(result.Record) == nil {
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

// awaitClaims waits until the monitor shows no held claim. The fence must have moved, so that no more are taken.
func (m *Migration) awaitClaims(ctx context.Context, monitor *kv.Monitor) error {
	if err := monitor.Sync(ctx); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for batch, claim := range monitor.Claims {
		if claim.Holder != nil {
			group.Go(func() error {
				_, err := m.AwaitClaim(groupCtx, monitor.Run, batch)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return monitor.Sync(ctx)
}

// awaitLateWrites waits for the requests of settled batches that got no answer, since they may still land.
func (m *Migration) awaitLateWrites(ctx context.Context, monitor *kv.Monitor) error {
	var wait time.Duration
	for _, claim := range monitor.Claims {
		if claim.WriteTimeoutMS > 0 {
			wait = max(wait, claim.WriteTimeout()-max(m.Heartbeat.Now().Sub(claim.StoredAt), 0))
		}
	}
	if wait > 0 {
		slog.Info("waiting for requests that were cut off, and may still land", "migration", m.Name, "wait", wait.Round(time.Millisecond).String())
	}
	return retry.Sleep(ctx, wait)
}
