package httpdest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// maxKeyless is how many creates in a row may succeed with no key before the definition is to blame.
const maxKeyless = 5

// create creates the records of one request. round counts the earlier requests for them that are known to have created nothing.
func (d *destination) create(ctx context.Context, jobs []*job, round int) error {
	if err := d.fatal.get(); err != nil {
		return err
	}
	p, err := d.sendCreate(ctx, jobs, false)
	if named := namedKey(p.refusal); named != nil && len(jobs) == 1 && p.result.Failure != nil {
		return cmp.Or(err, d.afterExists(ctx, jobs[0], p, named))
	}
	if d.isTask(p.exchange) {
		return d.noteCreateTask(ctx, jobs, p)
	}
	if err == nil && p.expectsNone {
		d.noneMatch.observe(p.result)
		if d.noneMatch.mayHaveCaused(p.result, p.reply) {
			jobs[0].end(p.result)
			return d.afterNoneMatch(ctx, jobs[0], func() error { return d.create(ctx, jobs, round) })
		}
	}
	left, doubt, stop := d.readCreateReply(p, jobs)
	err = cmp.Or(err, stop)
	switch {
	case len(left) == 0:
		return err
	case doubt != nil && (err != nil || p.result.Unfinished()):
		endAll(left, connector.Result{Unsure: true, Interrupted: p.interrupted})
		return err
	case doubt != nil:
		absent, err := d.reconcile(ctx, left, *doubt)
		if err != nil || len(absent) == 0 {
			return err
		}
		return d.createAgain(ctx, absent, p, *doubt, round)
	case err == nil && p.maySplit(jobs):
		return d.splitRefusedCreate(ctx, left, p, round)
	}
	if jobs[0].Replaces != nil && p.status == http.StatusConflict && p.result.Failure != nil {
		p.result.Failure.Blocked = true
	}
	endAll(left, p.result)
	return err
}

// readCreateReply ends the jobs whose outcome the reply makes clear. It returns the others, and
// a doubt if their records may have been created.
func (d *destination) readCreateReply(p sentCreate, jobs []*job) (left []*job, doubt *createDoubt, err error) {
	switch {
	case p.unsure:
		return jobs, &createDoubt{cause: p.result.Failure, interrupted: p.interrupted}, nil
	case d.creator.batched:
		return d.readBatchCreateReply(p, jobs)
	}
	j, stored := jobs[0], d.creator.echo(p.reply)
	key := d.keyOf(j, stored, p.header.Get("Location"))
	switch {
	case p.result.Done && key != nil:
		j.keepEcho(p.reply, stored)
		return nil, nil, d.finishCreate(j, key, stored)
	case p.result.Done:
		return jobs, d.noKeyInReply(), nil
	case p.status/100 == 2 && j.Key == nil && key != nil:
		// `outcome` refused a reply that names a new record. Keep its key, so that the record is tracked.
		j.result.Key, p.result.Unsure = key, true
		j.end(p.result)
		return nil, nil, nil
	}
	return jobs, nil, nil
}

func (d *destination) noKeyInReply() *createDoubt {
	return &createDoubt{reportedDone: true, cause: item.Fail(item.Rejected,
		"the reply to %s has no %s, and no Location that fits url; check `record`", d.creator.name, strings.Join(d.traits.Key, ", "))}
}

// keysAreKnown reports whether each record will be created under a key that its job already has.
func (d *destination) keysAreKnown(jobs []*job) bool {
	return d.keepsKeys() && !slices.ContainsFunc(jobs, func(j *job) bool { return j.Key == nil })
}

func (d *destination) readBatchCreateReply(p sentCreate, jobs []*job) (left []*job, doubt *createDoubt, err error) {
	accepted := p.result.Done
	if accepted && p.hasNoEntries(d.creator) && d.keysAreKnown(jobs) {
		for _, j := range jobs {
			err = cmp.Or(err, d.finishCreate(j, j.Key, nil))
		}
		return nil, nil, err
	}
	answers := d.matchAnswers(d.creator, p.reply, jobs, p.records)
	// The API reported success if it listed records that match no job, or listed nothing and gave no error.
	reportedDone := answers.unmatched > 0 || len(answers.of) == 0 && answers.otherError == ""
	for _, j := range jobs {
		a, answered := answers.of[j]
		key := d.keyOf(j, a.record, "")
		switch {
		// A refusal of the whole batch may echo what was sent, so there only a key that the API assigned proves a record.
		case answered && a.refusal == "" && key != nil && (accepted || j.Key == nil):
			j.keepEcho(p.reply, a.record)
			err = cmp.Or(err, d.finishCreate(j, key, a.record))
		case a.refusal != "" && accepted:
			if assigned := d.keyOf(j, pick(a.entry, d.traits.Key), ""); j.Key == nil && assigned != nil {
				j.result.Key, j.result.Unsure = assigned, true
			}
			j.fail(item.Fail(item.Rejected, "%s: %s", d.creator.name, a.refusal))
		default:
			reportedDone = reportedDone || answered
			left = append(left, j)
		}
	}
	switch {
	case accepted && reportedDone && answers.unreadable == nil && answers.unmatched == 0:
		doubt = d.noKeyInReply()
	case accepted:
		doubt = &createDoubt{cause: answers.unanswered(d.creator), reportedDone: reportedDone}
	}
	return left, doubt, err
}

// unprocessed lists the refusals that come before an API looks at any record. 0 is a request that was never sent.
var unprocessed = []int{0, http.StatusNotFound, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType}

// splitRefusedCreate sends the records of a refused batch again, to find the one that is to blame.
// The API may have created some before it refused, so each is looked for first unless that cannot be.
func (d *destination) splitRefusedCreate(ctx context.Context, jobs []*job, p sentCreate, round int) error {
	again := func(ctx context.Context, part []*job) error { return d.create(ctx, part, round) }
	if d.settings.Batch.Atomic || slices.Contains(unprocessed, p.status) {
		return inHalves(ctx, jobs, again)
	}
	if d.owned && d.keysAreKnown(jobs) {
		// A key cannot be created twice. But the repeat may be refused because the first attempt created it.
		endAll(jobs, connector.Result{Unsure: true})
		return inHalves(ctx, jobs, again)
	}
	absent, err := d.reconcile(ctx, jobs, createDoubt{cause: p.result.Failure, refused: true})
	if err != nil {
		return err
	}
	// Each half that is refused would have to be looked for again, so they go one by one.
	return d.inGroups(ctx, absent, 1, again)
}

// createAgain retries the records that are now known not to have been created, if that can help.
func (d *destination) createAgain(ctx context.Context, jobs []*job, p sentCreate, doubt createDoubt, round int) error {
	again := func(ctx context.Context, jobs []*job) error { return d.create(ctx, jobs, round) }
	// Under the same token the API would give the same answer. The next run has a new one.
	sameToken := d.settings.Create.IdempotencyHeader != "" && len(jobs) == len(p.records)
	switch {
	case len(jobs) > 1 && p.status == http.StatusInternalServerError:
		return inHalves(ctx, jobs, again)
	case doubt.cause.Category != item.Unavailable || sameToken || round >= d.retries:
		endAll(jobs, connector.Result{Failure: doubt.cause})
		return nil
	case len(jobs) < len(p.records):
		return again(ctx, jobs)
	}
	for _, j := range jobs {
		// Count each record only once toward an outage of the destination.
		j.FailedBefore = true
	}
	round++
	d.retried()
	if retry.Sleep(ctx, retry.Backoff(round, 200*time.Millisecond, 30*time.Second)) != nil {
		return nil //nolint:nilerr // The jobs stay unfinished.
	}
	return again(ctx, jobs)
}

// failAmbiguous fails a create whose outcome cannot be found out.
func (d *destination) failAmbiguous(j *job, doubt createDoubt, why string) error {
	remedy := "Look for it at the destination, then run `jetferry resolve` with --key or --absent"
	if j.Key != nil {
		remedy = "The next run looks for it under its own key. If that still fails, delete any copy under another key, then run with --force"
	}
	if doubt.refused {
		remedy += ". If this API makes no record of a batch that it refuses, set `atomic: true` under batch"
	}
	j.end(connector.Result{Unsure: true, Interrupted: doubt.interrupted, Failure: item.Fail(item.Ambiguous,
		"the record may or may not have been created: %s; %s. %s", item.Shorten(doubt.cause.Message, 400), item.Shorten(why, 300), remedy)})
	if !doubt.reportedDone {
		return nil
	}
	if keyless := d.keys.keyless.Add(1); keyless >= maxKeyless {
		d.keys.keyless.Store(0)
		return d.fatal.set(fmt.Errorf("%d records in a row were created and cannot be tracked: %w", maxKeyless, doubt.cause))
	}
	return nil
}
