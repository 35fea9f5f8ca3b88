package mapping

import (
	"maps"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// assignments gives how each assignment combines a field's value with that of its right side.
var assignments = map[gojq.Operator]operator{
	gojq.OpAssign:    func(_, right any) (any, bool) { return right, true },
	gojq.OpUpdateAdd: add,
	gojq.OpUpdateSub: operators[gojq.OpSub],
	gojq.OpUpdateMul: operators[gojq.OpMul],
	gojq.OpUpdateDiv: operators[gojq.OpDiv],
	gojq.OpUpdateAlt: func(left, right any) (any, bool) {
		if isTrue(left) {
			return left, true
		}
		return right, true
	},
}

func isUpdate(q *gojq.Query) bool {
	return len(q.FuncDefs) == 0 && (q.Op == gojq.OpModify || assignments[q.Op] != nil)
}

// update takes `.f |= g`, `.f = g`, `.f += g` and the like, for one plain path or several.
// inPlace says that the input is the copy that another update has just made, so a wide row is copied only once.
func (b *shortcutBuilder) update(q *gojq.Query, inPlace bool) shortcut {
	paths := fieldPaths(q.Left)
	if q.Op == gojq.OpModify {
		// In jq, this form costs more than a start.
		b.spareStarts++
	}
	right, combine := b.field(q.Right), assignments[q.Op]
	if paths == nil || right == nil {
		return nil
	}
	if q.Op == gojq.OpModify {
		return func(input any, refs Refs) (any, bool) {
			return modifyAll(input, paths, inPlace, func(old any) (any, bool) { return right(old, refs) })
		}
	}
	return func(input any, refs Refs) (any, bool) {
		operand, ok := right(input, refs)
		if !ok {
			return nil, false
		}
		// The operand may hold the input itself.
		return modifyAll(input, paths, inPlace && !isContainer(operand), func(old any) (any, bool) { return combine(old, operand) })
	}
}

// fieldPaths gives the paths of `.a` or `(.a, .b.c)`, and nil for any other query.
func fieldPaths(q *gojq.Query) (paths [][]string) {
	if syntax.IsBare(q, gojq.TermTypeQuery) {
		q = q.Term.Query
	}
	for _, alternative := range syntax.Alternatives(q) {
		path, _ := syntax.Path(alternative)
		if len(path) == 0 {
			return nil
		}
		paths = append(paths, path)
	}
	return paths
}

func modifyAll(v any, paths [][]string, inPlace bool, change func(old any) (any, bool)) (_ any, ok bool) {
	for i, path := range paths {
		v, ok = modify(v, path, inPlace || i > 0, change)
		if !ok {
			return nil, false
		}
	}
	return v, true
}

// modify changes the value at a path. It copies each object on the way, except v itself if inPlace.
func modify(v any, path []string, inPlace bool, change func(old any) (any, bool)) (any, bool) {
	if len(path) == 0 {
		changed, ok := change(v)
		return changed, ok && isSmall(changed)
	}
	obj, isObject := v.(item.Object)
	if !isObject && v != nil {
		return nil, false
	}
	inner, ok := modify(obj[path[0]], path[1:], false, change)
	if !ok {
		return nil, false
	}
	if obj == nil {
		return item.Object{path[0]: inner}, true
	}
	if !inPlace {
		obj = maps.Clone(obj)
	}
	obj[path[0]] = inner
	return obj, true
}

// deletion takes the argument of del, if that names only fields of the input itself.
func deletion(q *gojq.Query) shortcut {
	var names []string
	for _, path := range fieldPaths(q) {
		if len(path) > 1 {
			return nil
		}
		names = append(names, path[0])
	}
	if names == nil {
		return nil
	}
	return func(input any, _ Refs) (any, bool) {
		obj, isObject := input.(item.Object)
		rest := maps.Clone(obj)
		for _, name := range names {
			delete(rest, name)
		}
		if len(rest) == len(obj) {
			return input, isObject
		}
		return rest, true
	}
}
