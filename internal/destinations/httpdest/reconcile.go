package httpdest

import (
	"cmp"
	"context"
	"fmt"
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
			j.result, j.doubted = connector.Result{}, true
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

const mayHaveOtherKey = "it is not under its key, but the API may have given it another"

// A lookup is the result of looking for the record of a create whose outcome is unknown.
type lookup struct {
	// key and record are set if it was found.
	key, record item.Object
	// absent says that there is provably no record.
	absent bool
	// unlisted says that find does not show it, but find may lag behind writes.
	unlisted bool
	// absence is set if absent or unlisted rests on a "not found", which may be a gateway's.
	absence string
	// unfinished says that the run is stopping.
	unfinished bool
	// replayed says that the record is from the create's own reply.
	replayed bool
	// why explains a result with no record, for messages.
	why string
}

func (d *destination) canLookUp(j *job) bool {
	return j.Key != nil && !d.owned || j.Match != nil && d.finder != nil
}

// failedLookup is the lookup whose request failed.
func failedLookup(probe *job, err error) (lookup, error) {
	return lookup{unfinished: err != nil || probe.result.Unfinished(), why: fmt.Sprint("looking for it failed: ", probe.result.Failure)}, err
}

// lookUp looks for the record of a create by its own key, and then by find. It only reads.
func (d *destination) lookUp(ctx context.Context, j *job) (lookup, error) {
	probe, why := j.newRead(j.Key), "no find is set to look for it"
	if j.Key != nil && !d.owned {
		switch err := d.read(ctx, []*job{probe}); {
		case err != nil || !probe.ok():
			return failedLookup(probe, err)
		case probe.result.Record != nil:
			return lookup{key: j.Key, record: probe.result.Record}, nil
		case d.keepsKeys():
			return lookup{absent: true, absence: probe.result.Absence, why: "it is not under its key"}, nil
		}
		why = mayHaveOtherKey
	}
	switch {
	case d.finder == nil:
		return lookup{why: why}, nil
	case j.Match == nil:
		return lookup{why: "it has no value for a `match` field, so find cannot look for it"}, nil
	}
	probe.Match, probe.Replaces = j.Match, j.Replaces
	switch s, err := d.find(ctx, probe); {
	case err != nil || !probe.ok():
		return failedLookup(probe, err)
	case len(s.hits) == 1:
		return lookup{key: s.hits[0].Key, record: s.hits[0].result.Record}, nil
	case len(s.hits) > 1:
		return lookup{why: fmt.Sprintf("find gives %d records that match", len(s.hits))}, nil
	case s.similar != nil:
		return lookup{why: d.describeSimilar(s.similar)}, nil
	case s.unfiltered:
		return lookup{why: "find gives other records, so the API ignores its filter or rewrites the values"}, nil
	}
	if why := d.whyUnfindable(j); why != "" {
		return lookup{why: "find does not show it, but " + why}, nil
	}
	return d.lookUpNormalized(ctx, probe)
}

// whyUnfindable says why a create may have been applied although find cannot show its record, or returns "".
func (d *destination) whyUnfindable(j *job) string {
	switch {
	case d.settings.Await != nil && !j.taskEnded:
		return "a task may still make it"
	case j.Replaces != nil && !d.normalization.exact:
		return "the API may have renamed it, since the record that it replaces has the same values; find.exact says that it never does"
	case d.creator.Format == RawBody && len(except(d.match, d.carriedRaw(d.creator))) > 0:
		return "a raw create does not send all its `match` fields"
	}
	return ""
}

// lookUpNormalized continues after a find that showed nothing. The API may have stored the
// values in a normalised form, so that proves absence only once the likely forms are ruled out.
func (d *destination) lookUpNormalized(ctx context.Context, probe *job) (lookup, error) {
	if why := d.normalization.whyUnsure(probe.Match); why != "" {
		return lookup{why: "find does not show it, but " + why}, nil
	}
	absence := probe.result.Absence
	for _, variant := range d.normalization.variants(probe.Match) {
		probe.Match = variant
		s, err := d.find(ctx, probe)
		switch {
		case err != nil || !probe.ok():
			return failedLookup(probe, err)
		case len(s.hits) > 0:
			return lookup{why: d.describeSimilar(overlay(s.hits[0].result.Record, s.hits[0].Key))}, nil
		case s.similar != nil:
			return lookup{why: d.describeSimilar(s.similar)}, nil
		}
		absence = cmp.Or(absence, probe.result.Absence)
	}
	if d.settings.Find.Consistent {
		return lookup{absent: true, absence: absence, why: "find does not show it"}, nil
	}
	return lookup{unlisted: true, absence: absence, why: "find does not show it, which proves nothing without find.consistent"}, nil
}
