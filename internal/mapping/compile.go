package mapping

import (
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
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
	return s.compile(query, variables)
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
	e := &Expr{query: query, scope: s, variables: variables, targets: targets, usesRegex: usesRegex(query), shortcut: shortcutOf(query)}
	program, checks := guarded(query)
	program, err = withOverrides(program, e.usesRegex)
	if err != nil {
		return nil, err
	}
	first, err := e.newMachine(program, checks)
	if err != nil {
		return nil, err
	}
	e.machines.Put(first)
	e.machines.New = func() any {
		m, _ := e.newMachine(program, checks) // It has compiled before.
		return m
	}
	return e, nil
}

// A machine runs one evaluation at a time. gojq passes no context to functions,
// so each machine has its own code, whose functions point at its evaluation.
type machine struct {
	code *gojq.Code
	run  evaluation
}

func (e *Expr) newMachine(program *gojq.Query, checks checks) (*machine, error) {
	m := new(machine)
	names := []string{"$vars"}
	for _, name := range e.variables {
		names = append(names, "$"+name)
	}
	// With no loader or input among the options, jq reaches neither the environment nor files.
	options := slices.Concat(functions(&m.run), regexFunctions(&m.run), checks.functions(&m.run))
	for _, f := range e.scope.Functions {
		options = append(options, f.bind(&m.run))
	}
	var err error
	m.code, err = gojq.Compile(program, append(options, gojq.WithVariables(names))...)
	return m, err
}
