package mapping

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/itchyny/gojq"
)

// walk calls visit for every node of a syntax tree, each before those in it.
func walk(node any, visit func(node any)) {
	descend(node, func(node any) bool {
		visit(node)
		return true
	})
}

// descend is walk, but skips what is in a node if visit returns false.
func descend(node any, visit func(node any) bool) {
	var each func(reflect.Value)
	each = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() && visit(v.Interface()) {
				each(v.Elem())
			}
		case reflect.Struct:
			for i := range v.NumField() {
				each(v.Field(i))
			}
		case reflect.Slice:
			for i := range v.Len() {
				each(v.Index(i))
			}
		default:
		}
	}
	each(reflect.ValueOf(node))
}

// rewrite copies a syntax tree. It calls edit with each node's copy, after those in it, and with the original.
func rewrite(query *gojq.Query, edit func(node, original any)) *gojq.Query {
	var replace func(reflect.Value)
	replace = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() {
				original, copied := v.Interface(), reflect.New(v.Type().Elem())
				copied.Elem().Set(v.Elem())
				replace(copied.Elem())
				edit(copied.Interface(), original)
				v.Set(copied)
			}
		case reflect.Struct:
			for i := range v.NumField() {
				replace(v.Field(i))
			}
		case reflect.Slice:
			if !v.IsNil() {
				v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
			}
			for i := range v.Len() {
				replace(v.Index(i))
			}
		default:
		}
	}
	replace(reflect.ValueOf(&query).Elem())
	return query
}

// signature gives name/arguments for a function, and $name for a variable.
func signature(name string, arguments int) string {
	if isVariable(name) {
		return name
	}
	return name + "/" + strconv.Itoa(arguments)
}

// call also reads a variable, whose name starts with $.
func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func pipe(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: right}
}

// bind gives `value as name | body`.
func bind(value *gojq.Query, name string, body *gojq.Query) *gojq.Query {
	bound := pipe(parenthesized(value), body)
	bound.Patterns = []*gojq.Pattern{{Name: name}}
	return bound
}

func parenthesized(q *gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: q}}
}

// isScalar reports whether a query is a number, a constant string, true, false or null.
func isScalar(q *gojq.Query) bool {
	_, isText := constantText(q)
	return isText || isBare(q, gojq.TermTypeNumber, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNull)
}

// isBare reports whether a query is just a term of one of these types.
func isBare(q *gojq.Query, types ...gojq.TermType) bool {
	term, ok := soleTerm(q)
	return ok && len(term.SuffixList) == 0 && slices.Contains(types, term.Type)
}
