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

// A rereader reads records again at the start of each attempt to replace them. Otherwise the write
// would undo any edit made since the engine read its batch, or during a backoff.
type rereader struct {
	d    *destination
	jobs []*job
	// absence is the Result.Absence of the read that found a record deleted.
	absence string
}

// rereaderFor selects the jobs whose write sends back fields that the mapping does not set.
func (d *destination) rereaderFor(jobs []*job, tagged bool) *rereader {
	// An ETag makes the read needless, except for the parts that `record` drops, which only a reply has.
	if !d.replaces() || tagged && d.reader.Record == nil {
		return &rereader{d: d}
	}
	// A batch has no If-None-Match, so new records are checked too where that takes one request.
	checksNew := d.updater.batched && d.reader.batched && !d.owned
	return &rereader{d: d, jobs: filter(jobs, func(j *job) bool { return j.Current != nil || checksNew })}
}

// reread updates each job's Current. It runs within an attempt, and its error becomes that attempt's.
func (r *rereader) reread(ctx context.Context) error {
	r.absence = ""
	for group := range slices.Chunk(r.jobs, r.d.reader.size) {
		reads := newReads(group)
		for _, read := range reads {
			read.withinWrite = true
		}
		if err := r.d.read(ctx, reads); err != nil {
			return err
		}
		for i, j := range group {
			if err := r.apply(j, reads[i].result); err != nil {
				return err
			}
		}
	}
	return nil
}

// apply sets a job's Current from a read, or fails if someone else has changed what the job writes.
func (r *rereader) apply(j *job, read connector.Result) error {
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
		r.absence = read.Absence
		return item.Fail(item.Conflict, "record %s %s between our read and our write; run again", item.Preview(j.Key), change)
	}
	if j.Current != nil {
		j.Current, j.raw = read.Record, read.Raw
	}
	return nil
}

// noteAttempt records whether a write may have been applied. A batch may have been applied in part before it was refused.
func (r *rereader) noteAttempt(refusal error, batch bool) {
	t, transient := errors.AsType[*connector.Transient](refusal)
	landed := transient && t.Unsure || !transient && batch && statusOf(refusal) != 0
	for _, j := range r.jobs {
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

// tryWithinWrite makes a read that uses the concurrency slot and the rate permit of a write's attempt,
// and then waits for another permit. It does not retry; a transient error makes the whole attempt repeat.
func (d *destination) tryWithinWrite(ctx context.Context, attempt func(context.Context) error) (connector.Result, error) {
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
