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
		if d.isResent(j) {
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

// isResent reports whether a job creates a tracked record again, at an API that is not known to keep keys.
func (d *destination) isResent(j *job) bool {
	return j.Tracked && j.Key != nil && !j.Restore && !d.keepsKeys()
}

// mayBeStored reports whether an earlier create may have stored such a record under another key.
// first says that it is the first of those that have not failed.
func (d *destination) mayBeStored(j *job, first bool) bool {
	return !j.Force && (j.FailedBefore || first && !d.owned && !d.keys.tracked.Load())
}

// createAlone creates one record while no other create runs, if that is still needed.
func (d *destination) createAlone(ctx context.Context, j *job) (tried bool, err error) {
	needed := func() bool {
		keyMayBeIgnored := j.Key != nil && !d.keepsKeys() && !d.slowTasks.Load()
		batchMayBeUnreadable := d.creator.batched && !d.readsWork() && (j.Key != nil || d.settings.Await == nil)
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
		safe := !d.mayBeStored(j, len(unsent) > 0 && j == unsent[0])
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
