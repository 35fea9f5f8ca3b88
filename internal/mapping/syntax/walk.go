// Package syntax inspects, copies and builds the syntax trees of gojq. Start with All.
package syntax

import (
	"reflect"

	"github.com/itchyny/gojq"
)

// All lists the nodes of one type in a syntax tree, parents before their children.
func All[Node any](tree any) (nodes []Node) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if node, ok := v.Interface().(Node); ok && !v.IsNil() {
				nodes = append(nodes, node)
			}
			walk(v.Elem())
		case reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		default:
		}
	}
	walk(reflect.ValueOf(tree))
	return nodes
}

// Rewrite copies a syntax tree. It calls edit with the copy and the original of each node, children first.
func Rewrite(query *gojq.Query, edit func(node, original any)) *gojq.Query {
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

// Call builds `name(args)`. A name that starts with $ reads a variable.
func Call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

// Pipe builds `left | right`.
func Pipe(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: right}
}

// Bind builds `(value) as name | body`.
func Bind(value *gojq.Query, name string, body *gojq.Query) *gojq.Query {
	bound := Pipe(Parenthesized(value), body)
	bound.Patterns = []*gojq.Pattern{{Name: name}}
	return bound
}

// Parenthesized builds `(q)`.
func Parenthesized(q *gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: q}}
}
