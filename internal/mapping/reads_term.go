package mapping

import (
	"slices"

	"github.com/itchyny/gojq"
)

// term follows the row through a term and its suffixes.
func (s scope) term(t *gojq.Term, in Value) Value {
	if slices.ContainsFunc(t.SuffixList, func(suffix *gojq.Suffix) bool { return suffix.Optional }) {
		s = s.atMost(optional)
	}
	v := s.primary(t, in)
	for _, suffix := range t.SuffixList {
		switch {
		case suffix.Index != nil:
			v = s.index(suffix.Index, v, in)
		case suffix.Iter:
			v = s.inspect(v)
		}
	}
	return v
}

func (s scope) primary(t *gojq.Term, in Value) Value {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return in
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
		return s.atMost(mentioned).query(t.Label.Body, in).doubted()
	case gojq.TermTypeReduce:
		return s.fold(t.Reduce.Query, t.Reduce.Patterns, in, t.Reduce.Start, t.Reduce.Update)
	case gojq.TermTypeForeach:
		return s.fold(t.Foreach.Query, t.Foreach.Patterns, in, t.Foreach.Start, t.Foreach.Update, t.Foreach.Extract)
	case gojq.TermTypeObject:
		s.object(t.Object, in)
	case gojq.TermTypeArray:
		s.inspect(s.query(t.Array.Query, in))
	case gojq.TermTypeUnary:
		s.term(t.Unary.Term, in)
	case gojq.TermTypeString, gojq.TermTypeFormat:
		s.text(t.Str, in)
	case gojq.TermTypeRecurse:
		s.inspect(in)
	}
	return Value{}
}

func (s scope) index(index *gojq.Index, of, in Value) Value {
	name, constant := constantText(index.Start)
	switch {
	case index.Name != "":
		s.field(of, index.Name)
	case index.Str != nil && index.Str.Queries == nil:
		s.field(of, index.Str.Str)
	case constant && !index.IsSlice:
		s.field(of, name)
	default:
		s.inspect(of)
		s.query(index.Start, in)
		s.query(index.End, in)
	}
	return Value{}
}

func constantText(q *gojq.Query) (string, bool) {
	if q == nil {
		return "", false
	}
	t, ok := soleTerm(q)
	if !ok || t.Type != gojq.TermTypeString || t.Str.Queries != nil || len(t.SuffixList) > 0 {
		return "", false
	}
	return t.Str.Str, true
}

// text analyses a string's interpolations. A nil string is a bare format, such as @json.
func (s scope) text(str *gojq.String, in Value) {
	if str == nil {
		s.inspect(in)
		return
	}
	for _, q := range str.Queries {
		s.inspect(s.query(q, in))
	}
}

func (s scope) object(obj *gojq.Object, in Value) {
	for _, entry := range obj.KeyVals {
		if name, constant := entryName(entry); constant && entry.Val == nil {
			s.field(in, name)
		} else if entry.KeyString != nil {
			s.text(entry.KeyString, in)
		}
		s.query(entry.KeyQuery, in)
		s.inspect(s.query(entry.Val, in))
	}
}

func (s scope) fold(source *gojq.Query, patterns []*gojq.Pattern, in Value, start *gojq.Query, steps ...*gojq.Query) Value {
	state := s.query(start, in).doubted()
	s = s.bind(patterns, s.query(source, in), in).atMost(mentioned)
	for _, step := range steps {
		state = state.or(s.query(step, state))
	}
	return state
}

// sameInput lists the functions that run all their arguments on their own input, and
// read nothing else of it.
var sameInput = []string{
	"add/1", "error/1", "last/1", "skip/2", "IN/2",
	"range/1", "range/2", "range/3", "pow/2", "fmin/2", "fmax/2", "fmod/2", "pick/1", "ref/2", "ref/3",
	"decimal_add/2", "decimal_sub/2", "decimal_mul/2", "decimal_div/2", "decimal_cmp/2",
}

// stopsEarly lists those that may leave part of their last argument unevaluated.
var stopsEarly = []string{"first/1", "limit/2", "nth/2", "isempty/1"}

func (s scope) call(f *gojq.Func, in Value) Value {
	v, defined := s.names[f.Name]
	if f.Name[0] == '$' {
		if !defined || v.unsure {
			// $vars may say which columns this file has.
			s.probes++
		}
		return v
	}
	switch signature := signature(f.Name, len(f.Args)); {
	case defined:
		s.probes++
		for _, arg := range f.Args {
			s.atMost(mentioned).query(arg, in.doubted())
		}
		return in.doubted()
	case slices.ContainsFunc(s.functions, func(added Function) bool { return added.Name == f.Name }):
		for _, arg := range f.Args {
			s.inspect(s.query(arg, in))
		}
		return s.inspect(in)
	case signature == "select/1":
		return s.filter(f.Args[0], in)
	case signature == "del/1":
		s.atMost(mentioned).query(f.Args[0], in)
		return in
	case signature == "map_values/1":
		s.query(f.Args[0], Value{})
		return in
	case signature == "has/1":
		if name, constant := constantText(f.Args[0]); constant {
			s.atMost(optional).field(in, name)
		}
	case slices.Contains(stopsEarly, signature):
		return s.atMost(mentioned).query(f.Args[len(f.Args)-1], in)
	case slices.Contains(sameInput, signature):
		for _, arg := range f.Args {
			s.inspect(s.query(arg, in))
		}
		return Value{}
	}
	for _, arg := range f.Args {
		s.inspect(s.query(arg, Value{}))
	}
	return s.inspect(in)
}
