package schema

import (
	"encoding/hex"
	"math/big"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A node is part of an expression, in the subset of SQL that means the same in every database.
type node struct {
	op operation
	// text is a literal's value, or the name of a column, an operator, a function or a type.
	text string
	args []*node
}

type operation int

const (
	opUnknown operation = iota
	opNull
	opNumber
	opString
	opBytes
	opColumn
	opCall
	opCast
	opList
	opLogic
	opNot
	opIsNull
	opCompare
	opIn
	opBetween
	opArithmetic
)

func (n *node) isLiteral() bool { return n.op >= opNull && n.op <= opBytes }

// parse returns a tree in which whatever it does not know is opUnknown.
func parse(tokens Tokens) *node {
	p := parser{rest: tokens}
	n := p.logic("OR")
	if len(p.rest) > 0 {
		return &node{}
	}
	return n
}

type parser struct{ rest Tokens }

func (p *parser) next() Token {
	t := p.rest.At(0)
	p.rest = p.rest[min(1, len(p.rest)):]
	return t
}

func (p *parser) take(words ...string) bool {
	found := p.rest.At(0).Is(words...)
	if found {
		p.next()
	}
	return found
}

func (p *parser) logic(operator string) *node {
	operand := p.predicate
	if operator == "OR" {
		operand = func() *node { return p.logic("AND") }
	}
	args := []*node{operand()}
	for p.take(operator) {
		args = append(args, operand())
	}
	if len(args) == 1 {
		return args[0]
	}
	return &node{opLogic, operator, args}
}

func negatedIf(negated bool, n *node) *node {
	if negated {
		return &node{op: opNot, args: []*node{n}}
	}
	return n
}

func (p *parser) predicate() *node {
	if p.take("NOT") {
		return negatedIf(true, p.predicate())
	}
	left := p.sum()
	if p.take("IS") {
		negated := p.take("NOT")
		if !p.take("NULL") {
			return &node{}
		}
		return negatedIf(negated, &node{op: opIsNull, args: []*node{left}})
	}
	if p.rest.At(0).Is("=", "==", "<>", "!=", "<", "<=", ">", ">=") {
		return p.comparison(left)
	}
	negated := p.take("NOT")
	switch {
	case p.take("IN") && p.rest.At(0).Kind == Group:
		return negatedIf(negated, &node{op: opIn, args: append([]*node{left}, parseList(p.next())...)})
	case p.take("BETWEEN"):
		low := p.sum()
		if p.take("AND") {
			return negatedIf(negated, &node{op: opBetween, args: []*node{left, low, p.sum()}})
		}
	case !negated:
		return left
	}
	return &node{}
}

var standardOperator = strings.NewReplacer("==", "=", "!=", "<>")

// comparison knows that PostgreSQL prints IN as = ANY, and NOT IN as <> ALL.
func (p *parser) comparison(left *node) *node {
	operator := standardOperator.Replace(p.next().Text)
	if operator == "=" && p.take("ANY") || operator == "<>" && p.take("ALL") {
		if list := p.operand(); list.op == opList {
			return negatedIf(operator == "<>", &node{op: opIn, args: append([]*node{left}, list.args...)})
		}
		return &node{}
	}
	return &node{opCompare, operator, []*node{left, p.sum()}}
}

func (p *parser) sum() *node {
	left := p.product()
	for p.rest.At(0).Is("+", "-") {
		left = &node{opArithmetic, p.next().Text, []*node{left, p.product()}}
	}
	return left
}

func (p *parser) product() *node {
	left := p.operand()
	for p.take("*") {
		left = &node{opArithmetic, "*", []*node{left, p.operand()}}
	}
	return left
}

func (p *parser) operand() *node {
	if p.take("-") {
		if n := p.operand(); n.op == opNumber && !strings.HasPrefix(n.text, "-") {
			return &node{op: opNumber, text: "-" + n.text}
		}
		return &node{}
	}
	n := p.primary()
	for p.take("::") {
		n = p.cast(n)
	}
	return n
}

// cast drops the casts by which PostgreSQL only says what type a literal has.
func (p *parser) cast(n *node) *node {
	name := p.next().Text
	for p.rest.At(0).Is("varying", "precision", "with", "without", "time", "zone", ".") || strings.HasSuffix(name, ".") {
		name += p.next().Text
	}
	if p.rest.At(0).Raw == "[]" {
		p.next()
	}
	_, _, notNumber := sqldb.NumberOf(n.text)
	switch {
	case n.op == opString && notNumber == nil && castKinds[name] != sqldb.Text && castKinds[name] != sqldb.Other:
		return &node{op: opNumber, text: n.text}
	case n.op == opString, n.op == opNull, n.op == opList:
		return n
	}
	return &node{opCast, name, []*node{n}}
}

// castKinds has the types to which a cast changes no value of the same kind, or of a narrower one.
var castKinds = map[string]sqldb.Kind{
	"text": sqldb.Text, "bpchar": sqldb.Text, "charactervarying": sqldb.Text,
	"smallint": sqldb.Integer, "integer": sqldb.Integer, "bigint": sqldb.Integer,
	"numeric": sqldb.Decimal, "doubleprecision": sqldb.Float,
}

func parseList(group Token) []*node { return sqldb.Map(group.Inside.Split(), parse) }

func (p *parser) primary() *node {
	t, following := p.next(), p.rest.At(0)
	switch {
	case t.Kind == Group:
		return parse(t.Inside)
	case t.Kind == String:
		return &node{op: opString, text: t.Text}
	case t.Kind == Number && strings.HasPrefix(strings.ToLower(t.Text), "0x"):
		return hexLiteral(t.Text[2:])
	case t.Kind == Number:
		return &node{op: opNumber, text: t.Text}
	case t.Kind == QuotedName:
		return &node{op: opColumn, text: t.Text}
	case t.Kind != Word:
		return &node{}
	case following.Kind == String:
		return prefixedLiteral(t, p.next().Text)
	case t.Is("ARRAY") && following.Kind == Group:
		return &node{op: opList, args: parseList(p.next())}
	case t.Is("TRIM") && following.Inside.At(0).Is("BOTH") && following.Inside.At(1).Is("FROM"):
		return &node{opCall, "trim", []*node{parse(p.next().Inside[2:])}}
	case following.Kind == Group:
		return &node{opCall, strings.ToLower(t.Text), parseList(p.next())}
	case t.Is("NULL"):
		return &node{op: opNull}
	case t.Is("TRUE"):
		return &node{op: opNumber, text: "1"}
	case t.Is("FALSE"):
		return &node{op: opNumber, text: "0"}
	case t.Is("CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "LOCALTIMESTAMP", "LOCALTIME"):
		return &node{op: opCall, text: strings.ToLower(t.Text)}
	}
	return &node{op: opColumn, text: t.Text}
}

// prefixedLiteral reads x'ff', b'101', and a string that names its character set.
func prefixedLiteral(prefix Token, text string) *node {
	switch {
	case prefix.Is("x"):
		return hexLiteral(text)
	case prefix.Is("b"):
		if n, ok := new(big.Int).SetString(text, 2); ok {
			return &node{op: opNumber, text: n.String()}
		}
	case prefix.Is("_utf8mb4", "_utf8mb3", "_utf8", "_ascii", "_latin1"):
		return &node{op: opString, text: text}
	}
	return &node{}
}

func hexLiteral(digits string) *node {
	data, err := hex.DecodeString(digits)
	if err != nil {
		return &node{}
	}
	return &node{op: opBytes, text: string(data)}
}
