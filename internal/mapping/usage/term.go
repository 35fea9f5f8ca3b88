package usage

import (
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// term follows a term and its suffixes.
func (s scope) term(t *gojq.Term, in Value) Value {
	if slices.ContainsFunc(t.SuffixList, func(suffix *gojq.Suffix) bool { return suffix.Optional }) {
		s = s.atMost(optional)
	}
	v := s.primary(t, in)
	for _, suffix := range t.SuffixList {
		switch {
		case suffix.Index != nil:
			v = s.index(suffix.Index, v, in)
		case suffix.Iter && v.inItem():
			v = v.each().withPresence(v.presence)
		case suffix.Iter:
			v = s.inspect(v).each()
		}
	}
	return v
}

func (s scope) primary(t *gojq.Term, in Value) Value {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return in
	case gojq.TermTypeRecurse:
		return s.use(in)
	case gojq.TermTypeQuery:
		return s.query(t.Query, in)
	case gojq.TermTypeIndex:
		return s.index(t.Index, in, in)
	case gojq.TermTypeFunc:
		return s.call(t.Func, in)
	case gojq.TermTypeIf:
		return s.conditional(t.If, in)
	case gojq.TermTypeTry:
		return s.atMost(optional).query(t.Try.Body, in).or(s.atMost(mentioned).query(t.Try.Catch, Value{}))
	case gojq.TermTypeLabel:
		out := s.atMost(mentioned).query(t.Label.Body, in)
		return out.withPresence(out.doubted())
	case gojq.TermTypeReduce:
		return s.fold(&gojq.Foreach{Query: t.Reduce.Query, Patterns: t.Reduce.Patterns, Start: t.Reduce.Start, Update: t.Reduce.Update}, in)
	case gojq.TermTypeForeach:
		return s.fold(t.Foreach, in)
	case gojq.TermTypeObject:
		return s.object(t.Object, in)
	case gojq.TermTypeArray:
		return s.inspect(s.query(t.Array.Query, in)).Array()
	case gojq.TermTypeUnary:
		return s.use(s.term(t.Unary.Term, in))
	case gojq.TermTypeString, gojq.TermTypeFormat:
		if t.Str == nil {
			// A bare format, such as @json.
			return s.use(in)
		}
		s.interpolate(t.Str, in)
	}
	return Value{}
}

func (s scope) interpolate(str *gojq.String, in Value) {
	if str == nil {
		return
	}
	for _, q := range str.Queries {
		s.use(s.query(q, in))
	}
}

// index follows of[index]. The queries in the index take in as their input.
func (s scope) index(index *gojq.Index, of, in Value) Value {
	if name, ok := syntax.IndexName(index); ok {
		s.noteRead(of, name)
		return of.Field(name)
	}
	of = s.inspect(of)
	s.interpolate(index.Str, in)
	s.use(s.query(index.Start, in))
	s.use(s.query(index.End, in))
	switch {
	case index.IsSlice:
		// Text has slices too, so this is no sign of a list.
		return of
	case syntax.IsBare(index.Start, gojq.TermTypeNumber, gojq.TermTypeUnary):
		return of.each()
	}
	return s.use(of)
}

func (s scope) object(obj *gojq.Object, in Value) (out Value) {
	for _, entry := range obj.KeyVals {
		key := &gojq.Index{Name: entry.Key, Str: entry.KeyString, Start: entry.KeyQuery}
		name, named := syntax.IndexName(key)
		variable := syntax.IsVariable(entry.Key)
		switch {
		case variable && entry.Val == nil:
			out = out.with(name[1:], s.inspect(s.query(syntax.Call(name), in)))
		case variable:
			s.use(s.query(syntax.Call(name), in))
			s.use(s.query(entry.Val, in))
		case entry.Val == nil:
			out = out.with(name, s.index(key, in, in))
		case named:
			out = out.with(name, s.inspect(s.query(entry.Val, in)))
		default:
			s.index(key, Value{}, in)
			s.use(s.query(entry.Val, in))
		}
	}
	return out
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

// fold follows reduce and foreach.
func (s scope) fold(f *gojq.Foreach, in Value) Value {
	state := s.query(f.Start, in)
	state.unsure = true
	s = s.bindAny(f.Patterns, s.query(f.Query, in), in).atMost(mentioned)
	// The second round sees what the first has put into the state.
	for range 2 {
		state = state.or(s.query(f.Update, state))
	}
	if f.Extract == nil {
		return state
	}
	out := s.query(f.Extract, state)
	return out.withPresence(state.presence.or(out.presence))
}
