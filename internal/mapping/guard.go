package mapping

import (
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// walksWhole lists the functions that go through all of their input, however deep, or copy it.
var walksWhole = []string{
	"tojson/0", "format/1", "add/0", "flatten/0", "flatten/1", "join/1", "error/0", "halt_error/0", "halt_error/1", "del/1", "delpaths/1",
	"sort/0", "sort_by/1", "group_by/1", "unique/0", "unique_by/1", "min/0", "max/0", "min_by/1", "max_by/1",
	"contains/1", "inside/1", "index/1", "rindex/1", "indices/1", "bsearch/1",
}

// updates gives the operator that each update applies.
var updates = map[gojq.Operator]gojq.Operator{gojq.OpUpdateAdd: gojq.OpAdd, gojq.OpUpdateMul: gojq.OpMul, gojq.OpUpdateDiv: gojq.OpDiv}

// A check stops the evaluation, or lets its input pass.
type check func(e *evaluation, input any, args []any) error

// checks holds the functions that a guard has added. Their names have a space, so that no user can call them.
type checks map[string]check

func (c checks) functions(e *evaluation) (options []gojq.CompilerOption) {
	for name, check := range c {
		options = append(options, gojq.WithFunction(name, 0, 2, func(input any, args []any) any {
			if err := check(e, input, args); err != nil {
				return err
			}
			return input
		}))
	}
	return options
}

// A guard rewrites an expression, adding a check before or after each instruction that can take gigabytes,
// since gojq cannot be stopped inside an instruction. The heapWatch bounds all other instructions.
type guard struct {
	checks checks
	// defined lists the expression's own functions, which may hide built-in ones.
	defined   []string
	variables int
}

func (g *guard) isDefined(f *gojq.Func) bool {
	return slices.Contains(g.defined, syntax.Signature(f.Name, len(f.Args)))
}

// check registers a check, and builds its call.
func (g *guard) check(c check, args ...*gojq.Query) *gojq.Query {
	name := "_check " + strconv.Itoa(len(g.checks))
	g.checks[name] = c
	return syntax.Call(name, args...)
}

func (g *guard) checkWhole() *gojq.Query {
	return g.check(func(e *evaluation, v any, _ []any) error { return e.checkWhole(v) })
}

// checkText goes before a value is turned into text. It also records a null for NullTexts, under source.
func (g *guard) checkText(source string) *gojq.Query {
	return g.check(func(e *evaluation, v any, _ []any) error {
		if v == nil && e.nulls != nil {
			*e.nulls = append(*e.nulls, source)
		}
		return e.checkWhole(v)
	})
}

// guarded gives a copy of a query with the checks in it, and the functions that they call.
func guarded(query *gojq.Query) (*gojq.Query, checks) {
	g := &guard{checks: checks{}}
	for _, def := range syntax.All[*gojq.FuncDef](query) {
		g.defined = append(g.defined, syntax.Signature(def.Name, len(def.Args)))
		for _, param := range def.Args {
			// `def f($a)` defines the function a too.
			g.defined = append(g.defined, syntax.Signature(strings.TrimPrefix(param, "$"), 0))
		}
	}
	return syntax.Rewrite(query, func(node, original any) {
		switch node := node.(type) {
		case *gojq.Query:
			if node.Term == nil && node.Left != nil {
				operation := *node
				operation.FuncDefs = nil
				definitions := node.FuncDefs
				*node = *g.operation(&operation)
				node.FuncDefs = definitions
			}
		case *gojq.Term:
			g.term(node)
		case *gojq.String:
			g.interpolation(node, original.(*gojq.String))
		}
	}), g.checks
}

func (g *guard) operation(q *gojq.Query) *gojq.Query {
	const number = gojq.TermTypeNumber
	switch q.Op {
	case gojq.OpAdd:
		if !syntax.IsBare(q.Left, number) && !syntax.IsBare(q.Right, number) {
			return syntax.Pipe(q, g.check(func(e *evaluation, v any, _ []any) error { return e.checkSize(shallowSize(v)) }))
		}
	case gojq.OpMul, gojq.OpDiv:
		if q.Op == gojq.OpMul || !syntax.IsBare(q.Right, number) {
			return g.withCost(costs[q.Op.String()], []*gojq.Query{q.Right}, func(check *gojq.Query, args []*gojq.Query) *gojq.Query {
				return &gojq.Query{Left: syntax.Pipe(q.Left, check), Op: q.Op, Right: args[0]}
			})
		}
	case gojq.OpSub, gojq.OpEq, gojq.OpNe, gojq.OpLt, gojq.OpLe, gojq.OpGt, gojq.OpGe:
		// A comparison ends with the smaller side, so it is enough to check one.
		if !syntax.IsScalar(q.Left) && !syntax.IsScalar(q.Right) {
			q.Left = syntax.Pipe(q.Left, g.checkWhole())
		}
	case gojq.OpUpdateAdd, gojq.OpUpdateMul, gojq.OpUpdateDiv:
		if syntax.IsScalar(q.Right) {
			return g.update(q.Left, updates[q.Op], q.Right)
		}
		name := g.variable()
		return syntax.Bind(q.Right, name, g.update(q.Left, updates[q.Op], syntax.Call(name)))
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateSub, gojq.OpUpdateMod, gojq.OpUpdateAlt:
		q.Left = g.checkPaths(q.Left)
	default:
	}
	return q
}

// update gives `paths |= . op operand`, so that the operation can be checked like any other.
func (g *guard) update(paths *gojq.Query, op gojq.Operator, operand *gojq.Query) *gojq.Query {
	identity := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}}
	return &gojq.Query{Left: g.checkPaths(paths), Op: gojq.OpModify, Right: g.operation(&gojq.Query{Left: identity, Op: op, Right: operand})}
}

// variable gives a new variable, with a name that no user can write.
func (g *guard) variable() string {
	g.variables++
	return "$%guard" + strconv.Itoa(g.variables)
}

// withCost builds an operation that first reserves its cost. It gives build the check, and arguments
// that are evaluated only once, in gojq's own order.
func (g *guard) withCost(cost cost, args []*gojq.Query, build func(check *gojq.Query, args []*gojq.Query) *gojq.Query) *gojq.Query {
	if !slices.ContainsFunc(args, func(arg *gojq.Query) bool { return !syntax.IsScalar(arg) }) {
		// A check with no arguments is a single instruction.
		constants := make([]any, len(args))
		for i, arg := range args {
			constants[i], _ = arg.Run(nil).Next()
		}
		return build(g.check(func(e *evaluation, v any, _ []any) error { return e.reserve(cost(v, constants)) }), args)
	}
	variables := make([]*gojq.Query, len(args))
	for i := range args {
		variables[i] = syntax.Call(g.variable())
	}
	q := build(g.check(func(e *evaluation, v any, args []any) error { return e.reserve(cost(v, args)) }, variables...), variables)
	for i, arg := range args {
		q = syntax.Bind(arg, variables[i].Term.Func.Name, q)
	}
	return q
}

// checkPaths checks the paths that are about to be written, unless they cannot have a large index.
func (g *guard) checkPaths(paths *gojq.Query) *gojq.Query {
	plain := true
	for _, index := range syntax.All[*gojq.Index](paths) {
		if index.Start != nil && !index.IsSlice {
			_, isName := syntax.ConstantText(index.Start)
			isDigit := syntax.IsBare(index.Start, gojq.TermTypeNumber) && len(index.Start.Term.Number) == 1
			plain = plain && (isName || isDigit)
		}
	}
	for _, f := range syntax.All[*gojq.Func](paths) {
		plain = plain && f.Name != "getpath" && f.Name != "nth" && !g.isDefined(f)
	}
	if plain {
		return paths
	}
	return syntax.Call("getpath", syntax.Pipe(syntax.Call("path", paths), g.check(func(e *evaluation, path any, _ []any) error { return e.reserve(pathCost(path)) })))
}

func (g *guard) term(t *gojq.Term) {
	bare := *t
	bare.SuffixList = nil
	q := &gojq.Query{Term: &bare}
	switch {
	case t.Type == gojq.TermTypeFormat && t.Format == "@json":
		q = g.asJSON(q)
	case t.Type == gojq.TermTypeFormat && t.Str == nil:
		q = syntax.Pipe(g.checkText("the input of "+t.Format), q)
	case t.Type == gojq.TermTypeFunc && !g.isDefined(t.Func):
		q = g.builtin(t.Func)
	default:
		return
	}
	if q.Term == nil {
		q = syntax.Parenthesized(q)
	}
	suffixes := t.SuffixList
	*t = *q.Term
	t.SuffixList = suffixes
}

func (g *guard) builtin(f *gojq.Func) *gojq.Query {
	name, q := syntax.Signature(f.Name, len(f.Args)), syntax.Call(f.Name, f.Args...)
	switch name {
	case "tostring/0":
		return syntax.Pipe(g.checkText("the input of tostring"), q)
	case "error/1":
		return syntax.Call(f.Name, syntax.Pipe(f.Args[0], g.checkWhole()))
	case "pick/1":
		return syntax.Call(f.Name, g.checkPaths(f.Args[0]))
	case "add/1":
		if !slices.Contains(g.defined, "add/0") {
			list := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: f.Args[0]}}}
			return syntax.Pipe(list, g.builtin(&gojq.Func{Name: "add"}))
		}
	}
	if costs[name] != nil {
		q = g.withCost(costs[name], f.Args, func(check *gojq.Query, args []*gojq.Query) *gojq.Query {
			return syntax.Pipe(check, syntax.Call(f.Name, args...))
		})
	}
	if slices.Contains(walksWhole, name) {
		q = syntax.Pipe(g.checkWhole(), q)
	}
	return q
}

// interpolation checks each \(…) of a string. The original gives the text that the user wrote for it.
func (g *guard) interpolation(str, original *gojq.String) {
	for i, part := range str.Queries {
		if written := original.Queries[i].Term; written.Str == nil {
			str.Queries[i] = syntax.Parenthesized(syntax.Pipe(part, g.checkText(written.Query.String())))
		}
	}
}

// asJSON checks @json, for which null is a value like any other.
func (g *guard) asJSON(q *gojq.Query) *gojq.Query {
	if q.Term.Str == nil {
		return syntax.Pipe(g.checkWhole(), q)
	}
	for _, part := range q.Term.Str.Queries {
		if part.Term.Str == nil {
			part.Term.Query.Right = g.checkWhole()
		}
	}
	return q
}
