package httpdest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A refresher reads records again at the start of each attempt to replace them. Without that, the
// write would revert whatever was edited since the engine read its whole batch, or during a backoff.
type refresher struct {
	d    *destination
	jobs []*job
	// absence is the look of the "not found" for which a record counts as deleted.
	absence string
}

// refresherFor covers the jobs whose write carries fields that they only read.
func (d *destination) refresherFor(jobs []*job, tagged bool) *refresher {
	// What `record` leaves out is only in the reply, so an ETag does not spare that read.
	if !d.replaces() || tagged && d.reader.Record == nil {
		return &refresher{d: d}
	}
	// A batch has no If-None-Match, so new records are checked too where that takes one request.
	checksNew := d.updater.batched && d.reader.batched && !d.owned
	return &refresher{d: d, jobs: only(jobs, func(j *job) bool { return j.Current != nil || checksNew })}
}

// refresh gives each job its record as it is now. It runs within an attempt, whose outcome its error chooses.
func (f *refresher) refresh(ctx context.Context) error {
	f.absence = ""
	for group := range slices.Chunk(f.jobs, f.d.reader.size) {
		reads := lookups(group)
		for _, read := range reads {
			read.nested = true
		}
		if err := f.d.read(ctx, reads); err != nil {
			return err
		}
		for i, j := range group {
			if err := f.take(j, reads[i].result); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *refresher) take(j *job, read connector.Result) error {
	var change string
	switch now := read.Record; {
	case read.Failure != nil:
		return read.Failure
	case now == nil && j.Current == nil:
	case now == nil:
		change = "was deleted"
	case j.mayHaveLanded:
	case j.Current == nil:
		change = "was made by someone else"
	case edited(j, now) != nil:
		change = "was edited (" + item.Shorten(strings.Join(edited(j, now), ", "), 200) + ")"
	}
	if change != "" {
		f.absence = read.Absence
		return item.Fail(item.Conflict, "record %s %s between our read and our write; run again", item.Preview(j.Key), change)
	}
	if j.Current != nil {
		j.Current, j.raw = read.Record, read.Raw
	}
	return nil
}

// attempted takes note of how a write ended. A batch may have been applied in part before it was refused.
func (f *refresher) attempted(refusal error, batch bool) {
	t, transient := errors.AsType[*connector.Transient](refusal)
	landed := transient && t.Unsure || !transient && batch && statusOf(refusal) != 0
	for _, j := range f.jobs {
		j.mayHaveLanded = j.mayHaveLanded || landed
	}
}

// edited lists the fields that a job writes, and that are no longer as it read them.
func edited(j *job, now item.Object) (fields []string) {
	for _, name := range append(slices.Sorted(maps.Keys(j.Record)), j.Unset...) {
		// The engine adds the key to a record that it found by its match.
		if j.Key[name] == nil && !equal(now[name], j.Current[name]) {
			fields = append(fields, name)
		}
	}
	return fields
}

// tryNested makes a read in the slot and under the rate token of a write's attempt, and then waits
// for another token. What is worth a retry is left to that attempt.
func (d *destination) tryNested(ctx context.Context, attempt func(context.Context) error) (connector.Result, error) {
	err := attempt(context.WithoutCancel(ctx))
	if t, transient := errors.AsType[*connector.Transient](err); transient {
		harmless := *t
		harmless.Unsure, harmless.Interrupted = false, false
		return connector.Result{}, &harmless
	}
	failure, failed := errors.AsType[*item.Failure](err)
	if err != nil && !failed {
		return connector.Result{}, err
	}
	return connector.Result{Done: !failed, Failure: failure}, d.wait(ctx)
}
