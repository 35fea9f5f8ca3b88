package engine

import (
	"fmt"

	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
)

// A State sums up where a migration stands, whatever its latest run was for.
type State string

// The states. An Unattended migration has a live run on which nobody is working.
const (
	NotStarted       State = "not started"
	Running          State = "running"
	Paused           State = "paused"
	Unattended       State = "unattended"
	Following        State = "following"
	Unfinished       State = "unfinished"
	HasFailures      State = "has failures"
	Done             State = "done"
	PartlyRolledBack State = "partly rolled back"
	RolledBack       State = "rolled back"
	Forgotten        State = "forgotten"
)

func stateOf(s MigrationStatus, run *kv.Run) State {
	tracked := s.Migrated + s.Failed + s.Pending
	// A rollback that was never ready has changed nothing.
	undid := run.Kind == kv.Rollback && run.Ready()
	switch {
	case run.Number == 0:
		return NotStarted
	case s.Run.Unattended:
		return Unattended
	case run.Live() && run.Paused, s.Follower != nil && s.Follower.State == follow.Paused:
		return Paused
	case s.Follower != nil && s.Follower.State == follow.Following:
		return Following
	case run.Live():
		return Running
	case undid && tracked == 0:
		return RolledBack
	case undid && (run.Whole || run.Phase == kv.Stopped || run.Counts.Failed > 0 && s.Failed > 0):
		return PartlyRolledBack
	case run.Kind == kv.Forget && run.Phase == kv.Done:
		return Forgotten
	case !s.Complete:
		return Unfinished
	case s.Failed > 0:
		return HasFailures
	}
	return Done
}

func nextStep(s MigrationStatus, run *kv.Run) *Remedy {
	say := func(action Action, format string) *Remedy { return &Remedy{action, fmt.Sprintf(format, s.Name)} }
	switch cutOff := s.State == Unattended; {
	case s.State == NotStarted:
		return say(ActionRun, "`jetferry run %s` starts it.")
	case s.State == Paused:
		return say(ActionResume, "`jetferry resume %s` lets it go on.")
	case run.State.Importing && s.State != Running:
		return say(ActionImport, "the tracking of %s is incomplete; import the file again.")
	case s.State == PartlyRolledBack && run.Phase == kv.Done:
		return say(ActionRollback, "see to what `jetferry items %s --only failed` lists, then roll back again.")
	case s.State == PartlyRolledBack, cutOff && run.Kind == kv.Rollback:
		return say(ActionRollback, "repeat the rollback of %s to finish it.")
	case s.State == Unfinished, cutOff:
		return say(ActionRun, "the source may have items that are not written; `jetferry run %s` goes on.")
	case s.State == HasFailures:
		return say("", "`jetferry items %s --only failed` lists the failures.")
	}
	return nil
}
