package sqlite

import (
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

var ddlSyntax = schema.Syntax{
	Product:  "SQLite",
	Brackets: true,
	Functions: map[string]schema.Function{
		"current_timestamp": schema.NowInUTC, "current_date": schema.NowInUTC, "datetime": schema.NowInUTC, "date": schema.NowInUTC,
	},
	CharLength:        "length",
	CaselessNames:     true,
	SystemPrefix:      "sqlite_",
	RichIndexes:       true,
	InlineForeignKeys: true,
	Deferrable:        true,
	VirtualColumns:    true,
	Counters:          schema.RowID,
	Comments:          schema.CommentText,
}

func (dialect) Syntax() *schema.Syntax { return &ddlSyntax }

func (d dialect) Suspects(c *schema.Column, to *schema.Database) string {
	name := c.Source.SQL()
	switch kind := c.Type.Kind; {
	case to.Dialect == d && c.Source.Kind == sqldb.Integer:
		return "typeof(" + name + ") IN ('text', 'real')"
	case to.Dialect == d && c.Source.Kind != sqldb.Text && c.Source.Kind != sqldb.Bytes, kind == sqldb.JSON, kind == sqldb.Decimal, kind == sqldb.Instant:
		return name + " IS NOT NULL"
	case to.Dialect == d && c.Source.Kind == sqldb.Bytes:
		return "typeof(" + name + ") IN ('integer', 'real')"
	case kind == sqldb.Float:
		return "abs(" + name + " * 1.0) > 1e308"
	case kind == sqldb.Text && to.RefusesNUL():
		return "typeof(" + name + ") = 'text' AND instr(" + name + ", char(0))"
	}
	return ""
}

func (dialect) ExactText(column string) string { return "(" + column + " COLLATE BINARY)" }

func (dialect) KeepType(c *schema.Column, _, _ *schema.Database) (declared, lost string, ok bool) {
	switch strings.ToUpper(c.Collation) {
	case "":
		return c.Own.SQL, "", true
	case "NOCASE", "RTRIM":
		return c.Own.SQL + " COLLATE " + c.Collation, "", true
	}
	return c.Own.SQL, "the collation " + c.Collation, true
}

func (dialect) DeclareType(t *schema.Type, _ *schema.Database) string {
	switch {
	case t.Kind == sqldb.Text && t.Size > 0:
		return fmt.Sprintf("VARCHAR(%d)", t.Size)
	case t.Kind == sqldb.Decimal && t.FitsDouble():
		return fmt.Sprintf("NUMERIC(%d, %d)", t.Size, t.Scale)
	case t.Kind == sqldb.Float:
		return "REAL"
	case t.Kind == sqldb.Bits && t.Size < 64:
		return typeOfKind[sqldb.Integer]
	case t.Kind == sqldb.Bits:
		return typeOfKind[sqldb.Decimal]
	case t.Kind == sqldb.UUID || t.Kind == sqldb.Time:
		return typeOfKind[sqldb.Text]
	}
	return typeOfKind[t.Kind]
}

func (dialect) Text(text string) string { return schema.StandardText(text) }

func (dialect) Bytes(data []byte) string { return fmt.Sprintf("x'%x'", data) }

// Function spells a time as the loaded ones are spelt, so that they sort together.
func (dialect) Function(name schema.Function, t *schema.Type) string {
	switch {
	case name == schema.RandomUUID:
		return ""
	case t.Kind == sqldb.Date:
		return "CURRENT_DATE"
	case t.Kind == sqldb.Timestamp:
		return "(strftime('%Y-%m-%dT%H:%M:%S', 'now'))"
	case t.Kind == sqldb.Instant:
		return "(strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))"
	}
	return ""
}
