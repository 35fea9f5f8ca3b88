// Package mysql is the sqldb.Dialect of MySQL and MariaDB. It sends rows as a derived table of
// arguments, which it joins with the real one. Start in mysql.go.
package mysql

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

// Dialect is MySQL and MariaDB.
var Dialect sqldb.Dialect = dialect{}

type dialect struct{}

const defaultPort = "3306"

var traits = sqldb.Traits{
	URLPrefixes: []string{"mysql://", "mariadb://"},
	URLExample:  "mysql://user:password@host/database",
	MaxWriters:  16,
	MaxRows:     250,
	QuerySyntax: template.QuerySyntax{
		// A backslash is an escape in both kinds of string.
		Strings: `'(?s:[^'\\]|\\.|'')*'|"(?s:[^"\\]|\\.|"")*"`,
		Ignored: "`[^`]*`" + `|(?:--(?m:[ \t\r]|$)|#).*|(?s:/\*.*?\*/)`,
	},
	Schemas:          true,
	UpdateLock:       "FOR UPDATE",
	DeleteLock:       "FOR UPDATE",
	TriggersSetKeys:  true,
	GeneratedKeyType: "BIGINT AUTO_INCREMENT",
	TableOptions:     "ENGINE = InnoDB CHARACTER SET utf8mb4",
}

func (dialect) Traits() *sqldb.Traits { return &traits }

func (d dialect) ParseURL(raw, _ string) (sqldb.Target, error) {
	return sqldb.ParseServerURL(d, raw, defaultPort, databaseName)
}

func databaseName(u *url.URL) string { return strings.TrimPrefix(u.Path, "/") }

func (dialect) Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (dialect) Placeholder(int) string { return "?" }

func (dialect) SelectExact(column string) string { return column }

func (dialect) SelectLimited(c *sqldb.Column) string {
	// The other types hold 16 MiB at most.
	canBeLong := strings.HasPrefix(c.Type, "long") || c.Kind == sqldb.JSON || c.Kind == sqldb.Bytes && c.Size == 0
	if !canBeLong {
		return c.SQL()
	}
	size := "octet_length"
	if c.Kind == sqldb.JSON && !c.Verbatim {
		// The length of binary JSON is known only after printing it.
		size = "json_storage_size"
	}
	return fmt.Sprintf("CASE WHEN %s(%s) > %d THEN '%s' ELSE %[2]s END", size, c.SQL(), item.MaxSize, sqldb.TooLong)
}

var typeOfKind = map[sqldb.Kind]string{
	sqldb.Text: "LONGTEXT", sqldb.Integer: "BIGINT", sqldb.Boolean: "BOOLEAN",
	sqldb.Bytes: "LONGBLOB", sqldb.JSON: "JSON", sqldb.Date: "DATE", sqldb.Timestamp: "DATETIME(6)", sqldb.Instant: "DATETIME(6)",
}

func (dialect) ColumnType(kind sqldb.Kind, scale int, indexed bool) string {
	switch {
	case kind == sqldb.Text && indexed:
		return "VARCHAR(255) COLLATE utf8mb4_bin"
	case kind == sqldb.Bytes && indexed:
		return "VARBINARY(255)"
	case kind == sqldb.Float || kind == sqldb.Decimal:
		return fmt.Sprintf("DECIMAL(65, %d)", min(scale, 30))
	default:
		return typeOfKind[kind]
	}
}

// IndexColumn gives a TEXT or BLOB a length, since only its start can be indexed.
func (dialect) IndexColumn(c *sqldb.Column) string {
	if strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob") {
		return c.SQL() + "(255)"
	}
	return c.SQL()
}

// plainlyCaseless matches the usual collations that ignore case. That of a language may tell I from i, or ch from cH.
var plainlyCaseless = regexp.MustCompile(`^(utf8(mb[34])?_(general|unicode|unicode_520|0900_a[is]|uca1400_a[is])|latin1_swedish)_ci$`)

// Caseless leaves the column as it is where it can, so that its index serves.
func (dialect) Caseless(c *sqldb.Column) string {
	if plainlyCaseless.MatchString(c.Collation) {
		return c.SQL()
	}
	return "LOWER(CONVERT(" + c.SQL() + " USING utf8mb4) COLLATE utf8mb4_bin)"
}
