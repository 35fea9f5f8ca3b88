package coord

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A trackingSummary is what a leader learns of tracking before the work begins.
type trackingSummary struct {
	tally     kv.Tally
	leftovers *leftovers
	// assigned is empty unless all tracking was read.
	assigned *AssignedKeys
	// samples has an entry for each destination that tracking has records in, and created says where jetferry made one.
	samples map[string]*sample
	created map[string]bool
	// links says that some item links to a record.
	links bool
}

// HadRecords reports whether tracking had records at a destination when the run began.
func (l *Leader) HadRecords(t *Target) bool { return l.summary.samples[t.Name] != nil }

// prepare shows the plan the tracking that it needs, checks that against the definition and the destinations,
// stores what the replicas need to know, and clears away what earlier runs have left.
func (l *Leader) prepare(ctx context.Context) error {
	m := l.Migration
	left, err := m.findLeftovers(ctx)
	if err != nil {
		return err
	}
	// Only --force may take lost records out of tracking for what the destination shows.
	partial := l.plan.Partial != nil && l.plan.Partial(l.Run.State) && !l.Run.Force && l.settled.Ledger.Entries > 0
	state, err := l.survey(ctx, left, partial)
	if _, refused := errors.AsType[*Refusal](err); refused && !l.SawAll {
		// The index has only a small sample.
		state, err = l.survey(ctx, left, false)
	}
	s := l.summary
	if err != nil {
		return err
	}
	l.Count(func(c *kv.Counts) { c.States = s.tally })
	// This succeeds only if no later run has opened, which proves that the scan and the leftovers are current.
	run, err := l.update(ctx, func(run *kv.Run) {
		run.Fence, run.State = l.Run.Fence, state
		run.Counts.States, run.Tallied = s.tally, run.Kind.Batched()
		run.Witnesses, run.UnderParent = l.Run.Witnesses, l.Run.UnderParent
		run.Retries = len(s.samples) > 0 && l.retriesBlocked()
		run.Adopts = !l.plan.NoWait && slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.Def.Info.NamesExisting }) && run.Kind != kv.Rollback
	})
	if err != nil {
		return err
	}
	l.Run, l.settled, l.passBegan = run, run, run.Ledger.Position
	return m.sweep(ctx, left, run.Number)
}

// survey reads tracking, and gives the state under which the run works.
func (l *Leader) survey(ctx context.Context, left *leftovers, partial bool) (kv.MigrationState, error) {
	l.summary = &trackingSummary{leftovers: left, assigned: l.Migration.AssignedKeys(), samples: map[string]*sample{}, created: map[string]bool{}}
	l.Run.Witnesses = nil
	if err := l.unlessDiscarded(l.readTracking(ctx, partial)); err != nil {
		return kv.MigrationState{}, err
	}
	return l.nextState(ctx, l.summary)
}

// readTracking fills in the summary: if partial, from the index where that is enough, and otherwise from all segments.
func (l *Leader) readTracking(ctx context.Context, partial bool) error {
	if partial {
		if enough, err := l.readIndex(ctx); err != nil || enough {
			return err
		}
	}
	l.SawAll = true
	return l.Migration.Store.Glance(ctx, func(change kv.Change) error {
		l.summary.tally.Add(change.Tracking.State, 1)
		l.summary.addRecords(change.Tracking, change.Entry)
		return l.show(change)
	})
}

// readIndex changes nothing unless it reports that the index has enough: no lost records, and a sample for each destination.
func (l *Leader) readIndex(ctx context.Context) (enough bool, _ error) {
	if err := l.Migration.countSegments(ctx, l.settled); err != nil {
		return false, err
	}
	x, err := l.Index(ctx)
	if err != nil {
		return false, err
	}
	if reused, err := x.KeysReused(); err != nil || reused {
		return false, err
	}
	sampled, seen := &trackingSummary{assigned: l.Migration.AssignedKeys(), samples: map[string]*sample{}, created: map[string]bool{}}, map[string]bool{}
	err = x.Sample(func(change kv.Change) error {
		if !seen[change.Token] {
			seen[change.Token] = true
			sampled.addRecords(change.Tracking, change.Entry)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	counted := x.Summary()
	for name, records := range counted.Records {
		if sample := sampled.samples[name]; records > 0 && (sample == nil || sample.offered < min(records, sampleSize)) {
			return false, nil
		}
		sampled.created[name] = counted.Made[name] > 0
	}
	l.summary.tally, l.summary.samples, l.summary.created = counted.Tally, sampled.samples, sampled.created
	return true, x.Unfinished(l.show)
}

// show passes an item to the plan, and notes which failure it points to.
func (l *Leader) show(change kv.Change) error {
	l.summary.leftovers.note(change)
	return l.plan.Tracked(change)
}

func (s *trackingSummary) addRecords(t *tracking.Item, entry tracking.Entry) {
	s.assigned.Add(t)
	for _, r := range t.Records {
		if s.samples[r.Destination] == nil {
			s.samples[r.Destination] = &sample{}
		}
		s.samples[r.Destination].offer(t, r, entry)
		s.links = s.links || r.Linked
		if r.Before == nil {
			s.created[r.Destination] = true
		}
	}
}

// nextState gives the state under which the run works, or refuses the run.
func (l *Leader) nextState(ctx context.Context, s *trackingSummary) (kv.MigrationState, error) {
	state, kind := l.Run.State, l.Run.Kind
	if kind != kv.Forget && kind != kv.Import {
		if err := l.Migration.bind(&state, kind, s.samples, l.plan.Rebind); err != nil {
			return state, err
		}
	}
	if kind.Batched() {
		if err := l.reconcile(ctx, s, &state); err != nil {
			return state, err
		}
	}
	if kind == kv.Migrate || kind == kv.Replay {
		vacant, err := l.vacantKeys(ctx, s.created)
		if err != nil {
			return state, err
		}
		state.SetVacant(vacant)
	}
	state.BeginRun(l.Run)
	return state, nil
}

// reconcile compares tracking with the destinations, and takes the records that are lost out of it.
func (l *Leader) reconcile(ctx context.Context, s *trackingSummary, state *kv.MigrationState) (err error) {
	m := l.Migration
	l.Run.UnderParent, err = m.targetsSharedWith(ctx, m.parents())
	if err != nil {
		return err
	}
	emptied, err := l.checkDestinations(ctx, s.samples)
	if err != nil {
		return err
	}
	emptied = emptied && l.Run.Kind != kv.Rollback
	if emptied {
		state.NextGeneration()
	}
	// Only --force could write over another migration's record, or delete it.
	var othersKeys map[item.Hash]bool
	if l.Run.Force {
		othersKeys, err = m.otherOwnersKeys(ctx)
		if err != nil {
			return err
		}
	}
	if !emptied && !s.assigned.Reused() && !s.assigned.anyOf(othersKeys) {
		return nil
	}
	state.NoteKeysChanged(l.Run.Number)
	return l.dropLost(ctx, s, othersKeys, emptied)
}
