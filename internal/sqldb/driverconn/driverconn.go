// Package driverconn implements part of sqldb.Conn on a database/sql driver, for a dialect to embed.
// It bypasses database/sql itself, whose pool and silent retries would hide which session a statement runs in.
package driverconn

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A Conn is one connection of a driver.
type Conn struct {
	Driver driver.Conn
	// Classify turns an error of the driver into one that sqldb lists.
	Classify func(error) error
	// Cell turns a value of the driver into a cell that outlives its row.
	Cell func(driver.Value) sqldb.Cell
}

// Wrap classifies an error, which may be nil.
func (c *Conn) Wrap(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.Classify(err)
}

func (c *Conn) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.Driver.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return c.Wrap(ctx, err)
		}
	}
	return nil
}

func (c *Conn) Savepoint(ctx context.Context) error { return c.Exec(ctx, "SAVEPOINT step") }

func (c *Conn) ReleaseSavepoint(ctx context.Context) error {
	return c.Exec(ctx, "RELEASE SAVEPOINT step")
}

func (c *Conn) RollbackSavepoint(ctx context.Context) error {
	return c.Exec(ctx, "ROLLBACK TO step", "RELEASE SAVEPOINT step")
}

func (c *Conn) Close() { _ = c.Driver.Close() }

// A Statement is a prepared statement.
type Statement interface {
	driver.StmtQueryContext
	driver.StmtExecContext
}

// Prepare prepares a statement for the duration of use.
func (c *Conn) Prepare(ctx context.Context, text string, use func(Statement) error) error {
	stmt, err := c.Driver.(driver.ConnPrepareContext).PrepareContext(ctx, text)
	if err != nil {
		return c.Wrap(ctx, err)
	}
	defer stmt.Close()
	return use(stmt.(Statement))
}

// Args returns cells as a driver takes them.
func Args(cells []sqldb.Cell) []driver.NamedValue {
	values := make([]driver.NamedValue, len(cells))
	for i, cell := range cells {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: cell}
	}
	return values
}

// Query prepares even a statement with no arguments: MySQL's text protocol rounds a FLOAT to six digits.
func (c *Conn) Query(ctx context.Context, text string, args []sqldb.Cell, each func([]sqldb.Cell)) error {
	return c.Prepare(ctx, text, func(stmt Statement) error {
		return c.Run(ctx, stmt, args, func(row []sqldb.Cell) error {
			if each != nil {
				each(row)
			}
			return nil
		})
	})
}

// Run runs a prepared statement, and calls each for every row of its result.
func (c *Conn) Run(ctx context.Context, stmt Statement, args []sqldb.Cell, each func([]sqldb.Cell) error) error {
	rows, err := stmt.QueryContext(ctx, Args(args))
	if err != nil {
		return c.Wrap(ctx, err)
	}
	defer rows.Close()
	return c.ReadRows(ctx, rows, each)
}

// ReadRows calls each for every row that is left.
func (c *Conn) ReadRows(ctx context.Context, rows driver.Rows, each func([]sqldb.Cell) error) error {
	values := make([]driver.Value, len(rows.Columns()))
	row := make([]sqldb.Cell, len(values))
	for {
		err := rows.Next(values)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return c.Wrap(ctx, err)
		}
		for i, value := range values {
			row[i] = c.Cell(value)
		}
		if err := each(row); err != nil {
			return err
		}
	}
}

// Values returns the rows of a VALUES clause, with a ? for each cell.
func Values(rows, columns int) string {
	one := "(" + strings.TrimSuffix(strings.Repeat("?, ", columns), ", ") + ")"
	return one + strings.Repeat(", "+one, rows-1)
}

// InServerZone has nothing to switch. Where there are time zones, BeginWrite puts the whole transaction in the server's.
func (*Conn) InServerZone(_ context.Context, _ *sqldb.Table, change func() error) error {
	return change()
}

func (*Conn) Respell(_ context.Context, _ *sqldb.Column, cells []sqldb.Cell) ([]sqldb.Cell, error) {
	return cells, nil
}

// MissingPrivileges cannot tell: MySQL's catalogue leaves out those that come from a role, and SQLite has no users.
func (*Conn) MissingPrivileges(context.Context, *sqldb.Table, []string) ([]string, error) {
	return nil, nil
}
