package httpdest

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// pioneers makes records alone while the API has yet to show that it keeps the keys that it
// is given, or that a batch could be read back. It gives the jobs that are left to create.
func (d *destination) pioneers(ctx context.Context, jobs []*job) (left []*job, err error) {
	var resent, lost []*job
	for _, j := range jobs {
		if j.Tracked && j.Key != nil && !j.Restore && !d.keepsKeys() {
			resent = append(resent, j)
			continue
		}
		tried, err := d.pioneer(ctx, j)
		switch {
		case err != nil:
			return nil, err
		case !tried:
			left = append(left, j)
		case j.Key != nil && j.result.Failure != nil && j.result.Failure.Category == item.Ambiguous:
			lost = append(lost, j)
		}
	}
	if resent, err = d.clearResent(ctx, resent); err != nil {
		return nil, err
	}
	if len(lost) > 0 && d.keepsKeys() && !d.owned {
		// A later create has shown that these are under their own keys, or nowhere.
		cutOff := slices.ContainsFunc(lost, func(j *job) bool { return j.result.Interrupted })
		if lost, err = d.settle(ctx, lost, uncertainty{cause: unrecorded(), cutOff: cutOff}); err != nil {
			return nil, err
		}
		left = append(left, lost...)
	}
	return append(left, resent...), nil
}

// pioneer makes one record alone, if that is still needed.
func (d *destination) pioneer(ctx context.Context, j *job) (tried bool, err error) {
	needed := func() bool {
		return ctx.Err() == nil && (j.Key != nil && !d.keepsKeys() || d.creator.batched && !d.sighted())
	}
	if !needed() {
		return false, nil
	}
	d.keys.turn <- struct{}{}
	defer func() { <-d.keys.turn }()
	if !needed() {
		return false, nil
	}
	return true, d.createGroup(ctx, []*job{j})
}

// clearResent takes tracked records that are not under their keys, and gives those that are safe to create.
// An earlier create may have made such a record under another key, unless the API keeps keys.
func (d *destination) clearResent(ctx context.Context, jobs []*job) ([]*job, error) {
	// A process that did not know either sent only its first create, so the last is the one to try.
	// An item that has failed was sent for certain.
	unsent := only(jobs, func(j *job) bool { return !j.FailedBefore })
	order := slices.Concat(only(jobs, func(j *job) bool { return j.FailedBefore }), unsent)
	var waiting []*job
	for _, j := range slices.Backward(order) {
		safe := j.Force || !j.FailedBefore && (j != unsent[0] || d.owned || d.keys.tracked.Load())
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
	// Another batch may be about to find out.
	d.keys.turn <- struct{}{}
	<-d.keys.turn
	if d.keepsKeys() || ctx.Err() != nil {
		return waiting, nil
	}
	for _, j := range waiting {
		_ = d.giveUp(j, uncertainty{cause: unrecorded()}, elsewhere) // Only a claimed success stops the run.
	}
	return nil, nil
}

// tryResent settles a job by find, or else sends it alone if that is safe.
func (d *destination) tryResent(ctx context.Context, j *job, safe bool) (tried bool, err error) {
	if !d.keepsKeys() && d.finder != nil && j.Match != nil {
		s, err := d.look(ctx, j)
		switch {
		case err != nil || s.unfinished:
			return true, err
		case s.key != nil:
			return true, d.made(j, s.key, s.record)
		}
		safe = safe || s.absent && s.absence == ""
	}
	if !safe {
		return false, nil
	}
	return d.pioneer(ctx, j)
}
