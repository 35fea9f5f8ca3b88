// Package verify reads a migration's records back and compares them with tracking. Start at Run.
package verify

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Options say what to report.
type Options struct {
	// Show is how many differences are named.
	Show int
	// Ignore lists fields that are not compared, such as those that can be written but not read.
	Ignore   []string
	Progress func(Report)
}

// A Report counts items by the worst that was found of their records.
type Report struct {
	Name     string `json:"name"`
	Matching int    `json:"matching"`
	Changed  int    `json:"changed"`
	Missing  int    `json:"missing"`
	// Unchecked items have a write in doubt, or a record of which too little is tracked to compare it.
	Unchecked int `json:"unchecked"`
	// Failed and Pending count the items that are not migrated, whatever their records show.
	Failed  int `json:"failed"`
	Pending int `json:"pending"`
	// NotStored counts, for each field, the records that were sent it and ignored it.
	NotStored   map[string]int `json:"not_stored"`
	Altered     kv.Alterations `json:"altered"`
	Differences []Difference   `json:"differences"`

	// Made counts, for each destination, the records that jetferry created and that are still there.
	Made map[string]int `json:"-"`
	// Unwitnessed says that no record showed the destination to be up when some were not found.
	Unwitnessed bool `json:"-"`
	// Undoing says that the latest run is a rollback.
	Undoing bool `json:"-"`
}

// Clean reports whether every item is migrated, and every record as jetferry left it.
func (r Report) Clean() bool { return r.Changed+r.Missing+r.Failed+r.Pending == 0 }

// A Difference is one record that is not as it was written.
type Difference struct {
	Identity    item.Identity  `json:"identity"`
	Destination string         `json:"destination"`
	Key         jsontext.Value `json:"key"`
	Missing     bool           `json:"missing"`
	// Changed lists the edited fields, where they are known.
	Changed   []string `json:"changed"`
	NotStored []string `json:"not_stored"`
}

// A verdict is what was found of a record. Each is worse than those before it.
type verdict int

const (
	matching verdict = iota
	unchecked
	changed
	missing
)

// chunkSize is how many items are read back at once.
const chunkSize = 512

type verifier struct {
	m        *coord.Migration
	opts     Options
	run      *kv.Run
	report   Report
	chunk    []*tracking.Item
	assigned *coord.AssignedKeys
}

// Run reads every tracked record. It changes nothing.
func Run(ctx context.Context, m *coord.Migration, o Options) (Report, error) {
	v := &verifier{m: m, opts: o, report: Report{Name: m.Name, NotStored: map[string]int{}, Made: map[string]int{}}}
	status, err := m.Status(ctx)
	if err != nil {
		return v.report, err
	}
	v.run, v.assigned = status.Run, m.AssignedKeys()
	v.report.Failed, v.report.Pending, v.report.Undoing = status.Failed, status.Pending, v.run.Kind == kv.Rollback
	if err := m.CheckBinding(v.run.State); err != nil {
		return v.report, err
	}
	for _, t := range m.Targets {
		t.UseRun(&kv.Run{State: v.run.State})
	}
	holds := func(t *tracking.Item) bool { return len(t.Held()) > 0 }
	if slices.ContainsFunc(m.Targets, func(t *coord.Target) bool { return t.Traits.AssignsKeys }) {
		err = m.Each(ctx, holds, func(t *tracking.Item) error {
			v.assigned.Add(t)
			return nil
		})
	}
	if err == nil {
		err = m.Each(ctx, holds, func(t *tracking.Item) error {
			v.chunk = append(v.chunk, t)
			if len(v.chunk) < chunkSize {
				return nil
			}
			return v.flush(ctx)
		})
	}
	if err == nil {
		err = v.flush(ctx)
	}
	return v.report, err
}

// flush checks the chunk, and counts each item by its worst verdict.
func (v *verifier) flush(ctx context.Context) error {
	verdicts := make([]verdict, len(v.chunk))
	for _, t := range v.m.Targets {
		if err := v.checkAt(ctx, t, verdicts); err != nil {
			return err
		}
	}
	r := &v.report
	counts := [...]*int{matching: &r.Matching, unchecked: &r.Unchecked, changed: &r.Changed, missing: &r.Missing}
	for _, verdict := range verdicts {
		*counts[verdict]++
	}
	v.chunk = v.chunk[:0]
	if v.opts.Progress != nil {
		v.opts.Progress(*r)
	}
	return nil
}

// checkAt reads the chunk's records at one destination, and raises the verdicts of their items.
func (v *verifier) checkAt(ctx context.Context, t *coord.Target, verdicts []verdict) error {
	var records []*tracking.Record
	var owners []int
	for i, tracked := range v.chunk {
		for _, r := range tracked.Held() {
			if r.Destination == t.Name && r.State.InDoubt() {
				verdicts[i] = max(verdicts[i], unchecked)
			} else if r.Destination == t.Name {
				records, owners = append(records, r), append(owners, i)
			}
		}
	}
	results, err := t.ReadTracked(ctx, records)
	if err != nil {
		return err
	}
	for i, result := range results {
		if result.Failure != nil && !result.Failure.NotARecord {
			return t.WrapError(result.Failure)
		}
		if t.UnknownAbsence(result.Absence, "") {
			return t.WrapError(coord.ErrUnknownAbsence)
		}
		owner := v.chunk[owners[i]]
		if result.Record != nil && t.Traits.NeedsWitness {
			key, _ := t.KeyOf(records[i]) // ReadTracked has checked it.
			t.NoteWitness(owner.Identity, key)
		}
		if v.assigned.Lost(owner, records[i]) {
			// What is there is another item's record.
			result.Record = nil
		}
		if result.Record != nil && records[i].Before == nil && !records[i].Linked {
			v.report.Made[t.Name]++
		}
		v.report.Unwitnessed = v.report.Unwitnessed || result.Absence != ""
		verdicts[owners[i]] = max(verdicts[owners[i]], v.compare(t, owner.Identity, records[i], result))
	}
	return nil
}

// compare gives a record's verdict, and adds what differs to the report.
func (v *verifier) compare(t *coord.Target, id item.Identity, r *tracking.Record, read connector.Result) verdict {
	current := read.Record
	d := Difference{Identity: id, Destination: t.Name, Key: r.Key, Missing: current == nil && read.Failure == nil}
	found := changed
	switch {
	case d.Missing:
		found = missing
	case read.Failure != nil:
		// Someone has replaced the record with something else.
	case r.Linked:
		// The item has written nothing there.
		return matching
	case len(r.Fields) == 0:
		found = v.compareOwned(t, r, current)
		if found != changed {
			return found
		}
	default:
		ignored := func(name string) bool { return slices.Contains(v.opts.Ignore, name) || t.Hides(current, name) }
		d.Changed = slices.DeleteFunc(t.Edited(r, read), ignored)
		d.NotStored = slices.DeleteFunc(r.StillIgnored(current), ignored)
		for _, name := range r.AlteredFields() {
			// What seemed altered under another view may be as it was sent.
			reported := slices.Contains(d.Changed, name) || slices.Contains(d.NotStored, name)
			if r.View == t.View && !ignored(name) && !reported {
				v.report.Altered = v.report.Altered.With(kv.Alteration{
					Destination: t.Name, Field: name, Count: 1, Item: id.String(), Stored: coord.Preview(current, name),
				})
			}
		}
		if len(d.Changed)+len(d.NotStored) == 0 {
			return matching
		}
	}
	for _, name := range d.NotStored {
		v.report.NotStored[name]++
	}
	if len(v.report.Differences) < v.opts.Show {
		v.report.Differences = append(v.report.Differences, d)
	}
	return found
}

// compareOwned is for `owned`, where tracking has only the hash of the record as sent, and not the names of its fields.
func (v *verifier) compareOwned(t *coord.Target, r *tracking.Record, current item.Object) verdict {
	names, known := t.Def.Map.Fields()
	ours := item.Object{}
	for _, name := range names {
		ours[name] = current[name]
	}
	for _, candidate := range []item.Object{current, ours} {
		if h, err := item.HashOf(candidate); err == nil && v.run.WithGeneration(t.SentHash(h)) == r.Sent {
			return matching
		}
	}
	// A database converts values, and a record may have fields that the destination added.
	mayDiffer := t.Transacts || t.Traits.ReplacesRecord || !known && !t.Traits.Literal
	if mayDiffer || r.Sent == (item.Hash{}) {
		return unchecked
	}
	return changed
}
