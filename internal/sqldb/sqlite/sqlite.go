// Package sqlite is the sqldb.Dialect of SQLite. Any column can hold any value, so it decodes a cell by its
// storage class, and it writes row by row through one prepared statement. Start in sqlite.go.
package sqlite

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

// Dialect is SQLite.
var Dialect sqldb.Dialect = dialect{}

type dialect struct{}

const prefix = "sqlite:"

var traits = sqldb.Traits{
	URLPrefixes: []string{prefix},
	URLExample:  "sqlite:path",
	Embedded:    true,
	// A file has one writer at a time, and SQLite would make the others poll for it. No row needs a lock.
	MaxWriters:       1,
	QuerySyntax:      template.StandardSQL,
	SlowExists:       true,
	IndexCollations:  true,
	ReusesKeys:       true,
	GeneratedKeyType: "INTEGER PRIMARY KEY AUTOINCREMENT",
	DynamicTypes:     true,
}

func (dialect) Traits() *sqldb.Traits { return &traits }

func (d dialect) ParseURL(raw, dir string) (sqldb.Target, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(raw, prefix), "//")
	if path == "" || path == ":memory:" {
		return sqldb.Target{}, errors.New("the sql url names no file; write it as sqlite:path")
	}
	// The address stays relative, so that a folder can be moved together with its state.
	target := sqldb.Target{Dialect: d, Address: prefix + filepath.Clean(path), Path: filepath.Clean(path)}
	if !filepath.IsAbs(path) {
		target.Path = filepath.Join(dir, path)
	}
	return target, nil
}

func (dialect) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (dialect) Placeholder(int) string { return "?" }

// SelectExact hides the column's declared type from the driver, which rewrites the text of dates.
func (dialect) SelectExact(column string) string { return "+" + column }

func (dialect) SelectLimited(c *sqldb.Column) string { return limited(c.SQL()) }

func limited(column string) string {
	return fmt.Sprintf("CASE WHEN octet_length(%s) > %d THEN '%s' ELSE %[1]s END", column, item.MaxSize, sqldb.TooLong)
}

var typeOfKind = map[sqldb.Kind]string{
	sqldb.Text: "TEXT", sqldb.Integer: "INTEGER", sqldb.Float: "NUMERIC", sqldb.Decimal: "DECIMAL TEXT", sqldb.Boolean: "BOOLEAN",
	sqldb.Bytes: "BLOB", sqldb.JSON: "TEXT", sqldb.Date: "DATE", sqldb.Timestamp: "DATETIME", sqldb.Instant: "DATETIME",
}

func (dialect) ColumnType(kind sqldb.Kind, _ int, _ bool) string { return typeOfKind[kind] }

func (dialect) IndexColumn(c *sqldb.Column) string { return c.SQL() }

func (dialect) Caseless(c *sqldb.Column) string { return c.SQL() + " COLLATE NOCASE" }
