package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A session that holds any lock does not wait for a table that is being altered. The catalogue then leaves that table out, with this warning.
const warnSkippedTable = "1684"

const (
	catalogTries = 200
	catalogPause = 10 * time.Millisecond
)

// Query asks the catalogue again until it has left no table out, since an index or a foreign key would otherwise seem to be missing.
func (c *conn) Query(ctx context.Context, text string, args []sqldb.Cell, each func([]sqldb.Cell)) error {
	if each == nil || !strings.Contains(text, "information_schema.") {
		return c.Conn.Query(ctx, text, args, each)
	}
	for range catalogTries {
		rows, whole, err := c.queryCatalog(ctx, text, args)
		if err != nil {
			return err
		}
		if whole {
			for _, row := range rows {
				each(row)
			}
			return nil
		}
		if err := retry.Sleep(ctx, catalogPause); err != nil {
			return err
		}
	}
	return &retry.Transient{Err: errors.New("the catalogue leaves out a table that is being altered")}
}

func (c *conn) queryCatalog(ctx context.Context, text string, args []sqldb.Cell) (rows [][]sqldb.Cell, whole bool, _ error) {
	if err := c.Conn.Query(ctx, text, args, func(row []sqldb.Cell) { rows = append(rows, slices.Clone(row)) }); err != nil {
		return nil, false, err
	}
	// MySQL cannot prepare this statement.
	warnings, err := c.Driver.(driver.QueryerContext).QueryContext(ctx, "SHOW WARNINGS", nil)
	if err != nil {
		return nil, false, c.Wrap(ctx, err)
	}
	defer warnings.Close()
	whole = true
	err = c.ReadRows(ctx, warnings, func(row []sqldb.Cell) error {
		whole = whole && sqldb.CellText(row[1]) != warnSkippedTable
		return nil
	})
	return rows, whole, err
}
