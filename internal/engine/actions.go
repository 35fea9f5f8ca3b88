package engine

import (
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
)

// ActionStop is no remedy, but it is open to a migration that is at work.
const ActionStop Action = "stop"

// IsControl reports whether the action steers what others do. It then leads no run, and needs no destination.
func (a Action) IsControl() bool { return a == ActionStop || a == ActionResume }

// IsFollowed reports whether a follower is there.
func (s MigrationStatus) IsFollowed() bool { return s.Follower != nil && s.Follower.State.IsLive() }

// Actions lists the commands that make sense for a migration as it stands. It never lists a prune or an import.
func (s MigrationStatus) Actions(failures []*FailureGroup) (actions []Action) {
	switch {
	case s.State == Paused:
		return []Action{ActionResume, ActionStop}
	case s.State == Running, s.IsFollowed():
		return []Action{ActionStop}
	case s.State == Unattended && s.Next.Action == ActionRun:
		return []Action{ActionRun, ActionStop}
	case s.State == Unattended:
		return []Action{ActionStop}
	case s.Next != nil && s.Next.Action == ActionImport:
		return nil
	}
	if s.Follower != nil && s.Follower.State == follow.Halted {
		actions = append(actions, ActionResume)
	}
	actions = append(actions, ActionRun)
	if slices.ContainsFunc(failures, func(g *FailureGroup) bool { return g.Remedy.Action == ActionReplay }) {
		actions = append(actions, ActionReplay)
	}
	if s.State != NotStarted && s.State != RolledBack && s.State != Forgotten {
		actions = append(actions, ActionRollback)
	}
	return actions
}

// Undoable reports whether the run is of a kind that `rollback --run` can undo.
func (r *RunStatus) Undoable() bool { return r.Kind == kv.Migrate || r.Kind == kv.Replay }

// UndoesNothing reports whether the undo of one run leaves every item as it is. A whole rollback may yet drop tracking.
func (o RollbackOptions) UndoesNothing(results []Result) bool {
	return o.Run > 0 && !slices.ContainsFunc(results, func(r Result) bool { return r.Read > r.Failed })
}

// WithDependents names a migration and all that must be rolled back with it, in the order in which they run.
func WithDependents(def *definition.Migration) (names []string) {
	found := []*definition.Migration{def}
	for i := 0; i < len(found); i++ {
		for _, dependent := range found[i].Dependents() {
			if !slices.Contains(found, dependent) {
				found = append(found, dependent)
			}
		}
	}
	for _, m := range def.File.Migrations {
		if slices.Contains(found, m) {
			names = append(names, m.Name)
		}
	}
	return names
}
