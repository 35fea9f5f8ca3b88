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

// create makes the records of one request. Round counts how often they were sent in vain before.
func (d *destination) create(ctx context.Context, jobs []*job, round int) error {
	if err := d.verdict.standing(); err != nil {
		return err
	}
	p, err := d.post(ctx, jobs, false)
	if err == nil && p.expectsNone && d.noneMatch.weigh(p.result, p.reply) {
		jobs[0].end(p.result)
		return d.afterNoneMatch(ctx, jobs[0], func() error { return d.create(ctx, jobs, round) })
	}
	left, doubt, stop := d.harvest(p, jobs)
	switch err = cmp.Or(err, stop); {
	case len(left) == 0:
		return err
	case doubt != nil && (err != nil || p.result.Unfinished()):
		endAll(left, connector.Result{Unsure: true, Interrupted: p.cutOff})
		return err
	case doubt != nil:
		absent, err := d.settle(ctx, left, *doubt)
		if err != nil || len(absent) == 0 {
			return err
		}
		return d.createAgain(ctx, absent, p, *doubt, round)
	case err == nil && exchange{reply: p.reply, result: p.result}.divisible(jobs):
		return d.divide(ctx, left, p, round)
	}
	endAll(left, p.result)
	return err
}

// harvest ends the jobs on which a reply has a clear word. It gives the others, and a doubt if they may have been made.
func (d *destination) harvest(p posting, jobs []*job) (left []*job, doubt *uncertainty, err error) {
	accepted := p.result.Done
	if p.unsure {
		return jobs, &uncertainty{cause: p.result.Failure, cutOff: p.cutOff}, nil
	}
	keyless := &uncertainty{claimed: true, cause: item.Fail(item.Rejected,
		"the reply to %s has no %s, and no Location that fits url; check `record`", d.creator.name, strings.Join(d.traits.Key, ", "))}
	if !d.creator.batched {
		j, stored := jobs[0], d.creator.echo(p.reply)
		key := d.keyOf(j, stored, p.header.Get("Location"))
		switch {
		case accepted && key != nil:
			j.heard(p.reply, stored)
			return nil, nil, d.made(j, key, stored)
		case accepted:
			return jobs, keyless, nil
		case p.status/100 == 2 && j.Key == nil && key != nil:
			// `outcome` refused a reply that names a new record, which must not be lost from sight.
			j.result.Key, p.result.Unsure = key, true
			j.end(p.result)
			return nil, nil, nil
		}
		return jobs, nil, nil
	}

	if accepted && (exchange{reply: p.reply}).silent(d.creator) && d.keepsKeys() && !slices.ContainsFunc(jobs, func(j *job) bool { return j.Key == nil }) {
		for _, j := range jobs {
			err = cmp.Or(err, d.made(j, j.Key, nil))
		}
		return nil, nil, err
	}
	answers := d.pair(d.creator, p.reply, jobs, p.records)
	claimed := answers.strays > 0 || len(answers.of) == 0 && answers.complaint == ""
	for _, j := range jobs {
		a, answered := answers.of[j]
		key := d.keyOf(j, a.record, "")
		switch {
		// A refusal of the whole batch may echo what was sent, so only an assigned key shows a record there.
		case answered && a.refusal == "" && key != nil && (accepted || j.Key == nil):
			j.heard(p.reply, a.record)
			err = cmp.Or(err, d.made(j, key, a.record))
		case a.refusal != "" && accepted:
			if assigned := d.keyOf(j, pick(a.entry, d.traits.Key), ""); j.Key == nil && assigned != nil {
				j.result.Key, j.result.Unsure = assigned, true
			}
			j.fail(item.Fail(item.Rejected, "%s: %s", d.creator.name, a.refusal))
		default:
			claimed = claimed || answered
			left = append(left, j)
		}
	}
	switch {
	case accepted && claimed && answers.fault == nil && answers.strays == 0:
		doubt = keyless
	case accepted:
		doubt = &uncertainty{cause: answers.unanswered(d.creator), claimed: claimed}
	}
	return left, doubt, err
}

// unprocessed lists the refusals that come before an API looks at any record. 0 is a request that was never sent.
var unprocessed = []int{0, http.StatusNotFound, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType}

// divide sends the records of a refused batch again, to find the one that spoils it.
// The API may have made some before it refused, so each is looked for first.
func (d *destination) divide(ctx context.Context, jobs []*job, p posting, round int) error {
	again := func(ctx context.Context, part []*job) error { return d.create(ctx, part, round) }
	if d.settings.Batch.Atomic || slices.Contains(unprocessed, p.status) {
		return inHalves(ctx, jobs, again)
	}
	if d.owned && d.keepsKeys() && !slices.ContainsFunc(jobs, func(j *job) bool { return j.Key == nil }) {
		// A key cannot be made twice, but a repeat that is refused may have met its own record.
		endAll(jobs, connector.Result{Unsure: true})
		return inHalves(ctx, jobs, again)
	}
	absent, err := d.settle(ctx, jobs, uncertainty{cause: p.result.Failure, refused: true})
	if err != nil {
		return err
	}
	// Each half that is refused would have to be looked for again, so they go one by one.
	return d.inGroups(ctx, absent, 1, again)
}

// createAgain takes records that are now known not to have been made.
func (d *destination) createAgain(ctx context.Context, jobs []*job, p posting, doubt uncertainty, round int) error {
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
		// Each record counts once toward an outage.
		j.FailedBefore = true
	}
	round++
	d.retried()
	if retry.Sleep(ctx, retry.Backoff(round, 200*time.Millisecond, 30*time.Second)) != nil {
		return nil //nolint:nilerr // The jobs stay unfinished.
	}
	return again(ctx, jobs)
}

// giveUp fails a create whose fate cannot be found out.
func (d *destination) giveUp(j *job, doubt uncertainty, why string) error {
	remedy := "Look for it at the destination, then run `jetferry resolve` with --key or --absent"
	if j.Key != nil {
		remedy = "The next run looks for it under its own key. If that still fails, delete any copy under another key, then run with --force"
	}
	if doubt.refused {
		remedy += ". If this API makes no record of a batch that it refuses, set `atomic: true` under batch"
	}
	j.end(connector.Result{Unsure: true, Interrupted: doubt.cutOff, Failure: item.Fail(item.Ambiguous,
		"the record may or may not have been created: %s; %s. %s", item.Shorten(doubt.cause.Message, 400), item.Shorten(why, 300), remedy)})
	if doubt.claimed && d.keys.keyless.Add(1) >= maxKeyless {
		d.keys.keyless.Store(0)
		return d.verdict.pass(fmt.Errorf("%d records in a row were created and cannot be tracked: %w", maxKeyless, doubt.cause))
	}
	return nil
}
