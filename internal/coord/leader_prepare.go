package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A trackingSummary is what a leader learns from its one scan of all tracking.
type trackingSummary struct {
	leader    *Leader
	leftovers *leftovers
	tally     kv.Tally
	assigned  *AssignedKeys
	// samples has an entry for each destination that tracking has records in, and created says where jetferry made one.
	samples map[string]*sample
	created map[string]bool
}

// prepare shows the plan all tracking, checks that against the definition and the destinations,
// stores what the replicas need to know, and clears away what earlier runs have left.
func (l *Leader) prepare(ctx context.Context) error {
	m := l.Migration
	left, err := m.findLeftovers(ctx)
	if err != nil {
		return err
	}
	s := &trackingSummary{leader: l, leftovers: left, assigned: m.AssignedKeys(), samples: map[string]*sample{}, created: map[string]bool{}}
	err = m.Store.Skim(ctx, kv.Revision{}, func(change kv.Change) error {
		if change.Tracking != nil {
			s.addRecords(change.Tracking)
		}
		return s.add(change)
	})
	if err != nil {
		return err
	}
	state, err := l.nextState(ctx, s)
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
	})
	if err != nil {
		return err
	}
	l.Run, l.passBegan = run, run.Revision()
	return m.sweep(ctx, left, run.Number)
}

// add takes in one value and passes it to the plan. An item comes again if a lagging replica or dropLost has changed it.
func (s *trackingSummary) add(change kv.Change) error {
	s.leader.pacer.Note(change)
	s.tally.Move(change.Was, "")
	if t := change.Tracking; t != nil {
		s.tally.Move("", t.State)
		s.leftovers.objectsInUse[change.Object] = true
		if t.Error != nil {
			s.leftovers.failuresInUse[t.Error.Seq] = true
		}
	}
	return s.leader.plan.Tracked(change)
}

func (s *trackingSummary) addRecords(t *tracking.Item) {
	s.assigned.Add(t)
	for _, r := range t.Records {
		if s.samples[r.Destination] == nil {
			s.samples[r.Destination] = &sample{}
		}
		s.samples[r.Destination].offer(t, r)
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
