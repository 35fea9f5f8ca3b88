package discover

import (
	"context"
	"log/slog"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
)

// confirmOrphans reads a paged source again before a prune, and considers the orphans that it has after all.
// Its pages are no snapshot, so an item that moved from a later page to an earlier one was never seen.
func (d *discovery) confirmOrphans(ctx context.Context) error {
	paged := d.def.MayMissRows(d.scan.pages)
	unseen := func(k known) bool { return k.orphan() && !k.skipped }
	if !d.opts.Prune || !d.scan.whole() || !paged || d.index.count(unseen) == 0 {
		return nil
	}
	slog.Info("reading the source again, to confirm the orphans", "migration", d.m.Name)
	source, err := d.build(sources.Scope{})
	if err != nil {
		return err
	}
	return d.readRows(ctx, source, func(ctx context.Context, row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		c := evaluate(d.def, row)
		if c.entry.Identity == "" || !unseen(d.index.known.Get(c.id)) {
			return nil
		}
		return d.consider(ctx, &c)
	})
}
