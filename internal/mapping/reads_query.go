package mapping

import "github.com/itchyny/gojq"

// query follows the row through operators and bindings.
func (s scope) query(q *gojq.Query, in Value) Value {
	if q == nil {
		return Value{}
	}
	for _, def := range q.FuncDefs {
		s = s.define(def.Name, Value{})
		body := s.atMost(mentioned)
		for _, name := range def.Args {
			body = body.define(name, Value{})
		}
		body.query(def.Body, in.doubted())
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
	case gojq.OpAnd, gojq.OpOr:
		return s.inspect(s.guard(q.Left, in).query(q.Right, in))
	case gojq.OpAdd, gojq.OpMul:
		return s.merge(q, in)
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateAlt,
		gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod:
		return s.assign(q, in)
	default:
		s.inspect(s.query(q.Left, in))
		return s.inspect(s.query(q.Right, in))
	}
}

func (s scope) pipe(q *gojq.Query, in Value) Value {
	before := s.probes
	left := s.query(q.Left, in)
	if s.probes > before && !left.row {
		left = left.doubted()
	}
	if len(q.Patterns) > 0 {
		return s.bind(q.Patterns, left, in).query(q.Right, in)
	}
	return s.query(q.Right, left)
}

func (s scope) bind(patterns []*gojq.Pattern, v, in Value) scope {
	if len(patterns) > 1 {
		v = v.doubted()
	}
	for _, pattern := range patterns {
		if pattern.Name != "" {
			s = s.define(pattern.Name, v)
		}
		for _, element := range pattern.Array {
			s = s.bind([]*gojq.Pattern{element}, Value{}, in)
		}
		for _, entry := range pattern.Object {
			switch {
			case entry.Key != "" && entry.Key[0] == '$':
				s.field(v, entry.Key[1:])
				s = s.define(entry.Key, Value{})
			case entry.Key != "":
				s.field(v, entry.Key)
			case entry.KeyString != nil && entry.KeyString.Queries == nil:
				s.field(v, entry.KeyString.Str)
			default:
				s.inspect(v)
			}
			if entry.Val != nil {
				s = s.bind([]*gojq.Pattern{entry.Val}, Value{}, in)
			}
		}
	}
	return s
}

// merge follows `. + {…}` and `{…} + .`.
func (s scope) merge(q *gojq.Query, in Value) Value {
	row, other, operand := s.query(q.Left, in), s.query(q.Right, in), q.Right
	if !row.row {
		row, other, operand = other, row, q.Left
	}
	entries, literal := entriesOf(operand)
	if !literal {
		return row.or(other).doubted()
	}
	for _, entry := range entries {
		name, _ := entryName(entry)
		if operand == q.Left {
			s.atMost(mentioned).field(row, name)
		}
		row = row.with(name)
	}
	return row
}

func (s scope) assign(q *gojq.Query, in Value) Value {
	if q.Op == gojq.OpModify {
		s.query(q.Right, Value{})
	} else {
		s.query(q.Right, in)
	}
	path, plain := pathOf(q.Left)
	if !plain || len(path) == 0 {
		if q.Op != gojq.OpAssign {
			s.atMost(mentioned).query(q.Left, in)
		}
		return in.doubted()
	}
	switch {
	case q.Op == gojq.OpAssign:
	case q.Op == gojq.OpUpdateAlt || q.Op == gojq.OpUpdateAdd || len(path) > 1 || q.Op == gojq.OpModify && suppliesValue(q.Right):
		// These also serve to create the field.
		s.atMost(mentioned).field(in, path[0])
	default:
		s.field(in, path[0])
	}
	return in.with(path[0])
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

func (s scope) conditional(c *gojq.If, in Value) Value {
	s = s.branch(c.Cond, in)
	out := s.query(c.Then, in)
	for _, elif := range c.Elif {
		s = s.branch(elif.Cond, in)
		out = out.or(s.query(elif.Then, in))
	}
	if c.Else == nil {
		return out.or(in)
	}
	return out.or(s.query(c.Else, in))
}

func (s scope) branch(condition *gojq.Query, in Value) scope {
	if s.testsPresence(condition, in) {
		s = s.atMost(mentioned)
	}
	return s.guard(condition, in)
}

// testsPresence knows that `if .a` and `if .a != null` ask whether the field is there.
func (s scope) testsPresence(q *gojq.Query, in Value) bool {
	if path, plain := pathOf(q); plain && len(path) > 0 {
		s.atMost(optional).field(in, path[0])
		return in.row
	}
	switch q.Op {
	case gojq.OpAnd, gojq.OpOr:
		left, right := s.testsPresence(q.Left, in), s.testsPresence(q.Right, in)
		return left || right
	case gojq.OpEq, gojq.OpNe:
		return q.Right.String() == "null" && s.testsPresence(q.Left, in)
	case gojq.OpPipe:
		return q.Right.String() == "not" && s.testsPresence(q.Left, in)
	default:
		return q.Term != nil && q.Term.Query != nil && q.Term.SuffixList == nil && s.testsPresence(q.Term.Query, in)
	}
}
