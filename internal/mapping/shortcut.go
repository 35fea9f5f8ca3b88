package mapping

import (
	"slices"
	"sync"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// A shortcut evaluates a common form of expression without gojq, which takes a microsecond only to start.
//
// It gives what jq would, and passes on the same strings and objects, since types follow their addresses.
// It reports false wherever it is not sure of that, or jq would give an error or other than one value.
// The whole expression then runs in jq, so every message is jq's own.
type shortcut func(input any, refs Refs) (any, bool)

// maxShortcutBytes bounds the values that a shortcut builds on. Larger ones are left to jq and its limits.
const maxShortcutBytes = 256 << 10

// isSmall keeps a chain such as `[., .] | [., .] | …` from growing without limit.
func isSmall(v any) bool {
	if !isContainer(v) {
		return true
	}
	size, _ := deepSize(v, maxShortcutBytes)
	return size <= maxShortcutBytes
}

func isContainer(v any) bool {
	switch v.(type) {
	case []any, item.Object:
		return true
	}
	return false
}

// A shortcutBuilder turns syntax into shortcuts. Its methods give nil for a form that has none.
type shortcutBuilder struct {
	expr *Expr
	// spareStarts is how many more fields may start jq by themselves before one start for the whole is quicker.
	spareStarts int
}

// shortcutsOf gives the shortcut for an expression's one value, and that for the array of all its values.
func shortcutsOf(e *Expr) (one, all shortcut) {
	body, ok := withoutDefinitions(e.query)
	if !ok || len(e.variables) > 0 {
		return nil, nil
	}
	b := &shortcutBuilder{expr: e, spareStarts: 1}
	one = b.query(body)
	b.spareStarts = 0
	return one, b.array(body)
}

func (b *shortcutBuilder) query(q *gojq.Query) shortcut {
	switch {
	case len(q.FuncDefs) > 0 || len(q.Patterns) > 0:
		return nil
	case q.Term != nil:
		return b.term(q.Term)
	case q.Left == nil:
		return nil
	case q.Op == gojq.OpPipe:
		return b.pipeline(syntax.Steps(q))
	case isUpdate(q):
		return b.update(q, false)
	}
	return b.operation(q)
}

func (b *shortcutBuilder) pipeline(steps []*gojq.Query) shortcut {
	s := b.query(steps[0])
	for i := 1; i < len(steps); i++ {
		if isUpdate(steps[i-1]) && isUpdate(steps[i]) {
			s = pipe(s, b.update(steps[i], true))
		} else {
			s = pipe(s, b.query(steps[i]))
		}
	}
	return s
}

func (b *shortcutBuilder) queries(list []*gojq.Query) (all []shortcut, ok bool) {
	for _, q := range list {
		s := b.query(q)
		if s == nil {
			return nil, false
		}
		all = append(all, s)
	}
	return all, true
}

// field is query for the value of a field, which may run in jq by itself.
func (b *shortcutBuilder) field(q *gojq.Query) shortcut {
	spare := b.spareStarts
	if s := b.query(q); s != nil {
		return s
	}
	// A Go function may be slow, so it must not be called again for the whole.
	if spare == 0 || len(b.expr.Functions()) > 0 {
		return nil
	}
	b.spareStarts = spare - 1
	e := b.expr
	compile := sync.OnceValues(func() (*Expr, error) { return e.scope.compile(withDefinitions(q, e.query), nil) })
	return func(input any, refs Refs) (any, bool) {
		part, err := compile()
		if err != nil {
			return nil, false
		}
		// Low limits lose little time if the whole must run after all.
		results, err := part.evaluate(evaluation{input: input, refs: refs, keyForms: e.keyForms, limitDivisor: lowLimits}, nil, 2)
		if err != nil || len(results) != 1 {
			return nil, false
		}
		return results[0], true
	}
}

func (b *shortcutBuilder) term(t *gojq.Term) shortcut {
	s := b.bareTerm(t)
	for _, suffix := range t.SuffixList {
		s = pipe(s, indexShortcut(suffix.Index))
	}
	return s
}

func (b *shortcutBuilder) bareTerm(t *gojq.Term) shortcut {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return identity
	case gojq.TermTypeIndex:
		return indexShortcut(t.Index)
	case gojq.TermTypeNull:
		return constant(nil)
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return constant(t.Type == gojq.TermTypeTrue)
	case gojq.TermTypeNumber:
		number, _ := (&gojq.Query{Term: &gojq.Term{Type: t.Type, Number: t.Number}}).Run(nil).Next()
		return constant(number)
	case gojq.TermTypeString:
		return b.string(t.Str)
	case gojq.TermTypeObject:
		return b.object(t.Object)
	case gojq.TermTypeArray:
		return b.array(t.Array.Query)
	case gojq.TermTypeIf:
		return b.conditional(t.If)
	case gojq.TermTypeFunc:
		return b.call(t.Func)
	case gojq.TermTypeQuery:
		return b.query(t.Query)
	default:
		return nil
	}
}

func identity(input any, _ Refs) (any, bool) { return input, true }

func constant(v any) shortcut { return func(any, Refs) (any, bool) { return v, true } }

func pipe(left, right shortcut) shortcut {
	if left == nil || right == nil {
		return nil
	}
	return func(input any, refs Refs) (any, bool) {
		v, ok := left(input, refs)
		if !ok {
			return nil, false
		}
		return right(v, refs)
	}
}

// indexShortcut takes a constant name or position.
func indexShortcut(index *gojq.Index) shortcut {
	if index == nil {
		return nil
	}
	if name, ok := syntax.IndexName(index); ok {
		return memberShortcut(name)
	}
	position, ok := syntax.IndexPosition(index)
	if !ok {
		return nil
	}
	return func(input any, _ Refs) (any, bool) {
		list, isList := input.([]any)
		if position < len(list) {
			return list[position], true
		}
		return nil, isList || input == nil
	}
}

func memberShortcut(name string) shortcut {
	return func(input any, _ Refs) (any, bool) {
		obj, isObject := input.(item.Object)
		return obj[name], isObject || input == nil
	}
}

func (b *shortcutBuilder) object(literal *gojq.Object) shortcut {
	names, ok := syntax.Keys(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeObject, Object: literal}})
	if !ok {
		return nil
	}
	values := make([]shortcut, len(names))
	for i, entry := range literal.KeyVals {
		if entry.Val == nil {
			values[i] = memberShortcut(names[i])
		} else {
			values[i] = b.field(entry.Val)
		}
		if values[i] == nil {
			return nil
		}
	}
	return func(input any, refs Refs) (any, bool) {
		obj := make(item.Object, len(names))
		for i, name := range names {
			v, ok := values[i](input, refs)
			if !ok || !isSmall(v) {
				return nil, false
			}
			obj[name] = v
		}
		return obj, true
	}
}

// array takes what stands between the brackets.
func (b *shortcutBuilder) array(q *gojq.Query) shortcut {
	elements, ok := b.queries(syntax.Alternatives(q))
	if !ok {
		return nil
	}
	return func(input any, refs Refs) (any, bool) {
		list := make([]any, len(elements))
		for i, element := range elements {
			v, ok := element(input, refs)
			if !ok || !isSmall(v) {
				return nil, false
			}
			list[i] = v
		}
		return list, true
	}
}

func (b *shortcutBuilder) string(str *gojq.String) shortcut {
	if str.Queries == nil {
		return constant(str.Str)
	}
	parts, ok := b.queries(str.Queries)
	if !ok {
		return nil
	}
	return func(input any, refs Refs) (any, bool) {
		text, last := make([]byte, 0, 128), ""
		// Like the + that jq makes of it, this evaluates the last part first.
		texts := make([]string, 0, 8)
		for _, part := range slices.Backward(parts) {
			v, ok := part(input, refs)
			partText, isScalar := scalarText(v)
			if !ok || !isScalar || len(partText) > maxShortcutBytes {
				return nil, false
			}
			texts = append(texts, partText)
		}
		for _, partText := range slices.Backward(texts) {
			if partText != "" {
				text, last = append(text, partText...), partText
			}
		}
		if len(last) == len(text) {
			// The other parts are empty, so this one is passed on.
			return last, true
		}
		return string(text), true
	}
}

func (b *shortcutBuilder) conditional(c *gojq.If) shortcut {
	condition, then, otherwise := b.query(c.Cond), b.query(c.Then), shortcut(identity)
	if len(c.Elif) > 0 {
		otherwise = b.conditional(&gojq.If{Cond: c.Elif[0].Cond, Then: c.Elif[0].Then, Elif: c.Elif[1:], Else: c.Else})
	} else if c.Else != nil {
		otherwise = b.query(c.Else)
	}
	return choose(condition, then, otherwise)
}

func choose(condition, then, otherwise shortcut) shortcut {
	if condition == nil || then == nil || otherwise == nil {
		return nil
	}
	return func(input any, refs Refs) (any, bool) {
		verdict, ok := condition(input, refs)
		switch {
		case !ok:
			return nil, false
		case isTrue(verdict):
			return then(input, refs)
		}
		return otherwise(input, refs)
	}
}

func isTrue(v any) bool { return v != nil && v != false }
