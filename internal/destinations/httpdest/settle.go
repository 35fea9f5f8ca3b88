package httpdest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// indexLag is how long a search index gets to show a new record. A later run looks again.
const indexLag = time.Second

// An uncertainty is why a create may or may not have happened.
type uncertainty struct {
	cause *item.Failure
	// cutOff says that the server may still be working on it.
	cutOff bool
	// claimed says that the API called it a success, so that finding nothing proves nothing.
	claimed bool
	// refused says that the API refused its batch, so that a find that lags need only be waited for.
	refused bool
}

func unrecorded() *item.Failure { return item.Fail(item.Unavailable, "its outcome was never recorded") }

// patience is how long to wait before a record is looked for again.
func (d *destination) patience(j *job, s sighting, doubt uncertainty) time.Duration {
	switch {
	case s.key != nil || !d.canLook(j):
	case s.absent && doubt.cutOff, s.unlisted && doubt.refused:
		return d.traits.WriteTimeout
	case !s.absent:
		return min(indexLag, d.traits.WriteTimeout)
	}
	return 0
}

// settle looks for the records of a create in doubt, and gives the jobs that provably have none.
func (d *destination) settle(ctx context.Context, jobs []*job, doubt uncertainty) (absent []*job, err error) {
	endAll(jobs, connector.Result{Unsure: true, Interrupted: doubt.cutOff})
	seen, witness := make([]sighting, len(jobs)), d.keys.latest.Load()
	lookAll := func() error {
		return d.spread.Times(ctx, len(jobs), func(ctx context.Context, i int) (err error) {
			if seen[i].key == nil {
				seen[i], err = d.look(ctx, jobs[i])
			}
			return err
		})
	}
	err = lookAll()
	var wait time.Duration
	for i, s := range seen {
		wait = max(wait, d.patience(jobs[i], s, doubt))
	}
	// A 404 may be a gateway's, and an index may have stalled. A record that is known to exist tells.
	lagging := doubt.refused && slices.ContainsFunc(seen, func(s sighting) bool { return s.unlisted })
	needsWitness := lagging || slices.ContainsFunc(seen, func(s sighting) bool { return s.absent && s.absence != "" })
	witnessed := false
	if err == nil && (wait > 0 || needsWitness) && retry.Sleep(ctx, wait) == nil {
		witnessed = needsWitness && d.sees(ctx, witness, lagging)
		err = lookAll()
		witnessed = witnessed && d.sees(ctx, witness, lagging)
	}
	stopped := err != nil || ctx.Err() != nil
	for i, j := range jobs {
		s := seen[i]
		none := s.absent || lagging && s.unlisted && (witnessed || witness == nil)
		switch {
		case s.key != nil:
			err = cmp.Or(err, d.made(j, s.key, s.record))
		case stopped || s.unfinished:
		case none && s.absence != "" && !witnessed:
			err = cmp.Or(err, d.giveUp(j, doubt, "looking for it gives a 404, which may be a gateway's"))
		case none && !doubt.claimed && (!doubt.cutOff || wait == d.traits.WriteTimeout):
			j.result = connector.Result{}
			absent = append(absent, j)
		default:
			err = cmp.Or(err, d.giveUp(j, doubt, s.why))
		}
	}
	return absent, err
}

// A witness is a record that this process made.
type witness struct{ key, match item.Object }

// sees reports whether the API shows a witness, by find if so asked or if records are never read.
func (d *destination) sees(ctx context.Context, w *witness, byFind bool) bool {
	if w == nil {
		return false
	}
	probe := &job{Request: connector.Request{Key: w.key, Match: w.match, FailedBefore: true}}
	if !byFind && !d.owned {
		return d.read(ctx, []*job{probe}) == nil && probe.result.Record != nil
	}
	if w.match == nil {
		return false
	}
	s, err := d.find(ctx, probe)
	return err == nil && (len(s.hits) > 0 || s.similar != nil)
}
