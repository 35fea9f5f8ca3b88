package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"
)

// Signature gives name/arguments for a function, and $name for a variable.
func Signature(name string, arguments int) string {
	if IsVariable(name) {
		return name
	}
	return name + "/" + strconv.Itoa(arguments)
}

// FreeNames gives the signatures of the functions and variables that a syntax tree uses and does not define.
func FreeNames(node any) map[string]bool {
	free := nameSet{}
	free.add(node, nil)
	return free
}

type nameSet map[string]bool

// add collects the names in a node, except those that are defined around it.
func (free nameSet) add(node any, defined []string) {
	use := func(name string) {
		if !slices.Contains(defined, name) {
			free[name] = true
		}
	}
	descend(node, func(node any) bool {
		switch node := node.(type) {
		case *gojq.Func:
			use(Signature(node.Name, len(node.Args)))
		case *gojq.ObjectKeyVal:
			if IsVariable(node.Key) {
				use(node.Key)
			}
		case *gojq.Query:
			inner := defined
			for _, def := range node.FuncDefs {
				inner = append(slices.Clip(inner), Signature(def.Name, len(def.Args)))
				free.add(def.Body, slices.Concat(inner, Parameters(def)))
			}
			free.add(node.Term, inner)
			free.add(node.Left, inner)
			free.add(node.Right, free.bind(node.Patterns, inner))
			return false
		case *gojq.Reduce:
			free.add([]*gojq.Query{node.Query, node.Start}, defined)
			free.add(node.Update, free.bind(node.Patterns, defined))
			return false
		case *gojq.Foreach:
			free.add([]*gojq.Query{node.Query, node.Start}, defined)
			free.add([]*gojq.Query{node.Update, node.Extract}, free.bind(node.Patterns, defined))
			return false
		}
		return true
	})
}

// bind collects the names in the computed keys of patterns, and adds the patterns' variables to those defined.
func (free nameSet) bind(patterns []*gojq.Pattern, defined []string) []string {
	descend(patterns, func(node any) bool {
		switch node := node.(type) {
		case *gojq.Pattern:
			defined = append(slices.Clip(defined), node.Name)
		case *gojq.PatternObject:
			defined = append(slices.Clip(defined), node.Key)
		default:
			free.add(node, defined)
			return false
		}
		return true
	})
	return defined
}

// Parameters lists what a function's parameters define. `def f($a)` defines both $a and a.
func Parameters(def *gojq.FuncDef) (names []string) {
	for _, param := range def.Args {
		names = append(names, Signature(param, 0), Signature(strings.TrimPrefix(param, "$"), 0))
	}
	return names
}

// IsVariable reports whether a name starts with $.
func IsVariable(name string) bool { return strings.HasPrefix(name, "$") }
