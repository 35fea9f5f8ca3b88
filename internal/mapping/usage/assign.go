package usage

import (
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// arithmeticUpdates need the field that they change.
var arithmeticUpdates = []gojq.Operator{gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod}

// assign follows =, |=, += and the other updates.
func (s scope) assign(q *gojq.Query, in Value) Value {
	path, _ := syntax.Path(q.Left)
	target := s
	switch {
	case startsAtRelated(q.Left, in):
		keepsColumns := len(path) > 1 && slices.Contains(arithmeticUpdates, q.Op)
		s.reshaped = s.reshaped || !keepsColumns
	case len(path) != 1 || createsField(q):
		target = s.atMost(mentioned)
	}
	var assigned Value
	switch q.Op {
	case gojq.OpAssign:
		assigned = s.query(q.Right, in)
	case gojq.OpModify:
		assigned = s.query(q.Right, target.query(q.Left, in).withoutPresence())
	case gojq.OpUpdateAdd, gojq.OpUpdateAlt:
		assigned = s.query(q.Right, in).or(target.query(q.Left, in))
	default:
		s.query(q.Right, in).Use()
		target.query(q.Left, in).Use()
	}
	out := target.store(q.Left, assigned, in.withoutPresence())
	if len(path) == 0 {
		return out.withPresence(in.doubted())
	}
	return out.withPresence(in.adding(path[0]))
}

// createsField reports whether an update also serves to create a field that is missing.
func createsField(update *gojq.Query) bool {
	return update.Op == gojq.OpUpdateAlt || update.Op == gojq.OpUpdateAdd || update.Op == gojq.OpModify && suppliesValue(update.Right)
}

// suppliesValue reports whether q may turn null into a value, as `. // 0` does.
func suppliesValue(q *gojq.Query) bool {
	switch {
	case q.Term == nil:
		return q.Op != gojq.OpPipe || suppliesValue(q.Left) || suppliesValue(q.Right)
	case q.Term.Type == gojq.TermTypeQuery:
		return suppliesValue(q.Term.Query)
	}
	return q.Term.Type != gojq.TermTypeFunc
}

// store gives in with v at these paths. Only a top-level field is followed; elsewhere, v counts as used.
func (s scope) store(paths *gojq.Query, v, in Value) Value {
	if paths.Op == gojq.OpComma {
		return s.store(paths.Right, v, s.store(paths.Left, v, in))
	}
	if syntax.IsBare(paths, gojq.TermTypeIndex) {
		if name, ok := syntax.IndexName(paths.Term.Index); ok {
			s.noteRead(in, name)
			return in.with(name, v).withPresence(in.presence)
		}
	}
	s.query(paths, in)
	v.Use()
	return in
}
