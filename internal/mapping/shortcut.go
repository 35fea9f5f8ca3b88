package mapping

import (
	"encoding/json"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// A shortcut evaluates a plain path, a string made of them, or an object of those, without starting jq.
// It reports false wherever jq would raise an error, so that the message is jq's own.
type shortcut func(input any) (any, bool)

func shortcutOf(q *gojq.Query) shortcut {
	if path, ok := syntax.Path(q); ok {
		return pathShortcut(path)
	}
	if names, ok := syntax.Keys(q); ok {
		return objectShortcut(names, q.Term.Object.KeyVals)
	}
	switch {
	case syntax.IsBare(q, gojq.TermTypeString):
		return stringShortcut(q.Term.Str)
	case syntax.IsBare(q, gojq.TermTypeQuery):
		return shortcutOf(q.Term.Query)
	}
	return nil
}

func objectShortcut(names []string, entries []*gojq.ObjectKeyVal) shortcut {
	values := make([]shortcut, len(entries))
	for i, entry := range entries {
		if entry.Val == nil {
			values[i] = pathShortcut(names[i : i+1])
		} else {
			values[i] = shortcutOf(entry.Val)
		}
		if values[i] == nil {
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

// stringShortcut interpolates strings and numbers, and leaves other values to jq.
func stringShortcut(str *gojq.String) shortcut {
	if str.Queries == nil {
		var constant any = str.Str
		return func(any) (any, bool) { return constant, true }
	}
	parts := make([]shortcut, len(str.Queries))
	for i, q := range str.Queries {
		parts[i] = shortcutOf(q)
		if parts[i] == nil {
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

func pathShortcut(path []string) shortcut {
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
