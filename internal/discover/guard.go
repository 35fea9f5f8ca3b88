package discover

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
)

// guard holds a source's rows back, on disk if they are many, while it may yet refuse the source before
// any write: until some item has had each expected field and, under `duplicates: fail_source`, to its end.
// It runs on the source's goroutine.
func (d *discovery) guard(source sources.Reader) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		var held sources.Buffer
		defer held.Close()
		var seen index
		mustBeUnique := d.def.Duplicates == definition.FailSource
		holding := true
		err := source.Read(ctx, func(row connector.Row) error {
			if row.PageEnd {
				d.scan.pages++
			}
			d.fields.count(row)
			if mustBeUnique && !row.PageEnd {
				c := evaluate(d.def, row)
				if _, duplicate := seen.visit(&c); duplicate {
					return fmt.Errorf("%w, and `duplicates` is fail_source", c.duplicateFailure())
				}
			}
			if holding {
				if mustBeUnique || d.fields.anyUnseen() {
					return held.Add(row)
				}
				holding = false
				if err := held.Flush(ctx, emit); err != nil {
					return err
				}
			}
			return emit(row)
		})
		if err != nil || !holding {
			return err
		}
		if err := d.fields.findLost(); err != nil {
			return err
		}
		return held.Flush(ctx, emit)
	})
}
