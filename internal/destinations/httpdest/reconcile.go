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

// indexLag is how long to wait for a search index to show a new record. A later run looks again.
const indexLag = time.Second

// A createDoubt says why a create may or may not have been applied.
type createDoubt struct {
	cause *item.Failure
	// interrupted says that the server may still be working on it.
	interrupted bool
	// reportedDone says that the API called it a success, so finding no record does not prove that there is none.
	reportedDone bool
	// refused says that the API refused its batch, so even a find that lags is conclusive after a wait.
	refused bool
}

func unrecorded() *item.Failure { return item.Fail(item.Unavailable, "its outcome was never recorded") }

// recheckDelay returns how long to wait before a record is looked for again.
func (d *destination) recheckDelay(j *job, s lookup, doubt createDoubt) time.Duration {
	switch {
	case s.key != nil || !d.canLookUp(j):
	case s.absent && doubt.interrupted, s.unlisted && doubt.refused:
		return d.traits.WriteTimeout
	case !s.absent:
		return min(indexLag, d.traits.WriteTimeout)
	}
	return 0
}

// reconcile finds out what became of creates in doubt. It looks for their records, waits if the server
// or its index may need time, and looks again. It returns the jobs that provably created nothing, and ends the others.
func (d *destination) reconcile(ctx context.Context, jobs []*job, doubt createDoubt) (absent []*job, err error) {
	endAll(jobs, connector.Result{Unsure: true, Interrupted: doubt.interrupted})
	seen, witness := make([]lookup, len(jobs)), d.keys.latest.Load()
	lookAll := func() error {
		return d.pool.Times(ctx, len(jobs), func(ctx context.Context, i int) (err error) {
			if seen[i].key == nil {
				seen[i], err = d.lookUp(ctx, jobs[i])
			}
			return err
		})
	}
	err = lookAll()
	var wait time.Duration
	for i, s := range seen {
		wait = max(wait, d.recheckDelay(jobs[i], s, doubt))
	}
	// A 404 may be a gateway's, and an index may have stalled. To rule out both, a record
	// that is known to exist must be visible before and after the second look.
	lagging := doubt.refused && slices.ContainsFunc(seen, func(s lookup) bool { return s.unlisted })
	needsWitness := lagging || slices.ContainsFunc(seen, func(s lookup) bool { return s.absent && s.absence != "" })
	witnessed := false
	if err == nil && (wait > 0 || needsWitness) && retry.Sleep(ctx, wait) == nil {
		witnessed = needsWitness && d.showsWitness(ctx, witness, lagging)
		err = lookAll()
		witnessed = witnessed && d.showsWitness(ctx, witness, lagging)
	}
	stopped := err != nil || ctx.Err() != nil
	for i, j := range jobs {
		s := seen[i]
		indexIsCurrent := witnessed || witness == nil
		none := s.absent || lagging && s.unlisted && indexIsCurrent
		serverIsDone := !doubt.interrupted || wait == d.traits.WriteTimeout
		switch {
		case s.key != nil:
			err = cmp.Or(err, d.finishCreate(j, s.key, s.record))
		case stopped || s.unfinished:
		case none && s.absence != "" && !witnessed:
			err = cmp.Or(err, d.failAmbiguous(j, doubt, "looking for it gives a 404, which may be a gateway's"))
		case none && !doubt.reportedDone && serverIsDone:
			j.result = connector.Result{}
			absent = append(absent, j)
		default:
			err = cmp.Or(err, d.failAmbiguous(j, doubt, s.why))
		}
	}
	return absent, err
}

// A witness is a record that is known to exist, because this process created it.
type witness struct{ key, match item.Object }

// showsWitness reports whether the API returns a witness. It uses find if byFind is set or records are never read.
func (d *destination) showsWitness(ctx context.Context, w *witness, byFind bool) bool {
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
