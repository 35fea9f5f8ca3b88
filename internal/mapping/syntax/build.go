package syntax

import "github.com/itchyny/gojq"

// Call builds `name(args)`. A name that starts with $ reads a variable.
func Call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

// Pipe builds `left | right`.
func Pipe(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: right}
}

// Bind builds `(value) as name | body`.
func Bind(value *gojq.Query, name string, body *gojq.Query) *gojq.Query {
	bound := Pipe(Parenthesized(value), body)
	bound.Patterns = []*gojq.Pattern{{Name: name}}
	return bound
}

// Parenthesized builds `(q)`.
func Parenthesized(q *gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: q}}
}
