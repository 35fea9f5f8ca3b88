package usage

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// defineFunction adds a function whose body is followed anew at each call. Nothing in it is required.
// Its input may well be the item, even where that can no longer be seen, so it gets the presence at the definition.
func (s scope) defineFunction(def *gojq.FuncDef, here presence) scope {
	signature := syntax.Signature(def.Name, len(def.Args))
	return s.define(signature, func(in Value, args []binding) Value {
		// Recursion is not followed.
		body := s.atMost(mentioned).define(signature, unknown)
		for i, param := range def.Args {
			if syntax.IsVariable(param) {
				body = body.define(param, constant(args[i](in, nil).withoutPresence()))
			}
			body = body.define(syntax.Signature(strings.TrimPrefix(param, "$"), 0), args[i])
		}
		return body.query(def.Body, in.withPresence(here.doubted()))
	})
}

func (s scope) call(f *gojq.Func, in Value) Value {
	signature := syntax.Signature(f.Name, len(f.Args))
	defined := s.names[signature]
	switch {
	case syntax.IsVariable(f.Name):
		return s.variable(defined)
	case defined != nil:
		s.probes++
		args := bindings(f.Args, func(arg *gojq.Query, v Value) Value {
			return s.atMost(mentioned).query(arg, v.withPresence(in.doubted()))
		})
		return defined(in, args).withPresence(in.doubted())
	case slices.ContainsFunc(s.goFunctions, func(added mapping.Function) bool { return added.Name == f.Name }):
		s.useArguments(f.Args, in)
		return s.use(in)
	}
	return s.builtin(signature, f.Args, in)
}

func (s scope) variable(defined binding) Value {
	if defined == nil {
		// $vars may say which columns this file has.
		s.probes++
		return Value{}
	}
	v := defined(Value{}, nil)
	if v.unsure {
		s.probes++
	}
	return v
}

// bindings lets a function follow each of its arguments, with an input of its choice.
func bindings(args []*gojq.Query, follow func(arg *gojq.Query, in Value) Value) []binding {
	list := make([]binding, len(args))
	for i, arg := range args {
		list[i] = func(in Value, _ []binding) Value { return follow(arg, in) }
	}
	return list
}

func (s scope) useArguments(args []*gojq.Query, in Value) {
	for _, arg := range args {
		s.use(s.query(arg, in))
	}
}

// builtin knows the functions that pass the item on, or give it to their arguments.
func (s scope) builtin(signature string, args []*gojq.Query, in Value) Value {
	// These may stop before they have evaluated all of an argument.
	lazy := s.atMost(mentioned)
	switch signature {
	case "select/1":
		return s.filter(args[0], in)
	case "del/1":
		return s.atMost(mentioned).store(args[0], Value{}, in)
	case "map_values/1":
		s.query(args[0], Value{}).Use()
		in.Use()
		return Value{presence: in.presence}
	case "has/1":
		if name, ok := syntax.ConstantText(args[0]); ok {
			s.atMost(optional).noteRead(in, name)
		}
	case "first/1":
		return lazy.query(args[0], in)
	case "limit/2", "nth/2":
		lazy.query(args[0], in).Use()
		return lazy.query(args[1], in)
	case "isempty/1":
		s.inspect(lazy.query(args[0], in))
		return Value{}
	case "any/2", "all/2":
		s.inspect(in)
		s.query(args[1], s.query(args[0], in.withPresence(in.doubted())).withoutPresence())
		return Value{}
	case "last/1":
		return s.inspect(s.query(args[0], in))
	case "skip/2":
		s.use(s.query(args[0], in))
		return s.inspect(s.query(args[1], in))
	case "ref/2", "ref/3", "stored/2", "stored/3", "add/1", "error/1", "pick/1", "IN/2", "range/1", "range/2", "range/3",
		"pow/2", "fmin/2", "fmax/2", "fmod/2", "decimal_add/2", "decimal_sub/2", "decimal_mul/2", "decimal_div/2", "decimal_cmp/2":
		// These use their arguments, and nothing else of their input.
		s.useArguments(args, in)
		return Value{}
	}
	return onValue(signature, s.inspect(in), bindings(args, func(arg *gojq.Query, v Value) Value { return s.inspect(s.query(arg, v)) }))
}

// onValue knows the functions that use only a part of their input.
func onValue(signature string, in Value, args []binding) Value {
	switch signature {
	case "empty/0", "not/0", "now/0", "has/1":
		return unknown(Value{}, args)
	case "values/0", "objects/0", "strings/0", "scalars/0", "iterables/0":
		return in
	case "type/0":
		return Value{typeOf: &in}
	case "length/0":
		in.useLength()
		return Value{}
	// The rest take only an array.
	case "arrays/0", "reverse/0":
		in.useAsList()
		return in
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

// unknown stands for a function that may do anything with its input.
func unknown(in Value, args []binding) Value {
	for _, arg := range args {
		arg(Value{}, nil).Use()
	}
	in.Use()
	return Value{}
}
