package mapping

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
)

// Refs answers `ref`: it gives the destination key of an item of a target, if there is one.
type Refs func(target string, id item.Identity) (key any, found bool)

// refsVariable carries Refs through jq, whose functions take nothing else from their caller.
const refsVariable = "$__refs"

const refDefinitions = `
	def ref($target; $id): _ref($__refs; $target; $id);
	def ref($target; $id; $default): _ref($__refs; $target; $id; $default);`

func ref(_ any, args []any) any {
	refs, _ := args[0].(Refs)
	target, _ := args[1].(string)
	// An empty cell is how a file says null.
	if args[2] == nil || args[2] == "" {
		return nil
	}
	id, err := item.NewIdentity(args[2])
	if err != nil {
		return fmt.Errorf("ref(%q): %w", target, err)
	}
	if refs != nil {
		if key, found := refs(target, id); found {
			return key
		}
	}
	if len(args) > 3 {
		return args[3]
	}
	return item.Fail(item.Reference, "item %s of %s, to which it refers, is not migrated", item.Shorten(string(id), 100), target)
}

// Targets lists what the expression's calls of `ref` name.
func (e *Expr) Targets() []string { return e.targets }

// Referring gives an expression that makes all the calls of `ref` that e does, and little else.
func (e *Expr) Referring() *Expr {
	return e.narrow(func(entry *gojq.ObjectKeyVal) bool {
		targets, _ := targetsOf(reflect.ValueOf(entry), nil)
		return len(targets) > 0
	})
}

// targetsOf adds the targets in any part of a syntax tree to those given.
func targetsOf(v reflect.Value, targets []string) (_ []string, err error) {
	switch v.Kind() {
	case reflect.Pointer:
		switch f, _ := v.Interface().(*gojq.Func); {
		case f == nil:
		case f.Name == refsVariable || f.Name == "_ref":
			return nil, fmt.Errorf("%s is not defined", f.Name)
		case f.Name == "ref" && len(f.Args) >= 2:
			target, constant := constantText(f.Args[0])
			if !constant {
				return nil, errors.New(`the first argument of ref must be a name in quotes, as in ref("authors"; .author_id)`)
			}
			if !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
		return targetsOf(v.Elem(), targets)
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			targets, err = targetsOf(v.Field(i), targets)
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && err == nil; i++ {
			targets, err = targetsOf(v.Index(i), targets)
		}
	default:
	}
	return targets, err
}
