package usage

import (
	"maps"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// A scope is a place in an expression.
type scope struct {
	*Analysis
	need need
	// names holds the variables and functions that the expression has defined so far, by signature.
	names map[string]binding
	// goFunctions are those that the program has added to jq.
	goFunctions []mapping.Function
}

// A binding gives the result of a call. A variable ignores its input and has no arguments.
type binding func(in Value, args []binding) Value

func (a *Analysis) scopeOf(e *mapping.Expr) scope {
	return scope{Analysis: a, names: map[string]binding{}, goFunctions: e.Functions()}
}

func (s scope) define(signature string, b binding) scope {
	s.names = maps.Clone(s.names)
	s.names[signature] = b
	return s
}

func constant(v Value) binding { return func(Value, []binding) Value { return v } }

// use notes that a value is computed from the whole of v, and gives that value.
func (s scope) use(v Value) Value {
	s.inspect(v).Use()
	return Value{}
}

// query notes what q uses of its input, and gives its result.
func (s scope) query(q *gojq.Query, in Value) Value {
	if q == nil {
		return Value{}
	}
	for _, def := range q.FuncDefs {
		s = s.defineFunction(def, in.presence)
	}
	if q.Term != nil {
		return s.term(q.Term, in)
	}
	switch q.Op {
	case gojq.OpPipe:
		return s.pipe(q, in)
	case gojq.OpComma:
		return s.query(q.Left, in).or(s.query(q.Right, in))
	case gojq.OpAlt:
		return s.atMost(optional).query(q.Left, in).or(s.atMost(mentioned).query(q.Right, in))
	case gojq.OpAdd, gojq.OpMul:
		return s.merge(q, in)
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateAlt,
		gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod:
		return s.assign(q, in)
	case gojq.OpAnd, gojq.OpOr:
		// Only the truth of each side counts, so neither is used as a whole.
		s.inspect(s.guard(q.Left, in).query(q.Right, in))
	case gojq.OpEq, gojq.OpNe:
		s.compare(q.Left, q.Right, in)
		s.compare(q.Right, q.Left, in)
	default:
		s.use(s.query(q.Left, in))
		s.use(s.query(q.Right, in))
	}
	return Value{}
}

func (s scope) pipe(q *gojq.Query, in Value) Value {
	before := s.probes
	left := s.query(q.Left, in)
	if s.probes > before && !left.item {
		left.unsure = true
	}
	if len(q.Patterns) > 0 {
		return s.bindAny(q.Patterns, left, in).query(q.Right, in)
	}
	if left.inItem() {
		s.reshaped = true
	}
	return s.query(q.Right, left)
}

// compare follows one side of == or !=.
func (s scope) compare(side, other *gojq.Query, in Value) {
	v := s.inspect(s.query(side, in))
	switch against := other.String(); {
	case against == `"array"` && v.typeOf != nil:
		v.typeOf.useAsList()
	case against == "[]":
		v.useAsList()
	case against != "null":
		v.Use()
	}
}

// merge follows + and *, which can add fields to the item, as in `. + {…}` and `{…} + .`.
func (s scope) merge(q *gojq.Query, in Value) Value {
	left, right := s.query(q.Left, in), s.query(q.Right, in)
	out := left.or(right)
	if q.Op == gojq.OpMul {
		out.Use()
		out = Value{presence: out.presence}
	}
	base, operand := left, q.Right
	if !left.item {
		base, operand = right, q.Left
	}
	keys, literal := syntax.Keys(operand)
	if !literal {
		return out.withPresence(out.doubted())
	}
	if operand == q.Left {
		// The literal holds defaults, and the item's own fields win.
		for _, key := range keys {
			s.atMost(mentioned).noteRead(base, key)
		}
	}
	if base.inItem() {
		return out
	}
	return out.withPresence(base.adding(keys...))
}

// bindAny follows `v as pattern`, and `v as pattern ?// pattern`, of which only one need fit.
func (s scope) bindAny(patterns []*gojq.Pattern, v, in Value) scope {
	if len(patterns) > 1 {
		v.unsure = true
	}
	for _, pattern := range patterns {
		s = s.bind(pattern, v, in)
	}
	return s
}

func (s scope) bind(pattern *gojq.Pattern, v, in Value) scope {
	if v.inItem() {
		// Tests of a related row's fields are not followed through a variable.
		v = v.withoutPresence()
	}
	if pattern.Name != "" {
		s = s.define(pattern.Name, constant(v))
	}
	for _, element := range pattern.Array {
		s = s.bind(element, v.each(), in)
	}
	for _, entry := range pattern.Object {
		key := &gojq.Index{Name: entry.Key, Str: entry.KeyString, Start: entry.KeyQuery}
		if syntax.IsVariable(entry.Key) {
			key.Name = entry.Key[1:]
		}
		member := s.index(key, v, in).withoutPresence()
		if syntax.IsVariable(entry.Key) {
			s = s.define(entry.Key, constant(member))
		}
		if entry.Val != nil {
			s = s.bind(entry.Val, member, in)
		}
	}
	return s
}
