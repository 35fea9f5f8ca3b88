package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// Without --max-prune, a prune is refused past both of these.
const (
	pruneItems   = 10
	prunePercent = 20
)

// conclude counts the orphans, and clears failures whose row or item is no longer to be migrated.
func (d *discovery) conclude(ctx context.Context, complete bool) error {
	if err := d.sifter.flush(ctx); err != nil {
		return err
	}
	var drops []events.Entry
	for key, f := range d.index.failures {
		if known := d.index.known[key]; !known.holds && !known.present && (complete || known.skipped) {
			drops = append(drops, events.Entry{Identity: f.identity})
		}
	}
	if complete {
		for row := range d.index.rows {
			drops = append(drops, events.Entry{Row: row})
		}
	}
	orphaned := 0
	for _, known := range d.index.known {
		if known.holds && !known.present && (complete || known.skipped) {
			orphaned++
		}
	}
	d.Count(func(n *kv.Counts) { n.Orphaned = orphaned })
	for _, entry := range drops {
		entry.Known, entry.Drop = true, true
		if err := d.Add(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

// prune undoes the orphans, once the items are written and the dependents have pruned theirs.
func (d *discovery) prune(ctx context.Context) error {
	if err := d.await(ctx, true); err != nil {
		return err
	}
	if err := d.guardPrune(); err != nil || d.Counts().Orphaned == 0 {
		return err
	}
	var undos []coord.Undo
	taken := map[item.Hash]bool{}
	err := d.Bucket.Scan(ctx, func(change kv.Change) error {
		key, t := item.HashText(change.Token()), change.Tracking
		if known := d.index.known[key]; t != nil && known.holds && !known.present && !taken[key] {
			taken[key] = true
			undos = append(undos, coord.Undo{
				Entry: events.Entry{Identity: t.Identity, Known: true, Prune: true}, Refers: t.Refers,
				Stays: !slices.ContainsFunc(t.Held(), func(r *kv.Record) bool { return r.Before == nil }),
			})
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := d.Bucket.Change(ctx, d.Run.ID, func(run *kv.Run) { run.Standing.Upset = run.Number }); err != nil {
		return err
	}
	return d.AddUndos(ctx, undos)
}

func (d *discovery) guardPrune() error {
	orphans, all := d.Counts().Orphaned, 0
	for _, known := range d.index.known {
		if known.holds {
			all++
		}
	}
	var why string
	switch {
	case !d.scan.whole() || d.Incremental != nil && !d.Full:
		return coord.Refuse("nothing is pruned, since a resumed or incremental scan does not see every item; add --full")
	case orphans == 0, d.MaxPrune != nil && orphans <= *d.MaxPrune:
		return nil
	case d.MaxPrune != nil:
		why = "that is more than --max-prune allows"
	case d.position == 0:
		why = "the source returned none"
	case d.nameless > 0:
		why = "rows failed that have no usable identity or are malformed, and may be those items"
	case orphans > pruneItems && orphans*100 > all*prunePercent:
		why = "that is more than a fifth"
	default:
		return nil
	}
	return coord.Refuse("refusing to prune %d of %d items: %s. If that is right, add --max-prune %[1]d", orphans, all, why)
}
