// Package syntax inspects, copies and builds the syntax trees of gojq. Start with Walk.
package syntax

import (
	"reflect"

	"github.com/itchyny/gojq"
)

// Walk calls visit for every node of a syntax tree, parents before their children.
func Walk(node any, visit func(node any)) {
	descend(node, func(node any) bool {
		visit(node)
		return true
	})
}

// descend is Walk, but skips the children of a node if visit returns false.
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
