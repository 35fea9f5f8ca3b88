package mysql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

var ddlSyntax = schema.Syntax{
	Product:     "MySQL",
	Backslashes: true,
	Functions: map[string]schema.Function{
		"now": schema.Now, "current_timestamp": schema.Now, "curdate": schema.Now,
		"utc_timestamp": schema.NowInUTC, "utc_date": schema.NowInUTC, "uuid": schema.RandomUUID,
	},
	ClockUUIDs:        true,
	CharLength:        "char_length",
	LengthInBytes:     true,
	MaxNameChars:      64,
	NotInName:         regexp.MustCompile(`[^\x{1}-\x{FFFF}]|[[:space:]]$`),
	CaselessNames:     true,
	TableIndexNames:   true,
	EnumColumns:       true,
	BoundedDecimals:   true,
	ParsedJSON:        true,
	BracketedDefaults: true,
	// InnoDB allows 3,072 bytes for a key and 65,535 for a row, and counts four for a character.
	MaxKey:         768,
	MaxRow:         16000,
	FixedOperands:  true,
	VirtualColumns: true,
	OnUpdate:       true,
	Counters:       schema.AutoIncrement,
	Comments:       schema.CommentClause,
}

func (dialect) Syntax() *schema.Syntax { return &ddlSyntax }

func (d dialect) Suspects(c *schema.Column, to *schema.Database) string {
	name, t := c.Source.SQL(), c.Type
	switch {
	case c.Source.HoldsDates():
		return fmt.Sprintf("%[1]s IS NOT NULL AND NOT COALESCE(YEAR(%[1]s) > 0 AND DAY(%[1]s) BETWEEN 1 AND DAY(LAST_DAY(%[1]s)), FALSE)", name)
	case t.Labels != nil:
		// A server that is not strict stores a wrong label as an empty one, with the number 0.
		return name + " + 0 = 0"
	case t.Kind == sqldb.JSON && t.Verbatim && to.Product == ddlSyntax.Product:
		return name + " IS NOT NULL"
	case to.Dialect == d:
		return ""
	case t.Kind == sqldb.Boolean && t.Wider != nil:
		return name + " NOT IN (0, 1)"
	case t.Kind == sqldb.Integer && t.Wider != nil:
		return name + " > 9223372036854775807"
	case t.Kind == sqldb.Time:
		return "TIME_TO_SEC(" + name + ") >= 86400 OR " + name + " < CAST(0 AS TIME)"
	case t.Kind == sqldb.JSON && to.RefusesNUL():
		return "INSTR(" + name + ", 'u0000')"
	case t.Kind == sqldb.Text && to.RefusesNUL():
		return "INSTR(CAST(" + name + " AS BINARY), x'00')"
	}
	return ""
}

func (dialect) ExactText(column string) string {
	return "CAST(CONVERT(" + column + " USING utf8mb4) AS BINARY)"
}

// exactCollation tells apart all texts that differ, even in trailing spaces.
func exactCollation(to *schema.Database) string {
	for _, name := range []string{"utf8mb4_0900_bin", "utf8mb4_nopad_bin"} {
		if slices.Contains(to.Collations, name) {
			return name
		}
	}
	return "utf8mb4_bin"
}

// unicodeCollation matches the collations that MySQL and MariaDB have under different names.
var unicodeCollation = regexp.MustCompile(`^utf8mb4_(?:0900|uca1400|uca1400_nopad)_(a[is]_c[is])$`)

// nearestCollation returns false if the collation that it returns takes fewer texts as equal.
func nearestCollation(name string, to *schema.Database) (string, bool) {
	if slices.Contains(to.Collations, name) {
		return name, true
	}
	if m := unicodeCollation.FindStringSubmatch(name); m != nil {
		if slices.Contains(to.Collations, "uca1400_nopad_"+m[1]) {
			return "utf8mb4_uca1400_nopad_" + m[1], true
		}
		if slices.Contains(to.Collations, "utf8mb4_0900_"+m[1]) {
			return "utf8mb4_0900_" + m[1], true
		}
	}
	// MariaDB lists these once for all character sets.
	if _, shared, _ := strings.Cut(name, "_"); slices.Contains(to.Collations, shared) {
		return name, true
	}
	return exactCollation(to), strings.HasSuffix(name, "_bin")
}

func (dialect) KeepType(c *schema.Column, from, to *schema.Database) (declared, lost string, ok bool) {
	kind, same := c.Source.Kind, from.Product == to.Product
	switch {
	case kind == sqldb.JSON:
		return "json", "", same || !c.Source.Verbatim
	case kind == sqldb.UUID || kind == sqldb.Other || strings.HasPrefix(c.Own.SQL, "vector"):
		return c.Own.SQL, "", same
	case c.Own.SQL == "geomcollection":
		return "geometrycollection", "", true
	case c.Collation == "":
		return c.Own.SQL, "", true
	}
	collation, alike := nearestCollation(c.Collation, to)
	if !alike {
		lost = "the collation " + c.Collation
	}
	return c.Own.SQL + " COLLATE " + collation, lost, true
}

var integerTypes = []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"}

func (d dialect) DeclareType(t *schema.Type, to *schema.Database) string {
	collation, precision := " COLLATE "+exactCollation(to), "(6)"
	if t.Scaled {
		precision = strings.TrimPrefix(fmt.Sprintf("(%d)", t.Scale), "(0)")
	}
	switch {
	case t.Labels != nil:
		return "ENUM(" + strings.Join(sqldb.Map(t.Labels, d.Text), ", ") + ")" + collation
	case t.Kind == sqldb.Text && t.Size == 0:
		return "LONGTEXT" + collation
	case t.Kind == sqldb.Text && t.Padded && t.Size <= 255:
		return fmt.Sprintf("CHAR(%d)%s", t.Size, collation)
	case t.Kind == sqldb.Text:
		return fmt.Sprintf("VARCHAR(%d)%s", t.Size, collation)
	case t.Kind == sqldb.Bytes && t.Size > 0:
		return fmt.Sprintf("VARBINARY(%d)", t.Size)
	case t.Kind == sqldb.Integer && t.Unsigned:
		return integerTypes[min((t.Size-1)/8, 4)] + " UNSIGNED"
	case t.Kind == sqldb.Integer:
		return integerTypes[min((t.Size-1)/8, 4)]
	case t.Kind == sqldb.Decimal && t.Scaled:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Size, t.Scale)
	case t.Kind == sqldb.Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", schema.MaxDigits, schema.MaxScale)
	case t.Kind == sqldb.Float:
		// The server prints a FLOAT with only six digits.
		return "DOUBLE"
	case t.Kind == sqldb.Bits:
		return fmt.Sprintf("BIT(%d)", t.Size)
	case t.Kind == sqldb.UUID:
		// MariaDB's own type refuses some UUIDs.
		return "CHAR(36) CHARACTER SET ascii"
	case t.Kind == sqldb.Time:
		return "TIME" + precision
	case t.Kind == sqldb.Timestamp || t.Kind == sqldb.Instant:
		// A TIMESTAMP ends in 2038.
		return "DATETIME" + precision
	}
	return typeOfKind[t.Kind]
}

func (dialect) Text(text string) string {
	return schema.StandardText(strings.ReplaceAll(text, `\`, `\\`))
}

func (dialect) Bytes(data []byte) string { return fmt.Sprintf("x'%x'", data) }

func (dialect) Function(name schema.Function, t *schema.Type) string {
	precision := 6
	if t.Scaled {
		precision = t.Scale
	}
	switch {
	case name == schema.RandomUUID && (t.Kind == sqldb.UUID || t.Kind == sqldb.Text && !t.StandIn):
		return "(uuid())"
	case name == schema.RandomUUID:
		return ""
	case t.Kind == sqldb.Date && name == schema.Now:
		return "(curdate())"
	case t.Kind == sqldb.Date:
		return "(utc_date())"
	case t.Kind == sqldb.Timestamp && name == schema.Now:
		return fmt.Sprintf("CURRENT_TIMESTAMP(%d)", precision)
	case t.Kind == sqldb.Timestamp || t.Kind == sqldb.Instant:
		return fmt.Sprintf("(utc_timestamp(%d))", precision)
	}
	return ""
}
