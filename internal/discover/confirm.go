package discover

import (
	"context"
	"log/slog"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
)

// confirmOrphans reads a source that comes in pages again before a prune, and takes the orphans that it has after all.
// Its pages are no snapshot, so an item that moved from a later one to an earlier one was never seen.
func (d *discovery) confirmOrphans(ctx context.Context, build Builder) error {
	paged := d.def.MayMissRows(d.scan.pages)
	unseen := func(k known) bool { return k.orphan() && !k.skipped }
	if !d.opts.Prune || !d.scan.whole() || !paged || !d.index.any(unseen) {
		return nil
	}
	slog.Info("reading the source again, to confirm the orphans", "migration", d.m.Name)
	source, err := build(sources.Scope{})
	if err != nil {
		return err
	}
	return d.read(ctx, source, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		c := d.judge.judge(row)
		if c.identity == "" || !unseen(d.index.known.Get(c.key)) {
			return nil
		}
		return d.consider(ctx, c)
	})
}

// countPages is read only once the source has ended.
func (s *scan) countPages(source sources.Reader) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return source.Read(ctx, func(row connector.Row) error {
			if row.PageEnd {
				s.pages++
			}
			return emit(row)
		})
	})
}
