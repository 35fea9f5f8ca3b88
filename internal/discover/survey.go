package discover

import (
	"context"
	"log/slog"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// surveySource shows every item of the source to the conversions, once, when one of them has had to guess.
// An item far on, or beyond --limit, may show that a column is not base64.
func (k *keyChecker) surveySource(ctx context.Context) error {
	build := k.rebuildSource
	if build == nil {
		return nil
	}
	k.rebuildSource = nil
	slog.Info("reading the source once more, to see whether a binary column is base64 in every item; `bytes` under sql spares that", "migration", k.m.Name)
	source, err := build()
	if err != nil {
		return err
	}
	nullRefs := func(string, item.Identity) (key any, found bool) { return nil, true }
	return wrapSourceError(source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd || row.Err != nil || k.m.Def.Skips(row.Value) {
			return nil
		}
		for _, dest := range k.destinations {
			// An item that cannot be mapped fails by itself.
			if record, err := dest.keyMap.Record(row.Value, nullRefs); err == nil {
				dest.conversion.Survey(record, item.Typed{Value: row.Value, Types: row.Types})
			}
		}
		return nil
	}))
}
