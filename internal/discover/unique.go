package discover

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
)

// withoutDuplicates serves `duplicates: fail_source`. It keeps the source on disk until its
// end, so that a duplicate ends the run before anything is written.
type withoutDuplicates struct {
	source sources.Reader
	judge  judge
}

func (w withoutDuplicates) Read(ctx context.Context, emit func(connector.Row) error) error {
	var held sources.Hold
	defer held.Close()
	seen := &index{}
	err := w.source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		c := w.judge.judge(row)
		if _, duplicate := seen.see(&c); duplicate {
			return fmt.Errorf("%w, and `duplicates` is fail_source", duplicateFailure(c))
		}
		return held.Add(row)
	})
	if err != nil {
		return err
	}
	return held.Release(ctx, emit)
}
