package schema

import (
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A printer writes a table's expressions in another dialect. It refuses any whose result might differ there.
type printer struct {
	table    *Table
	from, to Dialect
	// name returns a column's SQL, or "" if the expression may not read it.
	name func(*Column) string
	// caseFunctions allows lower and upper, which differ between databases outside ASCII.
	caseFunctions bool
	refused       bool
}

// A term is SQL and its type, which is never nil.
type term struct {
	sql string
	*Type
	// compound says that it needs brackets inside another.
	compound bool
}

func (t term) operand() string {
	if t.compound {
		return "(" + t.sql + ")"
	}
	return t.sql
}

func condition(sql string) term { return term{sql, &Type{Kind: sqldb.Boolean}, true} }

// translate returns false if the expression does not carry over.
func (p printer) translate(sql string) (term, bool) {
	t := p.print(parse(p.from.Syntax().Tokenize(sql)))
	return t, !p.refused
}

func (p printer) translateCondition(sql string) (string, bool) {
	t, ok := p.translate(sql)
	return t.sql, ok && t.Kind == sqldb.Boolean
}

func (p *printer) refuse() term {
	p.refused = true
	return term{Type: &Type{}}
}

func (p *printer) print(n *node) term {
	switch n.op {
	case opNumber:
		t := &Type{Kind: sqldb.Decimal}
		if sqldb.AllDigits(strings.TrimPrefix(n.text, "-")) {
			t.Kind, t.Size = sqldb.Integer, 64
		}
		return term{n.text, t, strings.HasPrefix(n.text, "-")}
	case opColumn:
		return p.column(n, false)
	case opCast:
		inner, kind := p.print(n.args[0]), castKinds[n.text]
		widens := inner.Kind == sqldb.Integer && kind == sqldb.Decimal || n.args[0].op == opNumber && kind == sqldb.Float
		if kind != sqldb.Other && inner.Kind == kind || widens {
			return inner
		}
	case opCall:
		return p.call(n)
	case opLogic:
		return condition(strings.Join(sqldb.Map(n.args, p.truth), " "+n.text+" "))
	case opNot:
		if n.args[0].op == opIsNull {
			return condition(p.nullable(n.args[0].args[0]) + " IS NOT NULL")
		}
		return condition("NOT " + p.truth(n.args[0]))
	case opIsNull:
		return condition(p.nullable(n.args[0]) + " IS NULL")
	case opCompare, opIn, opBetween:
		return p.comparison(n)
	case opArithmetic:
		return p.arithmetic(n)
	}
	return p.refuse()
}

func (p *printer) truth(n *node) string {
	t := p.print(n)
	if t.Kind != sqldb.Boolean {
		p.refuse()
	}
	return t.operand()
}

func (p *printer) nullable(n *node) string {
	if n.op == opColumn {
		return p.column(n, true).sql
	}
	return p.print(n).operand()
}

func (p *printer) column(n *node, anyType bool) term {
	c := p.table.Column(n.text)
	if c == nil && p.from.Syntax().CaselessNames {
		c = p.table.ColumnInAnyCase(n.text)
	}
	if c == nil || p.name(c) == "" {
		return p.refuse()
	}
	dynamic := p.to.Traits().DynamicTypes
	switch {
	case anyType:
	case c.Type.StandIn, dynamic && c.Type.Padded && c.Type.Size > 1:
		return p.refuse()
	case dynamic && c.Type.Kind == sqldb.Decimal && !c.Type.FitsDouble():
		// The column holds text, which would be compared as text.
		return term{sql: "CAST(" + p.name(c) + " AS NUMERIC)", Type: c.Type}
	}
	return term{sql: p.name(c), Type: c.Type}
}

func (p *printer) call(n *node) term {
	if n.text == "coalesce" || n.text == "ifnull" {
		args, t := p.alike(n.args)
		return term{sql: "coalesce(" + strings.Join(args, ", ") + ")", Type: t}
	}
	if len(n.args) != 1 {
		return p.refuse()
	}
	arg := p.print(n.args[0])
	isText := arg.Kind == sqldb.Text && arg.Labels == nil
	switch {
	case n.text == "abs" && arg.isNumber(), isText && p.caseFunctions && (n.text == "lower" || n.text == "upper"):
		return term{sql: n.text + "(" + arg.sql + ")", Type: arg.Type}
	case isText && (n.text == "trim" || n.text == "btrim"):
		return term{sql: "trim(" + arg.sql + ")", Type: arg.Type}
	case isText && (n.text == "char_length" || n.text == "character_length" || n.text == "length" && !p.from.Syntax().LengthInBytes):
		return term{sql: p.to.Syntax().CharLength + "(" + arg.sql + ")", Type: &Type{Kind: sqldb.Integer, Size: 32}}
	}
	return p.refuse()
}

// alike prints operands that must be of one type. Literals take that of the others.
func (p *printer) alike(nodes []*node) ([]string, *Type) {
	var common *Type
	printed := make([]string, len(nodes))
	for i, n := range nodes {
		if n.isLiteral() {
			continue
		}
		t := p.print(n)
		if common != nil && !common.comparesWith(t.Type) {
			p.refuse()
		}
		if common == nil || common.Kind == sqldb.Integer {
			common = t.Type
		}
		printed[i] = t.operand()
	}
	if common == nil {
		return printed, p.refuse().Type
	}
	for i, n := range nodes {
		if n.isLiteral() {
			printed[i] = literal(n, common, p.from, p.to)
			// MySQL compares text with a number as numbers, and SQLite never takes text as equal to bytes.
			mixed := common.Kind == sqldb.Text && (n.op == opNumber || n.op == opBytes)
			p.refused = p.refused || printed[i] == "" || mixed
		}
	}
	return printed, common
}

func (p *printer) comparison(n *node) term {
	args, t := p.alike(n.args)
	equality := n.op == opIn || n.text == "=" || n.text == "<>"
	// SQLite compares times as text, in which 17:00 is less than 17:00:00, and a fraction of a second sorts before the Z.
	ordered := t.isNumber() || t.Kind == sqldb.Date || t.Kind == sqldb.Timestamp ||
		(t.Kind == sqldb.Time || t.Kind == sqldb.Instant) && !p.to.Traits().DynamicTypes
	switch {
	case len(args) < 2, !ordered && (!equality || !slices.Contains([]sqldb.Kind{sqldb.Text, sqldb.Boolean, sqldb.UUID}, t.Kind)):
		return p.refuse()
	case n.op == opIn:
		return condition(args[0] + " IN (" + strings.Join(args[1:], ", ") + ")")
	case n.op == opBetween:
		return condition(args[0] + " BETWEEN " + args[1] + " AND " + args[2])
	}
	return condition(args[0] + " " + n.text + " " + args[1])
}

// arithmetic takes integers, and decimals unless either database computes those as floats.
func (p *printer) arithmetic(n *node) term {
	left, right := p.print(n.args[0]), p.print(n.args[1])
	floats := p.from.Traits().DynamicTypes || p.to.Traits().DynamicTypes
	exact := func(t term) bool { return t.Kind == sqldb.Integer || t.Kind == sqldb.Decimal && !floats }
	if !exact(left) || !exact(right) {
		return p.refuse()
	}
	result := &Type{Kind: sqldb.Decimal}
	if left.Kind == sqldb.Integer && right.Kind == sqldb.Integer {
		result.Kind, result.Size = sqldb.Integer, 64
		if p.to.Syntax().NarrowArithmetic && n.args[0].op != opArithmetic {
			left = term{sql: "CAST(" + left.sql + " AS bigint)"}
		}
	}
	return term{left.operand() + " " + n.text + " " + right.operand(), result, true}
}
