package discover

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// surveyAll lets the destinations see every item of a source before they guess at the values of some.
// One item far on, or beyond --limit, may show that a column is not base64.
func (s *sifter) surveyAll(ctx context.Context) error {
	build := s.again
	if build == nil {
		return nil
	}
	s.again = nil
	slog.Info("reading the source once more, to see whether a binary column is base64 in every item; `bytes` under sql spares that", "migration", s.m.Name)
	source, err := build()
	if err != nil {
		return err
	}
	err = source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd || row.Err != nil || s.def.Skips(row.Value) {
			return nil
		}
		for i, conversion := range s.conversions {
			// An item that cannot be mapped fails by itself.
			if record, err := s.keyMaps[i].Record(row.Value, anyKey); err == nil {
				conversion.Survey(record, item.Typed{Value: row.Value, Types: row.Types})
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	return nil
}

// anyKey stands in for references, which a survey has no use for.
func anyKey(string, item.Identity) (key any, found bool) { return nil, true }
