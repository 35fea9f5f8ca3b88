package mapping

import (
	"encoding/json"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
)

// A shortcut evaluates a plain path, a string made of them, or an object of those, without starting jq.
// It reports false wherever jq would raise an error, so that jq words it.
type shortcut func(input any) (any, bool)

func shortcutOf(q *gojq.Query) shortcut {
	if path, ok := pathOf(q); ok {
		return follow(path)
	}
	if term, ok := soleTerm(q); ok && len(term.SuffixList) == 0 && term.Type == gojq.TermTypeString {
		return interpolation(term.Str)
	} else if ok && len(term.SuffixList) == 0 && term.Type == gojq.TermTypeQuery {
		return shortcutOf(term.Query)
	}
	entries, ok := entriesOf(q)
	if !ok {
		return nil
	}
	names, values := make([]string, len(entries)), make([]shortcut, len(entries))
	for i, entry := range entries {
		names[i], _ = entryName(entry)
		if entry.Val == nil {
			values[i] = follow(names[i : i+1])
		} else if values[i] = shortcutOf(entry.Val); values[i] == nil {
			return nil
		}
	}
	return func(input any) (any, bool) {
		obj := make(item.Object, len(names))
		for i, name := range names {
			v, ok := values[i](input)
			if !ok {
				return nil, false
			}
			obj[name] = v
		}
		return obj, true
	}
}

// interpolation takes strings and numbers as they are written, and leaves the rest to jq.
func interpolation(str *gojq.String) shortcut {
	if str.Queries == nil {
		var constant any = str.Str
		return func(any) (any, bool) { return constant, true }
	}
	parts := make([]shortcut, len(str.Queries))
	for i, q := range str.Queries {
		if parts[i] = shortcutOf(q); parts[i] == nil {
			return nil
		}
	}
	return func(input any) (any, bool) {
		text := make([]byte, 0, 64)
		for _, part := range parts {
			switch v, _ := part(input); v := v.(type) {
			case string:
				text = append(text, v...)
			case json.Number:
				text = append(text, v...)
			default:
				return nil, false
			}
		}
		return string(text), true
	}
}

func follow(path []string) shortcut {
	return func(v any) (any, bool) {
		for _, name := range path {
			obj, ok := v.(item.Object)
			if !ok {
				return nil, false
			}
			v = obj[name]
		}
		return v, true
	}
}

// Path gives the field names of an expression such as `.data.items`; none for `.`.
func (e *Expr) Path() ([]string, bool) { return pathOf(e.query) }

// Fields gives the names in an object literal whose names are all constant.
func (e *Expr) Fields() (names []string, ok bool) {
	entries, ok := entriesOf(e.query)
	for _, entry := range entries {
		name, _ := entryName(entry)
		names = append(names, name)
	}
	return names, ok
}

// Only gives an expression that computes at least these fields of e's object, and as
// few others as it can tell apart.
func (e *Expr) Only(fields []string) *Expr {
	return e.narrow(func(entry *gojq.ObjectKeyVal) bool {
		name, _ := entryName(entry)
		return slices.Contains(fields, name)
	})
}

func (e *Expr) narrow(keep func(*gojq.ObjectKeyVal) bool) *Expr {
	entries, ok := entriesOf(e.query)
	if !ok {
		return e
	}
	kept := slices.DeleteFunc(slices.Clone(entries), func(entry *gojq.ObjectKeyVal) bool { return !keep(entry) })
	term := &gojq.Term{Type: gojq.TermTypeObject, Object: &gojq.Object{KeyVals: kept}}
	narrow, err := e.scope.compile(&gojq.Query{Term: term}, e.variables)
	if err != nil {
		return e
	}
	return narrow
}

func soleTerm(q *gojq.Query) (*gojq.Term, bool) {
	return q.Term, q.Term != nil && q.Left == nil && q.Right == nil && len(q.FuncDefs) == 0 && len(q.Imports) == 0
}

func pathOf(q *gojq.Query) (path []string, ok bool) {
	term, ok := soleTerm(q)
	if !ok || term.Type != gojq.TermTypeIndex && term.Type != gojq.TermTypeIdentity {
		return nil, false
	}
	var indexes []*gojq.Index
	if term.Type == gojq.TermTypeIndex {
		indexes = append(indexes, term.Index)
	}
	for _, suffix := range term.SuffixList {
		indexes = append(indexes, suffix.Index)
	}
	for _, index := range indexes {
		switch {
		case index != nil && index.Name != "":
			path = append(path, index.Name)
		case index != nil && index.Str != nil && index.Str.Queries == nil:
			path = append(path, index.Str.Str)
		default:
			return nil, false
		}
	}
	return path, true
}

// entriesOf gives the entries of an object literal whose names are all constant.
func entriesOf(q *gojq.Query) ([]*gojq.ObjectKeyVal, bool) {
	term, ok := soleTerm(q)
	if !ok || term.Type != gojq.TermTypeObject || len(term.SuffixList) > 0 {
		return nil, false
	}
	for _, entry := range term.Object.KeyVals {
		if _, ok := entryName(entry); !ok {
			return nil, false
		}
	}
	return term.Object.KeyVals, true
}

func entryName(entry *gojq.ObjectKeyVal) (string, bool) {
	if s := entry.KeyString; s != nil {
		return s.Str, s.Queries == nil
	}
	return entry.Key, entry.Key != "" && entry.Key[0] != '$'
}
