package coord

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

const (
	sampleSize = 8
	// Fewer records than this may all have been edited by hand.
	leastToCompare = 3
	// witnessesWanted is two, so that a rollback that undoes one still has the other.
	witnessesWanted = 2
)

// A sample is a few tracked records of one destination.
type sample struct {
	// oldest holds the first that refer to no other item, and random some of all that must exist.
	oldest, random []sampled
	offered        int
}

type sampled struct {
	item   item.Identity
	record *tracking.Record
	// entry has what a skim leaves out of the record.
	entry tracking.Entry
}

func (s *sample) offer(t *tracking.Item, r *tracking.Record, entry tracking.Entry) {
	if !r.State.Held() || r.Key == nil || r.Create != nil {
		return
	}
	keep := func() sampled {
		record := *r
		record.Runs = slices.Clone(r.Runs)
		return sampled{t.Identity, &record, entry}
	}
	if len(s.oldest) < sampleSize && t.Refers == nil {
		s.oldest = append(s.oldest, keep())
	}
	if r.State.MayBeAbsent() {
		return
	}
	s.offered++
	if len(s.random) < sampleSize {
		s.random = append(s.random, keep())
	} else if i := rand.N(s.offered); i < sampleSize {
		s.random[i] = keep()
	}
}

// all gives each record once. Those that come first make the best witnesses, as a rollback takes them last.
func (s *sample) all() (list []sampled) {
	for _, one := range slices.Concat(s.oldest, s.random) {
		if !slices.ContainsFunc(list, func(other sampled) bool {
			return other.item == one.item && bytes.Equal(other.record.Key, one.record.Key)
		}) {
			list = append(list, one)
		}
	}
	return list
}

// A sampleResult is what a destination shows of a sample.
type sampleResult struct {
	// Of those asked for, expected counts the records that must exist, and unread those that could not be read.
	asked, expected, unread int
	present                 []foundRecord
	// unknownAbsence says that some "not found" was unlike the destination's own.
	unknownAbsence bool
}

type foundRecord struct {
	sampled sampled
	// hashed is the record with its Fields, which the leader's scan leaves out, and edited names those that differ.
	hashed *tracking.Record
	edited []string
}

// readSample stops after the first two records if they are as jetferry left them, which saves requests to a rate-limited API.
func (l *Leader) readSample(ctx context.Context, t *Target, list []sampled) (shown sampleResult, err error) {
	first := min(witnessesWanted, len(list))
	for _, some := range [][]sampled{list[:first], list[first:]} {
		records := make([]*tracking.Record, len(some))
		for i, one := range some {
			records[i] = one.record
		}
		results, err := t.ReadTracked(ctx, records)
		if err != nil {
			return shown, err
		}
		for i, result := range results {
			shown.asked++
			if !records[i].State.MayBeAbsent() {
				shown.expected++
			}
			if !result.Done {
				shown.unread++
			}
			if !l.plan.Rebind && t.UnknownAbsence(result.Absence, records[i].Absence) {
				shown.unknownAbsence = true
			}
			if result.Record == nil {
				continue
			}
			hashed, err := some[i].whole()
			if err != nil {
				return shown, err
			}
			shown.present = append(shown.present, foundRecord{some[i], hashed, t.Edited(hashed, result)})
		}
		if len(shown.present) == first && !slices.ContainsFunc(shown.present, func(seen foundRecord) bool { return len(seen.edited) > 0 }) {
			break
		}
	}
	return shown, nil
}

// whole gives the record with its Fields.
func (one sampled) whole() (*tracking.Record, error) {
	whole, err := one.entry.Decode()
	if err != nil {
		return nil, err
	}
	for _, r := range whole.Held() {
		if r.Destination == one.record.Destination && bytes.Equal(r.Key, one.record.Key) {
			return r, nil
		}
	}
	return one.record, nil
}

// recognised reports whether some records are mostly as jetferry left them. Another environment could agree in the
// key, in the fields that all records share, and by chance in one record of a full sample, so those do not count.
func (shown sampleResult) recognised(t *Target) bool {
	needed := 1 + min(shown.expected/sampleSize, 1)
	for _, seen := range shown.present {
		distinctive, agreeing := 0, 0
		for _, field := range seen.hashed.Fields {
			varies := slices.ContainsFunc(shown.present, func(other foundRecord) bool {
				return !slices.ContainsFunc(other.hashed.Fields, func(o tracking.Field) bool { return o.Name == field.Name && o.Hash == field.Hash })
			})
			if slices.Contains(t.Traits.Key, field.Name) || !varies && len(shown.present) > 1 {
				continue
			}
			distinctive++
			if !slices.Contains(seen.edited, field.Name) {
				agreeing++
			}
		}
		if distinctive == 0 || 2*agreeing > distinctive {
			needed--
		}
	}
	return needed <= 0
}

// checkDestinations refuses a destination that shows none of the sampled records as jetferry left them. A run would take
// that for "all unchanged", and a rollback for "all undone". Under --force it reports emptied instead.
// It also chooses the run's witnesses.
func (l *Leader) checkDestinations(ctx context.Context, samples map[string]*sample) (emptied bool, err error) {
	// What a dependent has written would pass for the values of another environment.
	rewritten, err := l.Migration.targetsSharedWith(ctx, l.Migration.Def.Dependents())
	if err != nil {
		return false, err
	}
	for _, t := range l.Migration.Targets {
		// A run with no ID has no witnesses yet, and stores nothing.
		t.UseRun(&kv.Run{State: l.Run.State})
		if samples[t.Name] == nil {
			continue
		}
		compare := !l.plan.Rebind && !slices.Contains(rewritten, t.Name)
		unrecognised, err := l.checkDestination(ctx, t, samples[t.Name].all(), compare)
		if err != nil {
			return false, err
		}
		emptied = emptied || unrecognised
	}
	return emptied, nil
}

// checkDestination looks only at whether the records are there, unless it is to compare their fields too.
func (l *Leader) checkDestination(ctx context.Context, t *Target, list []sampled, compare bool) (unrecognised bool, _ error) {
	if len(list) == 0 {
		return false, nil
	}
	for _, one := range list {
		if _, err := t.KeyOf(one.record); err != nil {
			return false, t.WrapError(err)
		}
	}
	if t.Def.Owned {
		l.chooseWitness(t, list[0])
		return false, nil
	}
	shown, err := l.readSample(ctx, t, list)
	if err != nil {
		return false, err
	}
	for _, seen := range shown.present[:min(len(shown.present), witnessesWanted)] {
		l.chooseWitness(t, seen.sampled)
	}
	if len(shown.present) == 0 && shown.unknownAbsence {
		return false, t.WrapError(ErrUnknownAbsence)
	}
	refusal := l.refuseUnrecognised(t, shown, compare)
	if l.Run.Force {
		return refusal != nil, nil
	}
	return false, refusal
}

func (l *Leader) chooseWitness(t *Target, one sampled) {
	if t.Traits.NeedsWitness {
		l.Run.Witnesses = append(l.Run.Witnesses, kv.Witness{Destination: t.Name, Identity: one.item, Key: bytes.Clone(one.record.Key)})
	}
}

func (l *Leader) refuseUnrecognised(t *Target, shown sampleResult, compare bool) error {
	least, remedy := 1, "To write everything again"
	if l.Run.Kind == kv.Rollback {
		// A record that is the only one may have been deleted by hand, and its undo decides.
		least, remedy = 2, "If that was done on purpose"
	}
	switch {
	case shown.unread > 0:
	case len(shown.present) == 0 && shown.expected > 0 && shown.asked >= least:
		return Refuse("destination %s has none of the %d tracked records that were looked for: it is down, was emptied, or is another "+
			"environment. %s, add --force; to start afresh, run `jetferry forget %s`", t.Name, shown.asked, remedy, l.Migration.Name)
	case len(shown.present) > 0 && shown.expected >= leastToCompare && compare && !shown.recognised(t):
		return Refuse("destination %s has hardly any of the %d tracked records that were looked for as jetferry left them: they were changed, or it is "+
			"another environment. If it is the same one, add --rebind, which keeps the changes. %s, add --force. For another, use another --namespace or --state",
			t.Name, shown.expected, remedy)
	}
	return nil
}
