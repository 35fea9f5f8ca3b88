package sqlite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

const brokenReference = "FOREIGN KEY constraint failed"

// The driver puts the general text of a code before SQLite's message, and the code after it.
var addedByDriver = regexp.MustCompile(`^constraint failed: | \(\d+\)$`)

func classify(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	message := addedByDriver.ReplaceAllString(e.Error(), "")
	code, primary := e.Code(), e.Code()&0xff
	switch {
	case primary == sqlite3.SQLITE_BUSY, primary == sqlite3.SQLITE_LOCKED:
		return &retry.Transient{Err: fmt.Errorf("%w; end the program that holds a transaction open on the file", err)}
	case code == sqlite3.SQLITE_CONSTRAINT_UNIQUE, code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY:
		return &sqldb.Refusal{Message: message, Cause: sqldb.NotUnique}
	case strings.Contains(message, brokenReference):
		return &sqldb.Refusal{Message: message, Cause: sqldb.BrokenReference}
	case primary == sqlite3.SQLITE_CONSTRAINT, code == sqlite3.SQLITE_MISMATCH, code == sqlite3.SQLITE_TOOBIG, strings.Contains(message, "malformed JSON"):
		return &sqldb.Refusal{Message: message}
	default:
		return err
	}
}

// Explain names the foreign keys for which the row has no parent, since SQLite does not.
func (c *conn) Explain(ctx context.Context, table *sqldb.Table, refusal *sqldb.Refusal, cell func(*sqldb.Column) sqldb.Cell) (string, error) {
	if refusal.Cause != sqldb.BrokenReference {
		return refusal.Message, nil
	}
	var broken []string
	for _, key := range table.ForeignKeys {
		cells := sqldb.Map(table.ColumnsNamed(key.Columns), cell)
		if slices.Contains(cells, nil) {
			continue
		}
		query := fmt.Sprintf("SELECT 1 FROM %s WHERE (%s) = %s", key.Parent, sqldb.QuoteAll(Dialect, key.Targets), driverconn.Values(1, len(cells)))
		parents, err := sqldb.QueryText(ctx, c, query, cells...)
		if err != nil {
			return "", err
		}
		if len(parents) == 0 {
			broken = append(broken, fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s", strings.Join(key.Columns, ", "), key.Parent))
		}
	}
	if len(broken) == 0 {
		return refusal.Message, nil
	}
	return refusal.Message + ": " + strings.Join(broken, ", "), nil
}
