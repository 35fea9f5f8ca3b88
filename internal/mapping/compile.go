package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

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
	s.Functions = slices.SortedFunc(slices.Values(s.Functions), func(a, b Function) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(s.Functions); i++ {
		if s.Functions[i].Name == s.Functions[i-1].Name {
			return nil, fmt.Errorf("jq function %q is registered twice", s.Functions[i].Name)
		}
	}
	return s.compile(query, variables)
}

func (s Scope) compile(query *gojq.Query, variables []string) (*Expr, error) {
	targets, err := targetsOf(query)
	if err != nil {
		return nil, err
	}
	e := &Expr{query: query, scope: s, variables: variables, targets: targets}
	definitions := refDefinitions + overrides
	if e.UsesRegex() {
		definitions = regexDefinitions + definitions
	}
	prelude, _ := gojq.Parse(definitions) // A constant query parses.
	e.program, e.checks = guarded(query)
	e.program.FuncDefs = slices.Concat(prelude.FuncDefs, e.program.FuncDefs)
	named := slices.DeleteFunc(slices.Clone(s.Functions), func(f Function) bool {
		return !syntax.Calls(query, syntax.Signature(f.Name, f.arguments()))
	})
	e.scope.Functions = needed(named, func(added []Function) (*machine, error) { return e.newMachine(added, variables) })
	first, err := e.newMachine(e.scope.Functions, variables)
	if err != nil {
		return nil, err
	}
	e.shortcut, e.listShortcut = shortcutsOf(e)
	e.machines.Put(first)
	e.machines.New = func() any {
		m, _ := e.newMachine(e.scope.Functions, variables) // It has compiled before.
		return m
	}
	return e, nil
}

// needed lists the functions or variables without which an expression does not compile.
// That leaves it to gojq to tell which of them the expression hides with its own.
func needed[T any](all []T, compileWith func([]T) (*machine, error)) (list []T) {
	for i := range all {
		if _, err := compileWith(slices.Concat(all[:i], all[i+1:])); err != nil {
			list = append(list, all[i])
		}
	}
	return list
}

// A machine runs one evaluation at a time. gojq passes no context to functions,
// so each machine has its own code, whose functions point at its evaluation.
type machine struct {
	code *gojq.Code
	run  evaluation
}

func (e *Expr) newMachine(added []Function, variables []string) (*machine, error) {
	m := new(machine)
	names := []string{"$vars"}
	for _, name := range variables {
		names = append(names, "$"+name)
	}
	// With no loader or input among the options, jq reaches neither the environment nor files.
	options := slices.Concat(functions(&m.run), regexFunctions(&m.run), e.checks.functions(&m.run))
	for _, f := range added {
		options = append(options, f.bind(&m.run))
	}
	var err error
	m.code, err = gojq.Compile(e.program, append(options, gojq.WithVariables(names))...)
	return m, err
}
