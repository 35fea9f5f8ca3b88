package compose

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// each turns every row into the values that expr gives for it.
func each(rows sources.Reader, expr *mapping.Expr) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return rows.Read(ctx, func(row connector.Row) error {
			if row.PageEnd || row.Err != nil {
				return emit(row)
			}
			values, err := expr.All(row.Value)
			if err != nil {
				row.Err = item.Fail(item.Mapping, "%s: each: %v", row.At, err)
				return emit(row)
			}
			var origins item.Origins
			if row.Types != "" {
				origins = item.Typed{Value: row.Value, Types: row.Types}.Origins()
			}
			for _, value := range values {
				part := connector.Row{Value: value, At: row.At}
				if origins != nil {
					part.Types = origins.TypesIn(value)
				}
				if err := emit(part); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
