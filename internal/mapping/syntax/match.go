package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"
)

// isTerm reports whether q is one term of one of these types, with or without suffixes.
func isTerm(q *gojq.Query, types ...gojq.TermType) bool {
	return q != nil && q.Term != nil && len(q.FuncDefs) == 0 && len(q.Imports) == 0 && slices.Contains(types, q.Term.Type)
}

// IsBare reports whether q is one term of one of these types, with no suffix.
func IsBare(q *gojq.Query, types ...gojq.TermType) bool {
	return isTerm(q, types...) && len(q.Term.SuffixList) == 0
}

// IsScalar reports whether q is a number, a constant string, true, false or null.
func IsScalar(q *gojq.Query) bool {
	_, isText := ConstantText(q)
	return isText || IsBare(q, gojq.TermTypeNumber, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNull)
}

// ConstantText gives the value of a string literal that has no interpolation.
func ConstantText(q *gojq.Query) (string, bool) {
	if !IsBare(q, gojq.TermTypeString) || q.Term.Str.Queries != nil {
		return "", false
	}
	return q.Term.Str.Str, true
}

// IndexName gives the name in .name, ."name" or .["name"].
func IndexName(index *gojq.Index) (string, bool) {
	switch {
	case index.Str != nil:
		return index.Str.Str, index.Str.Queries == nil
	case index.Start != nil && !index.IsSlice:
		return ConstantText(index.Start)
	}
	return index.Name, index.Name != ""
}

// IndexPosition gives the number in .[0].
func IndexPosition(index *gojq.Index) (int, bool) {
	if index.IsSlice || !IsBare(index.Start, gojq.TermTypeNumber) {
		return 0, false
	}
	position, err := strconv.Atoi(index.Start.Term.Number)
	return position, err == nil
}

// Alternatives splits a query at its commas. It gives none for nil.
func Alternatives(q *gojq.Query) []*gojq.Query {
	switch {
	case q == nil:
		return nil
	case q.Op == gojq.OpComma && len(q.FuncDefs) == 0:
		return append(Alternatives(q.Left), Alternatives(q.Right)...)
	}
	return []*gojq.Query{q}
}

// Steps splits a query at its pipes, up to any that binds a variable.
func Steps(q *gojq.Query) []*gojq.Query {
	if q.Op == gojq.OpPipe && len(q.FuncDefs) == 0 && len(q.Patterns) == 0 {
		return append(Steps(q.Left), Steps(q.Right)...)
	}
	return []*gojq.Query{q}
}

// Path gives the field names of a query such as `.data."line items"`, and none for `.`. It does not take `.["name"]`.
func Path(q *gojq.Query) (path []string, ok bool) {
	if !isTerm(q, gojq.TermTypeIndex, gojq.TermTypeIdentity) {
		return nil, false
	}
	var indexes []*gojq.Index
	if q.Term.Type == gojq.TermTypeIndex {
		indexes = append(indexes, q.Term.Index)
	}
	for _, suffix := range q.Term.SuffixList {
		indexes = append(indexes, suffix.Index)
	}
	for _, index := range indexes {
		if index == nil || index.Start != nil {
			return nil, false
		}
		name, ok := IndexName(index)
		if !ok {
			return nil, false
		}
		path = append(path, name)
	}
	return path, true
}

// Keys gives the keys of an object literal, in the order of its entries, if they are all constant.
func Keys(q *gojq.Query) (keys []string, ok bool) {
	if !IsBare(q, gojq.TermTypeObject) {
		return nil, false
	}
	for _, entry := range q.Term.Object.KeyVals {
		key, constant := entry.Key, entry.Key != "" && !IsVariable(entry.Key)
		if entry.KeyString != nil {
			key, constant = entry.KeyString.Str, entry.KeyString.Queries == nil
		}
		if !constant {
			return nil, false
		}
		keys = append(keys, key)
	}
	return keys, true
}

// Signature gives name/arguments for a function, and $name for a variable.
func Signature(name string, arguments int) string {
	if IsVariable(name) {
		return name
	}
	return name + "/" + strconv.Itoa(arguments)
}

// Calls reports whether a query calls a function with one of these signatures, whoever has defined it.
func Calls(q *gojq.Query, signatures ...string) bool {
	return slices.ContainsFunc(All[*gojq.Func](q), func(f *gojq.Func) bool {
		return slices.Contains(signatures, Signature(f.Name, len(f.Args)))
	})
}

// IsVariable reports whether a name starts with $.
func IsVariable(name string) bool { return strings.HasPrefix(name, "$") }
