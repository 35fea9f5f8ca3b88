package postgres

import (
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

var ddlSyntax = schema.Syntax{
	Product: "PostgreSQL",
	Functions: map[string]schema.Function{
		"now": schema.Now, "current_timestamp": schema.Now, "localtimestamp": schema.Now, "current_date": schema.Now,
		"transaction_timestamp": schema.Now, "statement_timestamp": schema.Now, "clock_timestamp": schema.Now,
		"gen_random_uuid": schema.RandomUUID, "uuid_generate_v4": schema.RandomUUID,
	},
	CharLength:       "char_length",
	NarrowArithmetic: true,
	MaxNameBytes:     maxNameBytes,
	SystemColumns:    []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
	Namespaces:       true,
	EnumTypes:        true,
	MaxIndexed:       2600,
	RichIndexes:      true,
	TextSearch:       "USING gin (to_tsvector('simple', %s))",
	Deferrable:       true,
	Unchecked:        true,
	Counters:         schema.Identity,
	Comments:         schema.CommentStatement,
}

func (dialect) Syntax() *schema.Syntax { return &ddlSyntax }

func (d dialect) Suspects(c *schema.Column, to *schema.Database) string {
	name := c.Source.SQL()
	switch kind := c.Source.Kind; {
	case to.Dialect == d:
		return ""
	case kind == sqldb.Decimal && !c.Source.Scaled:
		return fmt.Sprintf("abs(%[1]s) >= 1e%[2]d OR scale(%[1]s) > %[3]d", name, schema.MaxDigits-schema.MaxScale, schema.MaxScale)
	case kind == sqldb.Decimal || kind == sqldb.Float:
		// NaN is more than any number.
		return "abs(" + name + ") > 1e308"
	case c.Source.HoldsDates():
		return name + " NOT BETWEEN '0001-01-01' AND '9999-12-31'"
	case kind == sqldb.JSON && c.Source.Verbatim && to.Dialect.Syntax().ParsedJSON:
		return name + " IS NOT NULL"
	case kind == sqldb.JSON || kind == sqldb.Array:
		// These may be numbers that a float would round.
		return name + "::text ~ '[0-9.]{16}|[0-9][eE][-+0-9]{3}'"
	}
	return ""
}

func (dialect) ExactText(column string) string { return "(" + column + `::text COLLATE "C")` }

func (dialect) KeepType(c *schema.Column, _, to *schema.Database) (declared, lost string, ok bool) {
	switch {
	case c.Collation == "":
		return c.Own.SQL, "", true
	case slices.Contains(to.Collations, c.Collation):
		return c.Own.SQL + " COLLATE " + c.Collation, "", true
	}
	return c.Own.SQL, "the collation " + c.Collation, true
}

// maxVarchar is the longest that PostgreSQL declares.
const maxVarchar = 10 << 20

func (d dialect) DeclareType(t *schema.Type, _ *schema.Database) string {
	precision := ""
	if t.Scaled && t.Scale < 6 {
		precision = fmt.Sprintf("(%d)", t.Scale)
	}
	switch {
	case t.Labels != nil:
		return sqldb.Qualify(d, t.Name.Schema, t.Name.Name)
	case t.Kind == sqldb.Text && t.Size > 0 && t.Size <= maxVarchar:
		return fmt.Sprintf("varchar(%d)", t.Size)
	case t.Kind == sqldb.Integer:
		return integerType(t.Bits())
	case t.Kind == sqldb.Decimal && t.Scaled:
		return fmt.Sprintf("numeric(%d, %d)", t.Size, t.Scale)
	case t.Kind == sqldb.Float && t.Size == 32:
		return "real"
	case t.Kind == sqldb.Float:
		return "double precision"
	case t.Kind == sqldb.Bits:
		return fmt.Sprintf("bit(%d)", t.Size)
	case t.Kind == sqldb.JSON && t.Verbatim:
		return "json"
	case t.Kind == sqldb.UUID:
		return "uuid"
	case t.Kind == sqldb.Time && t.Duration:
		return "interval"
	case t.Kind == sqldb.Time:
		return "time" + precision
	case t.Kind == sqldb.Timestamp || t.Kind == sqldb.Instant:
		return typeOfKind[t.Kind] + precision
	}
	return typeOfKind[t.Kind]
}

func integerType(bits int) string {
	switch {
	case bits <= 16:
		return "smallint"
	case bits <= 32:
		return "integer"
	}
	return "bigint"
}

func (dialect) Text(text string) string { return schema.StandardText(text) }

func (dialect) Bytes(data []byte) string { return fmt.Sprintf(`'\x%x'`, data) }

func (dialect) Function(name schema.Function, t *schema.Type) string {
	isLocal := t.Kind == sqldb.Timestamp || t.Kind == sqldb.Date
	switch {
	case name == schema.RandomUUID && (t.Kind == sqldb.UUID || t.Kind == sqldb.Text && !t.StandIn):
		return "gen_random_uuid()"
	case name == schema.RandomUUID:
		return ""
	case name == schema.NowInUTC && isLocal:
		return "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')"
	case t.Kind == sqldb.Date:
		return "CURRENT_DATE"
	case isLocal || t.Kind == sqldb.Instant:
		return "CURRENT_TIMESTAMP"
	}
	return ""
}
