package discover

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// An Evaluated is a row as a run would evaluate it among the others of its source, leaving tracking aside.
type Evaluated struct {
	Row connector.Row
	// Identity is empty if the row has none.
	Identity item.Identity
	// Skipped says that `where` leaves it out, and Repeat that the very same item came before.
	Skipped, Repeat bool
	Failure         *item.Failure
}

// Each evaluates every row of a source. It returns each's first error as it is.
func Each(ctx context.Context, def *definition.Migration, source sources.Reader, each func(Evaluated) error) error {
	var hasher item.RowHasher
	var seen census
	var stopped error
	err := source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		c := evaluate(def, &hasher, row)
		repeat, duplicate := seen.visit(&c)
		if duplicate {
			c.entry.Error = c.duplicateFailure()
		}
		stopped = each(Evaluated{row, c.entry.Identity, c.skipped, repeat, c.entry.Error})
		return stopped
	})
	if stopped != nil {
		return stopped
	}
	return wrapSourceError(err)
}
