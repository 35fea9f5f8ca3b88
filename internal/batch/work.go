package batch

import (
	"context"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Work plans the steps of a batch, passes them to Apply or Undo, and gives each item that it
// finishes an outcome. An error stops the run.
type Work func(context.Context, *Batch) error

// storeTracking is the Work of a batch whose entries bring tracking that the leader has changed.
func storeTracking(_ context.Context, b *Batch) error {
	for _, it := range b.Items {
		it.Outcome, it.dirty = Cleared, true
	}
	return nil
}

// Undo takes steps on tracked records, at the last destination first. It also unlinks the items that ask for that.
func (b *Batch) Undo(ctx context.Context, steps []Step) error {
	// clearable has the items that are unlinked at every destination.
	clearable := map[*Item]bool{}
	for _, it := range b.Items {
		if !it.Entry.Unlink {
			continue
		}
		held := it.Tracking.Held()
		linked := slices.DeleteFunc(slices.Clone(held), func(r *tracking.Record) bool { return !isLinked(r) })
		clearable[it] = len(linked) == len(held)
		for _, r := range linked {
			steps = append(steps, Step{Item: it, Action: Unlink, Prior: r})
		}
	}
	for _, t := range slices.Backward(b.Migration.Targets) {
		// An item that moved gets its old record back before the new one goes. An item may
		// have several records here, and one call takes one step of each item.
		for _, action := range []Action{Unlink, GiveWay, Revert, Undo, Release} {
			for _, round := range rounds(steps, t.Name, action) {
				if err := b.Apply(ctx, t, round); err != nil {
					return err
				}
			}
		}
	}
	for _, it := range b.Items {
		if it.Entry.Unlink && it.Active() {
			it.Outcome = Cleared
			if !slices.ContainsFunc(it.Tracking.Records, isLinked) {
				it.Tracking.Refers = nil
			}
			if clearable[it] && b.Run.Kind == kv.Rollback && b.Run.UndoRun == 0 {
				it.Tracking.Uses = slices.DeleteFunc(slices.Clone(it.Tracking.Uses), b.isLateUse)
			}
		}
	}
	return nil
}

func isLinked(r *tracking.Record) bool { return r.Unlinked != nil }

func (b *Batch) isLateUse(use string) bool {
	for _, ref := range b.Migration.Def.Refs {
		if ref.Late && strings.HasPrefix(use, tracking.Use(ref.Migration.Name, "")) {
			return true
		}
	}
	return false
}

// rounds splits the steps of one destination and action so that no round has two of one item.
func rounds(steps []Step, destination string, action Action) (rounds [][]Step) {
	taken := map[*Item]int{}
	for _, step := range steps {
		if step.Prior.Destination != destination || step.Action != action {
			continue
		}
		n := taken[step.Item]
		taken[step.Item]++
		if n == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[n] = append(rounds[n], step)
	}
	return rounds
}
