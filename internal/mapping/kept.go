package mapping

import (
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// Keeps reports whether the expression shows that different values in a field of the input give different results.
func (e *Expr) Keeps(field string) bool { return keeps(e.query, field) }

func keeps(q *gojq.Query, field string) bool {
	steps := syntax.Steps(q)
	if slices.ContainsFunc(steps[1:], func(step *gojq.Query) bool { return step.String() != "tojson" && step.String() != "tostring" }) {
		return false
	}
	keptIn := func(part *gojq.Query) bool { return part != nil && keeps(part, field) }
	q = steps[0]
	switch {
	case syntax.IsBare(q, gojq.TermTypeIndex):
		name, ok := syntax.IndexName(q.Term.Index)
		return ok && name == field
	case syntax.IsBare(q, gojq.TermTypeQuery):
		return keptIn(q.Term.Query)
	case syntax.IsBare(q, gojq.TermTypeArray):
		return slices.ContainsFunc(syntax.Alternatives(q.Term.Array.Query), keptIn)
	case syntax.IsBare(q, gojq.TermTypeString):
		// Two values in one text may run into each other.
		values := slices.DeleteFunc(slices.Clone(q.Term.Str.Queries), syntax.IsScalar)
		return len(values) == 1 && keptIn(values[0])
	case syntax.IsBare(q, gojq.TermTypeIf):
		return q.Term.If.Elif == nil && keptIn(q.Term.If.Then) && keptIn(q.Term.If.Else)
	}
	return false
}
