package mapping

import (
	"slices"
	"sync"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// Only gives an expression that computes at least these fields of e's object. It leaves out the others
// if e is an object literal, or ends in steps that change only other fields.
func (e *Expr) Only(fields []string) *Expr {
	if _, literal := e.Fields(); literal {
		return e.narrow(func(name string, _ *gojq.ObjectKeyVal) bool { return slices.Contains(fields, name) })
	}
	body, ok := withoutDefinitions(e.query)
	if !ok {
		return e
	}
	steps := syntax.Steps(body)
	kept := stepsFor(fields, steps)
	if len(kept) == len(steps) {
		return e
	}
	query := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}}
	for _, step := range kept {
		query = syntax.Pipe(query, syntax.Parenthesized(step))
	}
	part := sync.OnceValue(func() *Expr { return e.with(withDefinitions(query, e.query)) })
	whole := e.with(e.query)
	if whole == e {
		return e
	}
	// The other fields of part's object are not final. If part fails, the whole expression gives the error.
	whole.shortcut = func(input any, refs Refs) (any, bool) {
		record, err := part().Record(input, refs)
		picked := make(item.Object, len(fields))
		for _, name := range fields {
			if v, found := record[name]; found {
				picked[name] = v
			}
		}
		return picked, err == nil
	}
	return whole
}

// stepsFor drops the steps of a pipeline on which these fields of its result do not depend.
func stepsFor(fields []string, steps []*gojq.Query) []*gojq.Query {
	wanted := func(name string) bool { return slices.Contains(fields, name) }
	unwanted := func(name string) bool { return !wanted(name) }
	var kept []*gojq.Query
	for i, step := range slices.Backward(steps) {
		changed := fieldsChangedBy(step)
		switch {
		case changed != nil && !slices.ContainsFunc(changed, wanted):
		case changed != nil && step.Op == gojq.OpModify && !slices.ContainsFunc(changed, unwanted):
			// It reads only the fields that it changes.
			kept = slices.Insert(kept, 0, step)
		default:
			return slices.Concat(steps[:i+1], kept)
		}
	}
	return kept
}

// fieldsChangedBy gives nil unless a step leaves all other fields of an object as they are.
func fieldsChangedBy(step *gojq.Query) (names []string) {
	var paths [][]string
	switch {
	case len(step.FuncDefs) > 0:
	case isUpdate(step):
		paths = fieldPaths(step.Left)
	case step.Op == gojq.OpAdd && syntax.IsBare(step.Left, gojq.TermTypeIdentity):
		names, _ = syntax.Keys(step.Right)
	case syntax.IsBare(step, gojq.TermTypeFunc) && step.Term.Func.Name == "del" && len(step.Term.Func.Args) == 1:
		paths = fieldPaths(step.Term.Func.Args[0])
	}
	for _, path := range paths {
		names = append(names, path[0])
	}
	return names
}

// narrow keeps some entries of an object literal. It gives any other expression as it is.
func (e *Expr) narrow(keep func(name string, entry *gojq.ObjectKeyVal) bool) *Expr {
	names, ok := e.Fields()
	if !ok {
		return e
	}
	kept := new(gojq.Object)
	for i, entry := range e.query.Term.Object.KeyVals {
		if keep(names[i], entry) {
			kept.KeyVals = append(kept.KeyVals, entry)
		}
	}
	return e.with(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeObject, Object: kept}})
}

// with compiles another query in e's setting. It gives e if that fails.
func (e *Expr) with(query *gojq.Query) *Expr {
	other, err := e.scope.compile(query, e.variables)
	if err != nil {
		return e
	}
	other.keyForms = e.keyForms
	return other
}

// withoutDefinitions gives what follows the functions that a query defines first.
// It reports false if one of them may hide a built-in function, and so change what any syntax means.
func withoutDefinitions(query *gojq.Query) (*gojq.Query, bool) {
	body := *query
	body.FuncDefs = nil
	return &body, !slices.ContainsFunc(query.FuncDefs, func(def *gojq.FuncDef) bool {
		return def.Name[0] == '_' || slices.Contains(builtinNames(), def.Name)
	})
}

// withDefinitions puts the functions that whole defines first before a part of it.
func withDefinitions(part, whole *gojq.Query) *gojq.Query {
	q := syntax.Parenthesized(part)
	q.FuncDefs = whole.FuncDefs
	return q
}
