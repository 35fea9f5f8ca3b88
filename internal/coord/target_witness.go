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
	// witnessEvery is after how many reads a witness is read. A shorter outage shows only if its "not found" is different.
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
	// confirmed holds the signatures of the "not found" answers that a witness has confirmed in this process,
	// and stored those in the migration's state.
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
	if expirer, ok := t.Connector.(connector.Expirer); ok {
		expirer.Expire()
	}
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

// Read reads records, and confirms with a witness each "not found". A result keeps its Absence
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

// A witnessedRead is one call of Read at a destination whose "not found" may be an outage.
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
	readsUntracked := slices.ContainsFunc(r.requests, func(q connector.Request) bool { return !q.Tracked && q.Key != nil })
	if len(known) > 0 && readsUntracked {
		r.results, r.watched, err = r.readBeside(ctx, known[0], r.requests)
	} else {
		r.results, err = r.records.Read(ctx, r.requests)
	}
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	present := 0
	for i, result := range r.results {
		if key := r.requests[i].Key; result.Record != nil && key != nil {
			if present == 0 {
				// The first record that was found can serve as a witness too.
				known = append(known, witness{key: key})
			}
			present++
		}
	}
	// Another batch may have noticed an outage. And where most records are there, one that is not is worth a second read.
	_, failuresNow := r.target.witnesses.state()
	r.watched = r.watched && failuresNow == failures && 2*present <= len(r.requests)
	// One answer of each new signature is checked first, which confirms the others that have the same.
	for _, oneOfEach := range []bool{r.watched, false} {
		r.acceptConfirmed()
		places := r.unconfirmed(oneOfEach)
		if len(places) == 0 {
			return nil
		}
		if confirmed, err := r.confirm(ctx, known, places); err != nil || !confirmed {
			return err
		}
	}
	return nil
}

// expectsAbsence reports whether a request's "not found" is no surprise, and came while a witness was found.
func (r *witnessedRead) expectsAbsence(i int) bool { return r.watched && !r.requests[i].Tracked }

// acceptConfirmed clears the expected absences whose signature a witness has confirmed before.
func (r *witnessedRead) acceptConfirmed() {
	confirmed := r.target.witnesses.confirmedSignatures()
	for i, result := range r.results {
		if result.Done && r.expectsAbsence(i) && slices.Contains(confirmed, AbsenceSignature(result.Absence)) {
			r.results[i].Absence = ""
		}
	}
}

// unconfirmed gives the places of the absences that need a second read.
func (r *witnessedRead) unconfirmed(oneOfEach bool) (places []int) {
	picked := map[string]bool{}
	for i, result := range r.results {
		covered := oneOfEach && r.expectsAbsence(i) && picked[result.Absence]
		if result.Done && result.Absence != "" && !covered {
			places, picked[result.Absence] = append(places, i), true
		}
	}
	return places
}

// confirm reads some records again between two reads of a witness. It reports false if no witness is left.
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
		if err := cmp.Or(err, ctx.Err()); err != nil {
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
		deleted, err := r.forgetIfDeleted(ctx, w)
		if err != nil {
			return false, err
		}
		if !deleted {
			outage = ErrOutage
		}
	}
	return false, outage
}

func (w witness) request() connector.Request {
	return connector.Request{Item: w.item, Key: w.key, Tracked: true, FailedBefore: true}
}

func (r *witnessedRead) finds(ctx context.Context, w witness) (bool, error) {
	results, err := r.records.Read(ctx, []connector.Request{w.request()})
	if err != nil {
		return false, err
	}
	return r.target.witnesses.noteRead(results[0]), nil
}

// noteRead takes in the read of a witness, and reports whether it was found.
func (w *witnesses) noteRead(result connector.Result) bool {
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
		results = append(results, some[:last]...)
		witnessFound := r.target.witnesses.noteRead(some[last])
		found = found && witnessFound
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
	deleted := pool.undoing
	for _, t := range tracked {
		for _, record := range t.Records {
			if record.Destination == r.target.Name && bytes.Equal(record.Key, key) {
				deleted = record.State == tracking.Deleting || record.State == tracking.Removing || record.State == tracking.Removed
			}
		}
	}
	if deleted {
		pool.known = slices.DeleteFunc(pool.known, func(known witness) bool { return known.item == w.item })
	}
	return deleted, nil
}
