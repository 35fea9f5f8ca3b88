package engine

import (
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
)

// An Action is the command that takes a migration or a failed item further. It is empty if none is needed.
type Action string

// The actions. ActionPrune is a run with --prune.
const (
	ActionRun      Action = "run"
	ActionPrune    Action = "prune"
	ActionReplay   Action = "replay"
	ActionRollback Action = "rollback"
	ActionResume   Action = "resume"
	ActionImport   Action = "import"
)

// A Remedy says what a person should do next, and with which command that ends.
type Remedy struct {
	Action Action `json:"action,omitzero"`
	Text   string `json:"text"`
}

// RemedyFor says what to do about a failure. undo says that it came from a rollback or a prune.
func RemedyFor(migration string, failure item.Failure, undo bool) Remedy {
	action, again := ActionReplay, fmt.Sprintf("`jetferry replay %s --category %s`", migration, failure.Category)
	switch {
	case failure.Prune:
		action, again = ActionPrune, "run with --prune again"
	case undo:
		action, again = ActionRollback, "roll back again"
	case failure.NoReplay:
		action, again = ActionRun, "run again"
	}
	switch category := failure.Category; {
	case category == item.Unavailable:
		return Remedy{action, "once the destination is well, " + again + "."}
	case category == item.Ambiguous:
		return Remedy{action, fmt.Sprintf("look for each record at the destination, give `jetferry resolve %s --id ID` its --key or --absent, then %s.", migration, again)}
	case category == item.Conflict:
		return Remedy{action, "look at the records, then " + again + ", with --force where the message offers that."}
	case category == item.Held:
		return Remedy{Text: "they follow once the item before them is written."}
	case category == item.Rejected:
		return Remedy{action, "fix the cause, then " + again + "."}
	case undo || failure.Prune:
		return Remedy{action, "do as the message says, then " + again + "."}
	case category == item.Invalid:
		return Remedy{ActionRun, "fix the source or the schema, and run again."}
	case category == item.Duplicate:
		return Remedy{ActionRun, "fix the source, or choose an identity that tells them apart, and run again."}
	case category == item.Reference:
		return Remedy{ActionRun, "migrate what they refer to, or give `ref` a default, and run again."}
	default:
		return Remedy{action, "fix the definition, then " + again + "."}
	}
}
