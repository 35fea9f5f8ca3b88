package discover

import (
	"context"
	"log/slog"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Without --max-prune, a prune is refused past both of these.
const (
	pruneItems   = 10
	prunePercent = 20
)

// gone reports whether this run has shown that an item is no longer to be migrated.
func (d *discovery) gone(k known) bool {
	return !k.is(present) && (d.complete || k.is(skipped|removed))
}

func (d *discovery) isOrphan(k known) bool { return k.is(hasRecords) && d.gone(k) }

func (d *discovery) countOrphans() {
	orphans := d.census.count(d.isOrphan)
	d.leader.Count(func(n *kv.Counts) { n.Orphaned = orphans })
}

// dropStaleFailures clears the failed rows, and the failed or pending items without a record, that are no longer to be migrated.
func (d *discovery) dropStaleFailures(ctx context.Context) error {
	if err := d.checker.flush(ctx); err != nil {
		return err
	}
	var entries []events.Entry
	dropIfStale := func(id item.Hash, identity item.Identity) {
		if k := d.census.known.Get(id); k.is(unfinished) && !k.is(hasRecords) && d.gone(k) {
			entries = append(entries, events.Entry{Identity: identity})
		}
	}
	for id, f := range d.census.failures {
		dropIfStale(id, f.identity)
	}
	for id, identity := range d.census.pending {
		dropIfStale(id, identity)
	}
	if d.complete {
		for row := range d.census.failedRows {
			entries = append(entries, events.Entry{Row: row})
		}
	}
	for _, entry := range entries {
		entry.Known, entry.Drop = true, true
		if err := d.leader.Add(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

// pruneAll runs once the items are written and the dependents have pruned their own.
func (d *discovery) pruneAll(ctx context.Context) error {
	if !d.opts.Prune {
		return nil
	}
	if err := d.guardPrune(); err != nil || d.leader.Counts().Orphaned == 0 {
		return err
	}
	return d.prune(ctx, nil)
}

// prune undoes all orphans or, early, only those whose keys items want. It then leaves those that must stay for now.
func (d *discovery) prune(ctx context.Context, early map[item.Hash]bool) error {
	for id := range early {
		d.census.known.At(id).flags |= pruneTried
	}
	// An orphan's key may now be another item's. The run that follows repairs that, and prunes.
	if reused, err := d.keysReused(ctx); err != nil || reused {
		return err
	}
	undos, inUse, err := d.planPrune(ctx, early)
	if err != nil {
		return err
	}
	if early != nil {
		undos = slices.DeleteFunc(undos, func(undo coord.Undo) bool { return inUse.Kept(undo.Identity) != nil })
		for _, undo := range undos {
			d.census.known.At(idOf(undo.Identity)).flags |= pruned
		}
	}
	if err := d.leader.ChangeState(ctx, func(s *kv.MigrationState) { s.NoteKeysChanged(d.leader.Run.Number) }); err != nil {
		return err
	}
	newestFirst := func(each func(coord.Undo) error) error {
		for _, undo := range slices.Backward(undos) {
			if err := each(undo); err != nil {
				return err
			}
		}
		return nil
	}
	return d.leader.AddUndos(ctx, newestFirst, slices.ContainsFunc(undos, func(undo coord.Undo) bool { return undo.Refers != nil }), inUse)
}

// planPrune gives the undos of the orphans, or only of some, oldest first, and finds those that have to stay.
func (d *discovery) planPrune(ctx context.Context, only map[item.Hash]bool) (undos []coord.Undo, inUse *coord.InUse, err error) {
	prunes := func(id item.Hash) bool {
		known := d.census.known.Get(id)
		return d.isOrphan(known) && !known.is(pruned) && (only == nil || only[id])
	}
	inUse = d.leader.InUse("--force")
	walk := func(ctx context.Context, each func(kv.Change) error) error {
		return d.m.Store.Skim(ctx, kv.Position{}, each)
	}
	if d.census.partial {
		walk = d.orphansOfChanges
	}
	err = walk(ctx, func(change kv.Change) error {
		id, t := item.HashText(change.Token), change.Tracking
		if len(t.Held()) == 0 {
			return nil
		}
		if !prunes(id) {
			inUse.Remains(t)
			return nil
		}
		undos = append(undos, coord.Undo{
			Identity: t.Identity, Prune: true, Refers: t.Refers,
			Stays: !slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return r.Before == nil }),
		})
		return inUse.Undoes(t, t.Held())
	})
	if err != nil || d.opts.Force {
		return undos, nil, err
	}
	// A follower has scanned each dependent under this definition, so one that calls no `ref` has no record that refers to any.
	dependents := slices.DeleteFunc(d.def.Dependents(), func(def *definition.Migration) bool { return d.changes != nil && len(def.Refs) == 0 })
	return undos, inUse, inUse.Find(ctx, dependents, nil)
}

// guardPrune refuses a prune that looks like a mistake.
func (d *discovery) guardPrune() error {
	orphans := d.leader.Counts().Orphaned
	all, doubt := d.sourceCounts()
	var why string
	switch {
	case !d.scan.whole() || d.def.Incremental != nil && !d.opts.Full:
		return coord.Refuse("nothing is pruned, since a resumed or incremental scan does not see every item; add --full")
	case orphans == 0, d.opts.MaxPrune != nil && orphans <= *d.opts.MaxPrune:
		return nil
	case d.opts.MaxPrune != nil:
		why = "that is more than --max-prune allows"
	case doubt != "":
		why = doubt
	case orphans > pruneItems && orphans*100 > all*prunePercent:
		why = "that is more than a fifth"
	default:
		return nil
	}
	return coord.Refuse("refusing to prune %d of %d items: %s. If that is right, add --max-prune %[1]d", orphans, all, why)
}

// sourceCounts gives how many items have records, and why those that seem gone may not be.
func (d *discovery) sourceCounts() (all int, doubt string) {
	if d.changes != nil {
		return d.leader.Counts().States.Total(), ""
	}
	switch {
	case d.position == 0:
		doubt = "the source returned none"
	case d.nameless > 0:
		doubt = "rows failed that have no usable identity or are malformed, and may be those items"
	}
	return d.census.count(func(k known) bool { return k.is(hasRecords) }), doubt
}

// confirmOrphans reads a paged source again before a prune, and considers the orphans that it has after all.
// Its pages are no snapshot, so an item that moved from a later page to an earlier one was never seen.
func (d *discovery) confirmOrphans(ctx context.Context) error {
	paged := d.def.MayMissRows(d.scan.pages)
	unseen := func(k known) bool { return k.is(hasRecords) && !k.is(present|skipped) }
	if !d.opts.Prune || !d.scan.whole() || !paged || d.census.count(unseen) == 0 {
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
		c := evaluate(d.def, &d.hasher, row)
		if c.entry.Identity == "" || !unseen(d.census.known.Get(c.id)) {
			return nil
		}
		return d.consider(ctx, &c)
	})
}
