// Package mapping compiles and runs the jq expressions of a definition.
package mapping

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
)

const (
	timeLimit  = 5 * time.Second
	maxResults = 1_000_000
)

var errTooSlow = fmt.Errorf("jq ran longer than the limit of %s", timeLimit)

// An Expr is a compiled jq expression. It is safe for concurrent use.
type Expr struct {
	query    *gojq.Query
	code     *gojq.Code
	shortcut shortcut
	vars     item.Object
	names    []string
	targets  []string
	// overruns counts time-outs in a row.
	overruns atomic.Int32
}

// Compile prepares an expression that reads vars as $vars. Values for any further
// variables, named without the $, are passed to One and All in the same order.
func Compile(text string, vars item.Object, names ...string) (*Expr, error) {
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	return compile(query, vars, names)
}

func compile(query *gojq.Query, vars item.Object, names []string) (*Expr, error) {
	variables := []string{"$vars", refsVariable}
	for _, name := range names {
		variables = append(variables, "$"+name)
	}
	targets, err := targetsOf(reflect.ValueOf(query), nil)
	if err != nil {
		return nil, err
	}
	whole, err := withOverrides(query)
	if err != nil {
		return nil, err
	}
	// With no loader or input given, jq reaches neither the environment nor files.
	code, err := gojq.Compile(whole, append(functions(), gojq.WithVariables(variables))...)
	if err != nil {
		return nil, err
	}
	return &Expr{query: query, code: code, shortcut: shortcutOf(query), vars: vars, names: names, targets: targets}, nil
}

// String gives the expression without its comments and layout.
func (e *Expr) String() string { return e.query.String() }

// One runs an expression that must give exactly one value.
func (e *Expr) One(input any, values ...any) (any, error) { return e.one(input, nil, values) }

func (e *Expr) one(input any, refs Refs, values []any) (any, error) {
	if e.shortcut != nil {
		if v, ok := e.shortcut(input); ok {
			return v, nil
		}
	}
	results, err := e.run(input, append([]any{e.vars, refs}, values...), 2)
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
	results, err := e.run(input, append([]any{e.vars, nil}, values...), maxResults+1)
	if len(results) > maxResults {
		return nil, errors.New("jq gave more than the limit of 1,000,000 values")
	}
	return results, err
}

func (e *Expr) run(input any, values []any, most int) ([]any, error) {
	limit := timeLimit
	if e.overruns.Load() >= 2 {
		// An expression that loops on every item must not cost the full limit each time.
		limit /= 100
	}
	results, err := e.runFor(limit, input, values, most)
	if errors.Is(err, context.DeadlineExceeded) {
		// The first overrun may only mean that the process was suspended.
		results, err = e.runFor(limit, input, values, most)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		e.overruns.Add(1)
		return nil, errTooSlow
	}
	e.overruns.Store(0)
	return results, err
}

func (e *Expr) runFor(limit time.Duration, input any, values []any, most int) ([]any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	iter := e.code.RunWithContext(ctx, input, values...)
	var results []any
	for len(results) < most {
		v, ok := iter.Next()
		if !ok {
			break
		}
		if err, failed := v.(error); failed {
			return nil, err
		}
		results = append(results, v)
	}
	return results, nil
}
