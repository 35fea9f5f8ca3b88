// Package mapping compiles and runs the jq expressions of a definition.
package mapping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/regex"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

const maxResults = 1_000_000

// An Expr is a compiled jq expression. It is safe for concurrent use.
type Expr struct {
	query    *gojq.Query
	machines sync.Pool
	shortcut shortcut
	// scope has only the functions that the expression calls.
	scope     Scope
	variables []string
	targets   []string
	regex     bool
	overruns  atomic.Pointer[overruns]
	// narrowed holds the expression of each field, once NullTexts has needed it.
	narrowed sync.Map
}

// overruns counts the evaluations in a row that passed a limit.
type overruns struct {
	count int
	cause error
}

// A Scope is what a definition's expressions can use besides jq and jetferry's own functions.
type Scope struct {
	// Vars is the value of $vars.
	Vars      item.Object
	Functions []Function
}

// Compile prepares an expression. Values for its variables, which are named without the $,
// are passed to One and All in the same order.
func (s Scope) Compile(text string, variables ...string) (*Expr, error) {
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	return s.compile(query, variables)
}

// Compile is Scope.Compile with no added functions.
func Compile(text string, vars item.Object, variables ...string) (*Expr, error) {
	return Scope{Vars: vars}.Compile(text, variables...)
}

func (s Scope) compile(query *gojq.Query, variables []string) (*Expr, error) {
	targets, err := targetsOf(query)
	if err != nil {
		return nil, err
	}
	s.Functions, err = calledFunctions(query, s.Functions)
	if err != nil {
		return nil, err
	}
	e := &Expr{query: query, shortcut: shortcutOf(query), scope: s, variables: variables, targets: targets, regex: usesRegex(query)}
	checked, checks := guarded(query)
	whole, err := withOverrides(checked, e.regex)
	if err != nil {
		return nil, err
	}
	names := []string{"$vars"}
	for _, name := range variables {
		names = append(names, "$"+name)
	}
	build := func() (_ *machine, err error) {
		m := &machine{}
		// With no loader or input given, jq reaches neither the environment nor files.
		options := slices.Concat(functions(&m.run), regexFunctions(&m.run), checks.functions(&m.run))
		for _, f := range s.Functions {
			options = append(options, f.bind(&m.run))
		}
		m.code, err = gojq.Compile(whole, append(options, gojq.WithVariables(names))...)
		return m, err
	}
	first, err := build()
	if err != nil {
		return nil, err
	}
	e.machines.Put(first)
	e.machines.New = func() any {
		m, _ := build() // It has compiled before.
		return m
	}
	return e, nil
}

// A machine runs one evaluation at a time. gojq passes functions nothing from their caller, so its code is bound to its evaluation.
type machine struct {
	code *gojq.Code
	run  evaluation
}

// String gives the expression without its comments and layout.
func (e *Expr) String() string { return e.query.String() }

// Query gives the syntax tree, which the caller must not change.
func (e *Expr) Query() *gojq.Query { return e.query }

// UsesRegex reports whether the expression calls a function that takes a regular expression.
func (e *Expr) UsesRegex() bool { return e.regex }

// RegexDialect changes whenever a regular expression may give another result than before.
const RegexDialect = "regular expressions of jq 1.7"

// Meaning is a text that changes whenever the expression's results may.
func (e *Expr) Meaning() string {
	text := e.String()
	if e.regex {
		text += " # " + RegexDialect
	}
	for _, f := range e.Functions() {
		text += fmt.Sprintf(" # %s %q", f.Name, f.Version)
	}
	return text
}

// Functions lists the functions of its Scope that the expression calls, by name.
func (e *Expr) Functions() []Function { return e.scope.Functions }

// VariablesRead lists those of the variables given to Compile that the expression reads.
func (e *Expr) VariablesRead() []string {
	free := syntax.FreeNames(e.query)
	return slices.DeleteFunc(slices.Clone(e.variables), func(name string) bool { return !free["$"+name] })
}

// One runs an expression that must give exactly one value.
func (e *Expr) One(input any, values ...any) (any, error) { return e.one(input, nil, values) }

func (e *Expr) one(input any, refs Refs, values []any) (any, error) {
	if e.shortcut != nil {
		if v, ok := e.shortcut(input); ok {
			return v, nil
		}
	}
	results, err := e.run(input, refs, values, 2)
	switch {
	case err != nil:
		return nil, err
	case len(results) == 0:
		return nil, errors.New("jq gave no value")
	case len(results) > 1:
		return nil, errors.New("jq gave several values where one is needed")
	}
	return results[0], nil
}

// Object runs an expression that must give exactly one object.
func (e *Expr) Object(input any) (item.Object, error) { return e.Record(input, nil) }

// Record is Object for an expression that may call `ref`. One that finds nothing gives an *item.Failure.
func (e *Expr) Record(input any, refs Refs) (item.Object, error) {
	v, err := e.one(input, refs, nil)
	if err != nil {
		return nil, err
	}
	obj, ok := v.(item.Object)
	if !ok {
		return nil, fmt.Errorf("jq gave %s, not an object", item.Preview(v))
	}
	return obj, nil
}

// All runs an expression that may give any number of values.
func (e *Expr) All(input any, values ...any) ([]any, error) {
	results, err := e.run(input, nil, values, maxResults+1)
	if len(results) > maxResults {
		return nil, errors.New("jq gave more than the limit of 1,000,000 values")
	}
	return results, err
}

func (e *Expr) run(input any, refs Refs, values []any, most int) ([]any, error) {
	run, streak := evaluation{input: input, refs: refs, divisor: 1}, e.overruns.Load()
	if streak != nil && streak.count >= 2 {
		// An expression that runs away on every item must not cost the full limits each time.
		run.divisor = 100
	}
	results, err := e.evaluate(run, values, most)
	if errors.Is(err, errTooSlow) || errors.Is(err, regex.ErrTooSlow) {
		// The first overrun may only mean that the process was suspended.
		results, err = e.evaluate(run, values, most)
	}
	overran := err != nil && slices.Contains(limitErrors, err)
	switch {
	case !overran && streak != nil:
		e.overruns.Store(nil)
	case !overran:
	case run.divisor > 1:
		// Which of the shortened limits came first says little.
		err = streak.cause
	case streak == nil:
		e.overruns.Store(&overruns{1, err})
	default:
		e.overruns.Store(&overruns{streak.count + 1, err})
	}
	return results, err
}

func (e *Expr) evaluate(start evaluation, values []any, most int) (results []any, _ error) {
	m := e.machines.Get().(*machine)
	run := &m.run
	*run = start
	run.Context, run.untilCheck = context.Background(), usualStride
	defer func() {
		run.heap.end(run.err != nil)
		*run = evaluation{}
		e.machines.Put(m)
	}()
	iter := m.code.RunWithContext(run, run.input, append([]any{e.scope.Vars}, values...)...)
	for len(results) < most {
		v, ok := iter.Next()
		if !ok {
			break
		}
		if err, failed := v.(error); failed {
			return nil, cmp.Or(run.err, err)
		}
		if err := run.checkWhole(v); err != nil {
			return nil, err
		}
		results = append(results, v)
	}
	return results, run.err
}
