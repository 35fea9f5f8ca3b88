package engine

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/coord"
)

// A Result is how one migration's part of a command ended. Its JSON is what --json prints.
type Result struct {
	coord.Report
	// Plan is nil unless the engine comes from NewPlan.
	Plan *Plan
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
	for _, c := range r.Named(r.Kind) {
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
