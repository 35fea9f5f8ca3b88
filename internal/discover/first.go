package discover

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// A Preview is a row as a run would judge it, leaving tracking aside.
type Preview struct {
	item.Typed
	At      connector.Position
	Skipped bool
	Failure *item.Failure
}

// First judges up to n rows of a source, and stops reading.
func First(ctx context.Context, m *definition.Migration, source sources.Reader, n int) (rows []Preview, err error) {
	err = source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		c := judge{def: m}.judge(row)
		if rows = append(rows, Preview{item.Typed{Value: c.value, Types: c.types}, c.at, c.skipped, c.failure}); len(rows) >= n {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows, err
}
