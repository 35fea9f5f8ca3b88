package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// A Result is how one migration's part of a command ended. Its JSON is what --json prints.
type Result struct {
	coord.Report
	// Plan is nil unless the engine comes from NewPlan.
	Plan *Plan
}

// A Count is a number of items, under the name that users see.
type Count struct {
	Name string
	N    int
}

// Counts lists the counts that a kind of run has, in the order in which all outputs give them.
func Counts(r coord.Report) []Count {
	switch r.Kind {
	case kv.Forget:
		return []Count{{"forgotten", r.Deleted}}
	case kv.Import:
		return []Count{{"imported", r.Created}}
	case kv.Resolve:
		return []Count{{"resolved", r.Updated}}
	case kv.Rollback:
		return []Count{{"deleted", r.Deleted}, {"restored", r.Restored}, {"failed", r.Failed}, {"pending", r.Pending()}}
	default:
		return []Count{
			{"read", r.Read}, {"created", r.Created}, {"updated", r.Updated}, {"unchanged", r.Unchanged}, {"skipped", r.Skipped},
			{"failed", r.Failed}, {"pending", r.Pending()}, {"orphaned", r.Orphaned}, {"pruned", r.Pruned}, {"repeats", r.Repeats},
		}
	}
}

// MarshalJSONTo implements json.MarshalerTo, since the members depend on the kind of run.
func (r Result) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := encoder.WriteToken(jsontext.BeginObject)
	member := func(name string, value any) {
		if err == nil {
			err = encoder.WriteToken(jsontext.String(name))
		}
		if err == nil {
			err = json.MarshalEncode(encoder, value)
		}
	}
	member("name", r.Name)
	member("run", r.Run)
	for _, c := range Counts(r.Report) {
		member(c.Name, c.N)
	}
	if r.Overwritten != 0 || r.Returned != 0 || r.Linked != 0 {
		// These are the parts of `updated`, `pruned` and `unchanged` whose records were there already.
		member("of_which", struct {
			Overwritten int `json:"overwritten"`
			Restored    int `json:"restored"`
			Linked      int `json:"linked,omitzero"`
		}{r.Overwritten, r.Returned, r.Linked})
	}
	if len(r.Altered) > 0 {
		member("altered", r.Altered)
	}
	if len(r.NotLookedAt) > 0 {
		member("not_looked_at", r.NotLookedAt)
	}
	if r.Plan != nil {
		member("plan", true)
		member("changes", r.Plan.Changes)
		member("fields_no_item_has", r.Unmet)
		member("nulls_in_strings", r.Plan.Nulls)
		member("cannot_check", r.Plan.Unchecked)
	}
	if err != nil {
		return err
	}
	return encoder.WriteToken(jsontext.EndObject)
}

// Remedy says what to do about a report's failures of one category.
func Remedy(r coord.Report, category item.Category) string {
	again := fmt.Sprintf("`jetferry replay %s --category %s`", r.Name, category)
	if r.Kind == kv.Rollback {
		again = "roll back again"
	}
	if slices.ContainsFunc(r.Causes, func(c kv.Cause) bool { return c.Category == category && strings.HasPrefix(c.Message, kv.NotPruned) }) {
		return "fix the cause, then run with --prune again."
	}
	switch category {
	case item.Invalid:
		return "fix the source or the schema, and run again."
	case item.Duplicate:
		return "fix the source, or choose an identity that tells them apart, and run again."
	case item.Collision, item.Mapping:
		if r.Kind == kv.Rollback {
			return "do as the message says, then " + again + "."
		}
		return "fix the definition, then " + again + "."
	case item.Unavailable:
		return "once the destination is well, " + again + "."
	case item.Ambiguous:
		return fmt.Sprintf("look for each record at the destination, give `jetferry resolve %s --id ID` its --key or --absent, then %s.", r.Name, again)
	case item.Held:
		return "they follow once the item before them is written."
	case item.Reference:
		return "migrate what they refer to, or give `ref` a default, and run again."
	case item.Conflict:
		if !slices.ContainsFunc(r.Causes, func(c kv.Cause) bool { return strings.Contains(c.Message, "--force") }) {
			return "do as the message says, then " + again + "."
		}
		return "look at the records. Where what others did may go, " + again + " with --force."
	default:
		return "fix the cause, then " + again + "."
	}
}
