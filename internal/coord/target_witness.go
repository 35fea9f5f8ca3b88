package coord

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

const (
	// witnessEvery is how many reads go by between two of a witness. A shorter outage shows only by its look.
	witnessEvery = 20
	maxWitnesses = 4
)

// ErrOutage says that the destination answers "not found" for a record that it should have.
var ErrOutage = errors.New(`it answers "not found" even for a record that it had, so it is down or a gateway has no route to it; ` +
	"try again once it is up, or add --force if its records were deleted on purpose")

// A witness is a record that is known to exist. While it can be read, a "not found" for another is the destination's own.
type witness struct {
	item item.Identity
	key  item.Object
}

// witnesses is what this process knows of one destination's absences.
type witnesses struct {
	mu sync.Mutex
	// run is the ID of the run in which the known were seen, and undoing says that it is a rollback.
	run     string
	undoing bool
	known   []witness
	// confirmed holds the looks of the "not found" answers that a witness has vouched for here, and stored those in the run's Standing.
	confirmed, stored []string
	// failures counts the times that a witness was not found.
	failures int
}

// UseRun starts from the witnesses of a run, unless it has already.
func (t *Target) UseRun(run *kv.Run) {
	w := &t.witnesses
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.run == run.ID && run.ID != "" {
		return
	}
	w.run, w.undoing, w.known = run.ID, run.Kind == kv.Rollback, nil
	// A service outlives its runs, between which the destination may change.
	w.confirmed, w.stored = nil, run.State.Addresses[t.Name].Absences
	t.behavior.waited.Store(false)
	t.behavior.lags.Store(false)
	for _, chosen := range run.Witnesses {
		if key, err := DecodeKey(chosen.Key); err == nil && chosen.Destination == t.Name {
			w.known = append(w.known, witness{chosen.Identity, key})
		}
	}
}

// NoteWitness takes note of a record that exists, and that the run will not delete without tracking that.
func (t *Target) NoteWitness(id item.Identity, key item.Object) {
	if !t.Traits.NeedsWitness {
		return
	}
	w := &t.witnesses
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.known) < maxWitnesses && !slices.ContainsFunc(w.known, func(known witness) bool { return known.item == id }) {
		w.known = append(w.known, witness{id, key})
	}
}

// HasWitness reports whether some record is known to exist.
func (t *Target) HasWitness() bool {
	known, _ := t.witnesses.state()
	return len(known) > 0
}

func (w *witnesses) state() (known []witness, failures int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.known), w.failures
}

// Read reads records, and has a witness vouch for each "not found". A result keeps its Absence
// only where there is no witness. If the witnesses are not found either, it gives ErrOutage.
func (t *Target) Read(ctx context.Context, records connector.Records, requests []connector.Request) ([]connector.Result, error) {
	if !t.Traits.NeedsWitness {
		results, err := records.Read(ctx, requests)
		for i := range results {
			results[i].Absence = ""
		}
		return results, err
	}
	r := &witnessedRead{target: t, records: records, requests: requests}
	err := r.run(ctx)
	for i, result := range r.results {
		if err != nil && result.Absence != "" {
			r.results[i] = connector.Result{}
		}
	}
	return r.results, err
}

type witnessedRead struct {
	target   *Target
	records  connector.Records
	requests []connector.Request
	results  []connector.Result
	// watched says that a witness was found throughout the first reading.
	watched bool
}

func (r *witnessedRead) run(ctx context.Context) (err error) {
	known, failures := r.target.witnesses.state()
	expectsAbsence := slices.ContainsFunc(r.requests, func(q connector.Request) bool { return !q.Tracked && q.Key != nil })
	if len(known) > 0 && expectsAbsence {
		r.results, r.watched, err = r.readBeside(ctx, known[0], r.requests)
	} else {
		r.results, err = r.records.Read(ctx, r.requests)
	}
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	present := 0
	var seen []witness
	for i, result := range r.results {
		if q := r.requests[i]; result.Record != nil && q.Key != nil {
			if present++; present == 1 {
				seen = []witness{{key: q.Key}}
			}
		}
	}
	// Another batch may have noticed an outage. And where most records are there, one that is not is worth a second look.
	_, since := r.target.witnesses.state()
	r.watched = r.watched && since == failures && 2*present <= len(r.requests)
	// One answer of each new look is checked first, which spares the others that look the same.
	for _, oneOfEach := range []bool{r.watched, false} {
		doubtful := r.unconfirmed(oneOfEach)
		if len(doubtful) == 0 {
			return nil
		}
		if confirmed, err := r.confirm(ctx, slices.Concat(known, seen), doubtful); err != nil || !confirmed {
			return err
		}
	}
	return nil
}

// unconfirmed gives the places of the absences that need a second look, and accepts those that need none.
func (r *witnessedRead) unconfirmed(oneOfEach bool) (places []int) {
	looks, picked := r.target.witnesses.confirmedSignatures(), map[string]bool{}
	for i, result := range r.results {
		expected := r.watched && !r.requests[i].Tracked
		switch {
		case result.Absence == "" || !result.Done:
		case expected && slices.Contains(looks, AbsenceSignature(result.Absence)):
			r.results[i].Absence = ""
		case !expected || !oneOfEach || !picked[result.Absence]:
			places, picked[result.Absence] = append(places, i), true
		}
	}
	return places
}

// confirm reads some records again between two sightings of a witness. It reports false if there is none.
func (r *witnessedRead) confirm(ctx context.Context, candidates []witness, places []int) (bool, error) {
	again := make([]connector.Request, len(places))
	for i, place := range places {
		again[i] = r.requests[place]
	}
	var outage error
	for _, w := range candidates {
		var results []connector.Result
		found, err := r.finds(ctx, w)
		if found {
			results, found, err = r.readBeside(ctx, w, again)
		}
		if found && err == nil {
			found, err = r.finds(ctx, w)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		if found {
			for i, result := range results {
				if err := r.target.confirmAbsence(ctx, result.Absence); err != nil {
					return false, err
				}
				result.Absence = ""
				r.results[places[i]] = result
			}
			return true, nil
		}
		if excused, err := r.forgetIfDeleted(ctx, w); err != nil {
			return false, err
		} else if !excused {
			outage = ErrOutage
		}
	}
	return false, outage
}

func (w witness) request() connector.Request {
	return connector.Request{Item: w.item, Key: w.key, Tracked: true, Failing: true}
}

func (r *witnessedRead) finds(ctx context.Context, w witness) (bool, error) {
	results, err := r.records.Read(ctx, []connector.Request{w.request()})
	return err == nil && r.target.witnesses.saw(results[0]), err
}

func (w *witnesses) saw(result connector.Result) bool {
	if result.Done && result.Record == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.failures++
	}
	return result.Record != nil
}

// readBeside reads the witness after every few records, and reports whether it was found each time.
func (r *witnessedRead) readBeside(ctx context.Context, w witness, requests []connector.Request) (results []connector.Result, found bool, err error) {
	var mixed []connector.Request
	for some := range slices.Chunk(requests, witnessEvery) {
		mixed = append(append(mixed, some...), w.request())
	}
	answers, err := r.records.Read(ctx, mixed)
	if len(answers) != len(mixed) {
		return nil, false, err
	}
	found = true
	for some := range slices.Chunk(answers, witnessEvery+1) {
		last := len(some) - 1
		results, found = append(results, some[:last]...), r.target.witnesses.saw(some[last]) && found
	}
	return results, found, err
}

// forgetIfDeleted forgets a witness that is not found because jetferry has deleted it.
func (r *witnessedRead) forgetIfDeleted(ctx context.Context, w witness) (bool, error) {
	if w.item == "" {
		return false, nil
	}
	tracked, err := r.target.migration.Lookup(ctx, w.item)
	if err != nil {
		return false, err
	}
	key, _ := item.Encode(w.key) // It has been sent as a key.
	pool := &r.target.witnesses
	pool.mu.Lock()
	defer pool.mu.Unlock()
	excused := pool.undoing
	for _, t := range tracked {
		for _, record := range t.Records {
			if record.Destination == r.target.Name && bytes.Equal(record.Key, key) {
				excused = record.State == tracking.Deleting || record.State == tracking.Removing || record.State == tracking.Removed
			}
		}
	}
	if excused {
		pool.known = slices.DeleteFunc(pool.known, func(known witness) bool { return known.item == w.item })
	}
	return excused, nil
}
