// Package mapping compiles and runs the jq expressions of a definition, on gojq.
//
// Start with Scope.Compile in compile.go, and Expr in expr.go. To gojq it adds:
//   - functions: jetferry's own (functions.go, ref.go) and those of an outside program (go_function.go);
//   - limits on time and memory (evaluation.go, guard.go, heap.go);
//   - a fast path for the common forms of expression (shortcut*.go).
package mapping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/regex"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

const (
	maxResults = 1_000_000
	// lowLimits is the limitDivisor of an evaluation that should fail early.
	lowLimits = 100
)

// An Expr is a compiled jq expression. It is safe for concurrent use.
type Expr struct {
	query *gojq.Query
	// scope has only the functions that the expression calls.
	scope     Scope
	variables []string
	targets   []string
	// keyForms change the keys that ref gives for some targets.
	keyForms map[string]func(key any) any
	// program is the query with jetferry's definitions and the calls of checks added.
	program *gojq.Query
	checks  checks

	// shortcut gives the one value, and listShortcut an array of all. Either is nil if it always needs jq.
	shortcut, listShortcut shortcut
	// machines holds the idle *machine values.
	machines sync.Pool
	// overruns is nil unless the last evaluation passed a limit.
	overruns atomic.Pointer[overruns]
	// byField caches the result of Only for each single field, for NullTexts.
	byField sync.Map
}

// overruns counts the consecutive evaluations that passed a limit.
type overruns struct {
	count int
	cause error
}

// String gives the expression without its comments and layout.
func (e *Expr) String() string { return e.query.String() }

// Query gives the syntax tree, which the caller must not change.
func (e *Expr) Query() *gojq.Query { return e.query }

// UsesRegex reports whether the expression calls a function that takes a regular expression.
func (e *Expr) UsesRegex() bool { return syntax.Calls(e.query, regexSignatures...) }

// RegexDialect changes whenever a regular expression may give another result than before.
const RegexDialect = "regular expressions of jq 1.7"

// Meaning gives a text that changes whenever the expression may give other results.
func (e *Expr) Meaning() string {
	text := e.String()
	if e.UsesRegex() {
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
	return needed(e.variables, func(names []string) (*machine, error) { return e.newMachine(e.scope.Functions, names) })
}

// One runs an expression that must give exactly one value.
func (e *Expr) One(input any, values ...any) (any, error) { return e.one(input, nil, values) }

func (e *Expr) one(input any, refs Refs, values []any) (any, error) {
	if e.shortcut != nil {
		if v, ok := e.shortcut(input, refs); ok {
			e.forgetOverruns()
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

// Record is Object for an expression that may call `ref`. A `ref` that finds nothing gives an *item.Failure.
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
	if e.listShortcut != nil {
		if list, ok := e.listShortcut(input, nil); ok {
			e.forgetOverruns()
			return list.([]any), nil
		}
	}
	results, err := e.run(input, nil, values, maxResults+1)
	if len(results) > maxResults {
		return nil, errors.New("jq gave more than the limit of 1,000,000 values")
	}
	return results, err
}

// run gives up to most results, and applies the limits.
func (e *Expr) run(input any, refs Refs, values []any, most int) ([]any, error) {
	start := evaluation{input: input, refs: refs, keyForms: e.keyForms, limitDivisor: 1}
	previous := e.overruns.Load()
	// An expression that runs away on every item must not cost the full limits each time.
	lowered := previous != nil && previous.count >= 2
	if lowered {
		start.limitDivisor = lowLimits
	}
	results, err := e.evaluate(start, values, most)
	if errors.Is(err, errTooSlow) || errors.Is(err, regex.ErrTooSlow) {
		// Try once more, in case the process was only suspended.
		results, err = e.evaluate(start, values, most)
	}
	overran := err != nil && slices.Contains(limitErrors, err)
	switch {
	case overran && lowered:
		// Report the limit that was passed at its full size. Which lowered one comes first is chance.
		err = previous.cause
	case overran && previous != nil:
		e.overruns.Store(&overruns{previous.count + 1, err})
	case overran:
		e.overruns.Store(&overruns{1, err})
	default:
		e.forgetOverruns()
	}
	return results, err
}

func (e *Expr) forgetOverruns() {
	if e.overruns.Load() != nil {
		e.overruns.Store(nil)
	}
}

func (e *Expr) evaluate(start evaluation, values []any, most int) (results []any, _ error) {
	m := e.machines.Get().(*machine)
	run := &m.run
	*run = start
	run.Context, run.untilCheck = context.Background(), checkEvery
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

// Path gives the field names of an expression such as `.data.items`, and none for `.`.
func (e *Expr) Path() ([]string, bool) { return syntax.Path(e.query) }

// Fields gives the keys of an expression that is an object literal with constant keys.
func (e *Expr) Fields() (names []string, ok bool) { return syntax.Keys(e.query) }

var bareName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// PathText writes a path in jq's syntax.
func PathText(path []string) (text string) {
	for _, name := range path {
		if !bareName.MatchString(name) {
			name = strconv.Quote(name)
		}
		text += "." + name
	}
	return text
}
