package mapping

import (
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// Passes gives the field of the input that a field of the result is an unchanged copy of, if the expression shows that.
func (e *Expr) Passes(field string) (from string, ok bool) {
	if e == nil {
		return field, true
	}
	for _, step := range slices.Backward(syntax.Steps(e.query)) {
		changed := fieldsChangedBy(step)
		switch {
		case syntax.IsBare(step, gojq.TermTypeIdentity), changed != nil && !slices.Contains(changed, field):
		case syntax.IsBare(step, gojq.TermTypeObject):
			field, ok = copiedInto(step, field)
			if !ok {
				return "", false
			}
		default:
			return "", false
		}
	}
	return field, true
}

// copiedInto gives the field whose value an object literal has under a key.
func copiedInto(object *gojq.Query, key string) (string, bool) {
	keys, _ := syntax.Keys(object)
	for i, name := range slices.Backward(keys) {
		if name != key {
			continue
		}
		entry := object.Term.Object.KeyVals[i]
		if entry.Val == nil {
			return key, !syntax.IsVariable(entry.Key)
		}
		if path, ok := syntax.Path(entry.Val); ok && len(path) == 1 {
			return path[0], true
		}
		break
	}
	return "", false
}
