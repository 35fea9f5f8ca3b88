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

// toReread selects the jobs whose write sends back fields that the mapping does not set. They are read again at
// the start of each attempt, or the write would undo any edit made since the engine read its batch, or during a backoff.
func (d *destination) toReread(jobs []*job, tagged bool) []*job {
	// An ETag makes the read needless, except for the parts that `record` drops, which only a reply has.
	if !d.replaces() || tagged && d.reader.Record == nil {
		return nil
	}
	// A batch has no If-None-Match, so new records are checked too where that takes one request.
	checksNew := d.updater.batched && d.reader.batched && !d.owned
	return filter(jobs, func(j *job) bool { return j.Current != nil || checksNew })
}

// reread updates each job's Current. It runs within an attempt, and its error becomes that attempt's.
// absence is the Result.Absence of a read that found a record deleted.
func (d *destination) reread(ctx context.Context, jobs []*job) (absence string, err error) {
	for group := range slices.Chunk(jobs, d.reader.size) {
		reads := newReads(group)
		for _, read := range reads {
			read.withinWrite = true
		}
		if err := d.read(ctx, reads); err != nil {
			return "", err
		}
		for i, j := range group {
			read := reads[i].result
			if read.Failure != nil {
				return "", read.Failure
			}
			if change := j.changeIn(read.Record); change != "" {
				return read.Absence, item.Fail(item.Conflict, "record %s %s between our read and our write; run again", item.Preview(j.Key), change)
			}
			if j.Current != nil {
				j.Current, j.raw = read.Record, read.Raw
			}
		}
	}
	return "", nil
}

// changeIn says how someone else has changed what the job writes, given its record as it is now, or returns "".
func (j *job) changeIn(now item.Object) string {
	switch {
	case now == nil && j.Current != nil:
		return "was deleted"
	case now == nil || j.mayHaveLanded:
	case j.Current == nil:
		return "was made by someone else"
	case edited(j, now) != nil:
		return "was edited (" + item.Shorten(strings.Join(edited(j, now), ", "), 200) + ")"
	}
	return ""
}

// noteAttempt records whether a write may have been applied. A batch may have been applied in part before it was refused.
func noteAttempt(jobs []*job, refusal error, batch bool) {
	t, transient := errors.AsType[*connector.Transient](refusal)
	landed := transient && t.Unsure || !transient && batch && statusOf(refusal) != 0
	for _, j := range jobs {
		j.mayHaveLanded = j.mayHaveLanded || landed
	}
}

// edited lists the fields that a job writes, and that are no longer as it read them.
func edited(j *job, now item.Object) (fields []string) {
	for _, name := range append(slices.Sorted(maps.Keys(j.Record)), j.Unset...) {
		// The engine adds the key to a record that it found by its match.
		if j.Key[name] == nil && !item.Equal(now[name], j.Current[name]) {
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
