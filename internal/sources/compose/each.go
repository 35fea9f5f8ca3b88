package compose

import (
	"context"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// each turns every row into the values that expr gives for it.
func each(rows sources.Source, expr *mapping.Expr) sources.Source {
	return sources.Func(func(ctx context.Context, emit func(sources.Row) error) error {
		return rows.Read(ctx, func(row sources.Row) error {
			if row.PageEnd || row.Err != nil {
				return emit(row)
			}
			values, err := expr.All(row.Value)
			if err != nil {
				row.Err = item.Fail(item.Mapping, "%s: each: %v", row.At, err)
				return emit(row)
			}
			for _, value := range values {
				if err := emit(sources.Row{Value: value, At: row.At}); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
