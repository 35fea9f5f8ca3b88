package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// Refs answers `ref`. Given a target and the identity of one of its items, it gives the key of that item's record.
type Refs func(target string, id item.Identity) (key any, found bool)

const refDefinitions = `
	def ref($target; $id): _ref($target; $id);
	def ref($target; $id; $default): _ref($target; $id; $default);
	def stored($target; $id): _ref("` + storedPrefix + `" + $target; $id);
	def stored($target; $id; $default): _ref("` + storedPrefix + `" + $target; $id; $default);`

// storedPrefix begins the target of a call of `stored`, which is `ref` with another answer. No name has a space.
const storedPrefix = "stored "

// ParseTarget gives the name in a target, and whether `stored` asks for it.
func ParseTarget(target string) (name string, stored bool) {
	return strings.CutPrefix(target, storedPrefix)
}

func (e *evaluation) ref(_ any, args []any) any {
	target, _ := args[0].(string)
	if missing(args[1]) {
		return nil
	}
	name, _ := ParseTarget(target)
	id, err := item.NewIdentity(args[1])
	if err != nil {
		return fmt.Errorf("ref(%q): %w", name, err)
	}
	if e.refs != nil {
		if key, found := e.refs(target, id); found {
			if form := e.keyForms[target]; form != nil {
				return form(key)
			}
			return key
		}
	}
	if len(args) > 2 {
		return args[2]
	}
	return item.Fail(item.Reference, "item %s of %s, to which it refers, is not migrated", item.Shorten(string(id), 100), name)
}

// Targets lists the first arguments of the expression's calls of `ref` and `stored`. See ParseTarget.
func (e *Expr) Targets() []string { return e.targets }

// SetKeyForm makes `ref` pass each key of a target through form. Call it before the expression is used.
func (e *Expr) SetKeyForm(target string, form func(key any) any) {
	if e.keyForms == nil {
		e.keyForms = map[string]func(any) any{}
	}
	e.keyForms[target] = form
}

// Referring gives an expression that makes all the calls of `ref` that e does, and little else.
func (e *Expr) Referring() *Expr {
	return e.narrow(func(_ string, entry *gojq.ObjectKeyVal) bool {
		targets, _ := targetsOf(entry)
		return len(targets) > 0
	})
}

// targetsOf lists the targets in any part of a syntax tree.
func targetsOf(node any) (targets []string, _ error) {
	hidesStored := slices.ContainsFunc(syntax.All[*gojq.FuncDef](node), func(def *gojq.FuncDef) bool { return def.Name == "stored" })
	for _, f := range syntax.All[*gojq.Func](node) {
		if f.Name == "_ref" {
			return nil, fmt.Errorf("%s is not defined", f.Name)
		}
		isStored := f.Name == "stored" && !hidesStored
		if f.Name != "ref" && !isStored || len(f.Args) < 2 {
			continue
		}
		target, constant := syntax.ConstantText(f.Args[0])
		if !constant {
			return nil, fmt.Errorf(`the first argument of %s must be a name in quotes, as in %[1]s("authors"; .author_id)`, f.Name)
		}
		if isStored {
			target = storedPrefix + target
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}
