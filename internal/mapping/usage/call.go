package usage

import (
	"fmt"
	"strings"

	"github.com/itchyny/gojq"
)

func signature(name string, arity int) string {
	if strings.HasPrefix(name, "$") {
		return name
	}
	return fmt.Sprintf("%s/%d", name, arity)
}

// defineFunction adds a function whose body is followed anew at each call.
func (s scope) defineFunction(def *gojq.FuncDef) scope {
	name := signature(def.Name, len(def.Args))
	return s.define(name, func(in Value, args []binding) Value {
		// Recursion is not followed.
		body := s.define(name, unknown)
		for i, param := range def.Args {
			if strings.HasPrefix(param, "$") {
				body = body.define(param, constant(args[i](in, nil)))
			}
			body = body.define(signature(strings.TrimPrefix(param, "$"), 0), args[i])
		}
		return body.query(def.Body, in)
	})
}

func (s scope) call(f *gojq.Func, in Value) Value {
	args := make([]binding, len(f.Args))
	for i, arg := range f.Args {
		args[i] = func(in Value, _ []binding) Value { return s.query(arg, in) }
	}
	name := signature(f.Name, len(args))
	switch defined := s[name]; {
	case defined != nil:
		return defined(in, args)
	case s[f.Name] != nil:
		return s[f.Name](in, args)
	case strings.HasPrefix(name, "$"):
		return Value{}
	case name == "del/1":
		return s.assign(f.Args[0], Value{}, in)
	}
	return builtin(name, in, args)
}

// added stands for a Go function, which uses all of its input and arguments.
func added(in Value, args []binding) Value {
	for _, arg := range args {
		arg(in, nil).Use()
	}
	return in.Use()
}

// unknown stands for a function that may do anything with its input.
func unknown(in Value, args []binding) Value {
	for _, arg := range args {
		arg(Value{}, nil).Use()
	}
	return in.Use()
}

func builtin(name string, in Value, args []binding) Value {
	switch name {
	case "empty/0", "not/0", "now/0", "has/1":
		return unknown(Value{}, args)
	case "values/0", "objects/0", "strings/0", "scalars/0", "iterables/0":
		return in
	case "type/0":
		return Value{typeOf: &in}
	case "length/0":
		return in.measure()
	case "select/1":
		args[0](in, nil)
		return in
	case "isempty/1":
		args[0](in, nil)
		return Value{}
	case "any/2", "all/2":
		args[1](args[0](in, nil), nil)
		return Value{}
	case "first/1", "last/1":
		return args[0](in, nil)
	case "limit/2", "skip/2", "nth/2":
		args[0](in, nil).Use()
		return args[1](in, nil)
	case "ref/2", "ref/3", "stored/2", "stored/3", "add/1", "error/1", "pick/1", "IN/2", "range/1", "range/2", "range/3",
		"pow/2", "fmin/2", "fmax/2", "fmod/2", "decimal_add/2", "decimal_sub/2", "decimal_mul/2", "decimal_div/2", "decimal_cmp/2":
		// These use their arguments, and nothing else of their input.
		for _, arg := range args {
			arg(in, nil).Use()
		}
		return Value{}
	}
	return onArray(name, in, args)
}

// onArray knows the functions that take only an array.
func onArray(name string, in Value, args []binding) Value {
	switch name {
	case "arrays/0", "reverse/0":
		return in.asList()
	case "map/1":
		return args[0](in.each(), nil).Array()
	case "first/0", "last/0", "nth/1":
		unknown(Value{}, args)
		return in.each()
	case "any/1", "all/1":
		args[0](in.each(), nil)
		return Value{}
	case "sort_by/1", "unique_by/1":
		args[0](in.each(), nil).Use()
		return in
	case "group_by/1":
		args[0](in.each(), nil).Use()
		return in.Array()
	case "min_by/1", "max_by/1":
		args[0](in.each(), nil).Use()
		return in.each()
	case "flatten/0", "flatten/1":
		// `[.tag] | flatten` is the usual way to take one or many.
		elements := in.each()
		if len(elements.origins) == 1 && !elements.origins[0].single {
			elements = elements.each()
		}
		if elements.elements != nil {
			elements = elements.or(*elements.elements)
		}
		return elements.Array()
	case "join/1", "add/0", "sort/0", "unique/0", "min/0", "max/0", "any/0", "all/0", "from_entries/0", "decimal_sum/0":
		return unknown(in.each(), args)
	}
	return unknown(in, args)
}
