package coord

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// leftovers is what earlier runs may have left in the streams, and what of it is still in use.
type leftovers struct {
	items, undos, failed uint64
	failures             map[uint64]bool
	objects              map[string]bool
}

// findLeftovers notes where the streams end. It counts only if the run proves live afterwards.
func (m *Migration) findLeftovers(ctx context.Context) (*leftovers, error) {
	left := &leftovers{failures: map[uint64]bool{}, objects: map[string]bool{}}
	var errs [3]error
	left.items, errs[0] = m.Items.Last(ctx)
	left.undos, errs[1] = m.Undos.Last(ctx)
	left.failed, errs[2] = m.Failed.Last(ctx)
	return left, errors.Join(errs[:]...)
}

func (m *Migration) sweep(ctx context.Context, left *leftovers, beforeRun int) error {
	if err := errors.Join(m.Items.Clear(ctx, left.items), m.Undos.Clear(ctx, left.undos)); err != nil {
		return err
	}
	if err := m.Failed.Sweep(ctx, left.failed, left.failures, left.objects); err != nil {
		return err
	}
	return m.large.Sweep(ctx, beforeRun, left.objects)
}

// prepare shows the plan all tracking, binds it to the definition, and clears away leftovers.
func (l *Leader) prepare(ctx context.Context) error {
	left, err := l.Migration.findLeftovers(ctx)
	if err != nil {
		return err
	}
	holding, created := map[string]*sample{}, map[string]bool{}
	var tally kv.Tally
	// take sees an item again if a lagging replica or a repair has changed it.
	take := func(change kv.Change) error {
		l.pacer.Note(change)
		tally.Move(change.Was, "")
		if t := change.Tracking; t != nil {
			tally.Move("", t.State)
			left.objects[change.Object] = true
			if t.Error != nil {
				left.failures[t.Error.Seq] = true
			}
		}
		return l.plan.Tracked(ctx, change)
	}
	assigned := l.Migration.AssignedKeys()
	err = l.Migration.Store.Skim(ctx, kv.Revision{}, func(change kv.Change) error {
		if t := change.Tracking; t != nil {
			assigned.Add(t)
			for _, r := range t.Records {
				if holding[r.Destination] == nil {
					holding[r.Destination] = &sample{}
				}
				holding[r.Destination].offer(t, r)
				if r.Before == nil {
					created[r.Destination] = true
				}
			}
		}
		return take(change)
	})
	if err != nil {
		return err
	}
	state := l.Run.State
	if l.Run.Kind != kv.Forget && l.Run.Kind != kv.Import {
		if state, err = l.Migration.bind(l.Run, holding, l.plan.Rebind); err != nil {
			return err
		}
	}
	if l.Run.Kind.Batched() {
		if l.Run.UnderParent, err = l.Migration.sharedWith(ctx, l.Migration.parents()); err != nil {
			return err
		}
		emptied, err := l.checkDestinations(ctx, holding)
		if err != nil {
			return err
		}
		emptied = emptied && l.Run.Kind != kv.Rollback
		if emptied {
			state.NextGeneration()
		}
		// Only --force could write over a rival's record, or delete it.
		var rivals map[item.Hash]bool
		if l.Run.Force {
			if rivals, err = l.Migration.otherOwnersKeys(ctx); err != nil {
				return err
			}
		}
		if emptied || assigned.Reused() || assigned.Among(rivals) {
			state.NoteKeysChanged(l.Run.Number)
			if err := l.dropLost(ctx, assigned, rivals, emptied, take); err != nil {
				return err
			}
		}
	}
	if l.Run.Kind == kv.Migrate || l.Run.Kind == kv.Replay {
		vacant, err := l.vacantKeys(ctx, created)
		if err != nil {
			return err
		}
		state.SetVacant(vacant)
	}
	state.BeginRun(l.Run)
	l.Count(func(c *kv.Counts) { c.States = tally })
	// This succeeds only if no later run has opened, which proves the scan and the marks current.
	run, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) {
		run.Fence, run.State, run.Counts.States, run.Tallied = l.Run.Fence, state, tally, run.Kind.Batched()
		run.Witnesses, run.UnderParent, run.Retries = l.Run.Witnesses, l.Run.UnderParent, l.mayBlock(len(holding) > 0)
	})
	if err != nil {
		return err
	}
	l.Run, l.passBegan = run, run.Revision()
	return l.Migration.sweep(ctx, left, run.Number)
}
