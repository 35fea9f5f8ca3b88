package mapping

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// Path gives the field names of an expression such as `.data.items`, and none for `.`.
func (e *Expr) Path() ([]string, bool) { return syntax.Path(e.query) }

// Fields gives the keys of an expression that is an object literal with constant keys.
func (e *Expr) Fields() (names []string, ok bool) { return syntax.Keys(e.query) }

// Only gives an expression that computes at least these fields of e's object. It leaves out the others
// if e is an object literal.
func (e *Expr) Only(fields []string) *Expr {
	return e.narrow(func(name string, _ *gojq.ObjectKeyVal) bool { return slices.Contains(fields, name) })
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
	narrow, err := e.scope.compile(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeObject, Object: kept}}, e.variables)
	if err != nil {
		return e
	}
	return narrow
}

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
