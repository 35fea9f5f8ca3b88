package httpdest

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// createFirstRecords creates records one at a time until the API has shown that it keeps the keys that
// we send, and that a record can be read back. So a wrong definition leaves few stray records.
// It returns the jobs that are left to create.
func (d *destination) createFirstRecords(ctx context.Context, jobs []*job) (left []*job, err error) {
	var resent, lost []*job
	for _, j := range jobs {
		if j.Tracked && j.Key != nil && !j.Restore && !d.keepsKeys() {
			resent = append(resent, j)
			continue
		}
		tried, err := d.createAlone(ctx, j)
		switch {
		case err != nil:
			return nil, err
		case !tried:
			left = append(left, j)
		case j.Key != nil && j.result.Failure != nil && j.result.Failure.Category == item.Ambiguous:
			lost = append(lost, j)
		}
	}
	resent, err = d.checkResent(ctx, resent)
	if err != nil {
		return nil, err
	}
	if len(lost) > 0 && d.keepsKeys() && !d.owned {
		// A later create has shown that the API keeps keys, so each of these is under its own key or does not exist.
		interrupted := slices.ContainsFunc(lost, func(j *job) bool { return j.result.Interrupted })
		lost, err = d.reconcile(ctx, lost, createDoubt{cause: unrecorded(), interrupted: interrupted})
		if err != nil {
			return nil, err
		}
		left = append(left, lost...)
	}
	return append(left, resent...), nil
}

// createAlone creates one record while no other create runs, if that is still needed.
func (d *destination) createAlone(ctx context.Context, j *job) (tried bool, err error) {
	needed := func() bool {
		keyMayBeIgnored := j.Key != nil && !d.keepsKeys()
		batchMayBeUnreadable := d.creator.batched && !d.readsWork()
		return ctx.Err() == nil && (keyMayBeIgnored || batchMayBeUnreadable)
	}
	if !needed() {
		return false, nil
	}
	d.keys.lock <- struct{}{}
	defer func() { <-d.keys.lock }()
	if !needed() {
		return false, nil
	}
	return true, d.createGroup(ctx, []*job{j})
}

// checkResent takes tracked records that are not under their keys, and returns those that are safe to create.
// Unless the API keeps keys, an earlier create may have stored such a record under another key.
func (d *destination) checkResent(ctx context.Context, jobs []*job) ([]*job, error) {
	// An earlier process that did not know whether keys are kept sent only its first create, so try the last first.
	// An item that has failed was certainly sent, so those come at the end.
	unsent := filter(jobs, func(j *job) bool { return !j.FailedBefore })
	order := slices.Concat(filter(jobs, func(j *job) bool { return j.FailedBefore }), unsent)
	var waiting []*job
	for _, j := range slices.Backward(order) {
		mayBeStored := j.FailedBefore || j == unsent[0] && !d.owned && !d.keys.tracked.Load()
		safe := j.Force || !mayBeStored
		tried, err := d.tryResent(ctx, j, safe)
		if err != nil && j.result.Key != nil && !d.keepsKeys() && len(jobs) > 1 {
			return nil, fmt.Errorf("%w. An earlier create with no answer, such as that of %s, may have left a record that is not tracked; delete that first",
				err, item.Preview(jobs[0].Key))
		}
		if err != nil {
			return nil, err
		}
		if !tried {
			waiting = append(waiting, j)
		}
	}
	slices.Reverse(waiting)
	if len(waiting) == 0 {
		return nil, nil
	}
	// Wait for another batch's createAlone, which may show that keys are kept.
	d.keys.lock <- struct{}{}
	<-d.keys.lock
	if d.keepsKeys() || ctx.Err() != nil {
		return waiting, nil
	}
	for _, j := range waiting {
		_ = d.failAmbiguous(j, createDoubt{cause: unrecorded()}, mayHaveOtherKey) // It returns an error only if the API reported success.
	}
	return nil, nil
}

// tryResent looks for a job's record by find, and otherwise creates it alone if that is safe.
func (d *destination) tryResent(ctx context.Context, j *job, safe bool) (tried bool, err error) {
	if !d.keepsKeys() && d.finder != nil && j.Match != nil {
		s, err := d.lookUp(ctx, j)
		switch {
		case err != nil || s.unfinished:
			return true, err
		case s.key != nil:
			return true, d.finishCreate(j, s.key, s.record)
		}
		safe = safe || s.absent && s.absence == ""
	}
	if !safe {
		return false, nil
	}
	return d.createAlone(ctx, j)
}
