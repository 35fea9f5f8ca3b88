package discover

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

var errLimitReached = errors.New("the limit is reached")

func (d *discovery) limitReached() bool { return d.opts.Limit > 0 && d.taken >= d.opts.Limit }

// considerRow takes one row of the source, or one that a failure has stored.
func (d *discovery) considerRow(ctx context.Context, row connector.Row) error {
	if row.PageEnd {
		return d.checkpoint(ctx, row.Resume)
	}
	c := evaluate(d.def, &d.hasher, row)
	if err := d.consider(ctx, &c); err != nil {
		return err
	}
	return d.serveSharers(ctx)
}

// consider counts an item, and leaves it out, has it wait for its references, or sends it on.
// It gives errLimitReached once --limit allows no more.
func (d *discovery) consider(ctx context.Context, c *candidate) error {
	d.noteItem(c)
	if err := d.census.lookUp(ctx, d.leader, c); err != nil {
		return err
	}
	repeat, duplicate := d.census.visit(c)
	if repeat {
		if d.isAskedFor(c) {
			d.leader.Count(func(n *kv.Counts) { n.Repeats++ })
		}
		return nil
	}
	if duplicate {
		c.entry.Error, c.rowOnly = c.duplicateFailure(), true
	}
	if _, named := d.seenIDs[c.entry.Identity]; named {
		d.seenIDs[c.entry.Identity] = true
	}
	if !d.isAskedFor(c) {
		return d.leaveOut(c)
	}
	if c.skipped {
		d.skipped++
		d.leader.Count(func(n *kv.Counts) { n.Read, n.Skipped = n.Read+1, n.Skipped+1 })
		return nil
	}
	d.leader.Count(func(n *kv.Counts) { n.Read++ })

	if c.rowOnly {
		c.entry.Row, c.entry.Known, c.entry.Version = d.position, d.census.failedRows[d.position], item.Hash{}
		delete(d.census.failedRows, d.position)
		if !duplicate {
			d.nameless++
		}
	} else {
		c.entry.Known, c.entry.Version = d.census.known.Get(c.id).is(tracked), d.versionOf(c)
	}
	if d.def.Ordered != nil {
		return d.lineUp(ctx, c)
	}
	awaits, err := d.resolveAsRead(c)
	if err != nil {
		return err
	}
	if awaits.any() {
		return d.waiters.add(c)
	}
	if _, err := d.sendIfChanged(ctx, c); err != nil {
		return err
	}
	if d.limitReached() {
		return errLimitReached
	}
	return nil
}

// isAskedFor reports whether --id and --failed take an item.
func (d *discovery) isAskedFor(c *candidate) bool {
	if _, named := d.seenIDs[c.entry.Identity]; len(d.seenIDs) > 0 && !named {
		return false
	}
	return !d.opts.OnlyFailed || c.rowOnly || d.census.known.Get(c.id).is(unfinished)
}

// versionOf adds to the version of an item as read all else that decides its records, but its references.
func (d *discovery) versionOf(c *candidate) item.Hash {
	return d.leader.Run.WithGeneration(c.entry.Version.With(d.m.Mapping))
}

// resolveAsRead answers an item's references during the scan, unless it has to wait for some.
func (d *discovery) resolveAsRead(c *candidate) (awaited, error) {
	if c.entry.Error != nil || len(d.def.Refs) == 0 {
		return awaited{}, nil
	}
	// Only an item that this scan found unchanged is sure to keep its key.
	resolved, awaits, err := d.refs.resolve(c.entry, c.value, func(id item.Hash) bool { return !d.census.known.Get(id).is(unchanged) })
	if !awaits.any() {
		c.entry = resolved
	}
	return awaits, err
}

// isUnchanged reports whether an item whose references are answered needs no write.
func (d *discovery) isUnchanged(c *candidate) bool {
	return c.entry.Error == nil && !d.opts.Update && d.census.isCurrent(c)
}

// dropPastLimit takes back so many items that were read, and that --limit leaves out. The scan then does not count as finished.
func (d *discovery) dropPastLimit(items int) {
	d.leader.Count(func(n *kv.Counts) { n.Read -= items })
	d.leader.FinishedScan, d.leader.Skipped = nil, nil
}

// noteItem takes in what every row tells of the source, whatever becomes of it.
func (d *discovery) noteItem(c *candidate) {
	d.position++
	d.scan.noteMark(c.value)
	if fields, ok := c.value.(item.Object); ok && len(d.unmet) > 0 {
		d.unmet = slices.DeleteFunc(d.unmet, func(name string) bool {
			_, has := fields[name]
			return has
		})
	}
}

// sendIfChanged passes an item whose references are answered to the keyChecker, unless it needs no work.
func (d *discovery) sendIfChanged(ctx context.Context, c *candidate) (changed bool, _ error) {
	switch {
	case c.entry.Error != nil:
	case !d.isUnchanged(c):
		if err := d.fields.allowWrite(c.entry.Known); err != nil {
			return false, err
		}
		d.taken++
	default:
		if len(d.def.Refs) > 0 {
			d.census.known.At(c.id).flags |= unchanged
		}
		if !d.rechecksContent() {
			d.leader.Count(func(n *kv.Counts) { n.Unchanged++ })
			return false, nil
		}
		c.entry.Recheck = true
	}
	if err := c.encodePayload(); err != nil && c.entry.Error == nil {
		c.entry.Error = item.Fail(item.Invalid, "%s: %v", c.at, err)
	}
	return !c.entry.Recheck, d.checker.add(ctx, c)
}

// rechecksContent reports whether an unchanged item may name a file whose bytes have changed.
// A `version` says that they change only with it.
func (d *discovery) rechecksContent() bool {
	return d.def.Version == nil && d.opts.Limit == 0 && slices.ContainsFunc(d.m.Targets, func(t *coord.Target) bool { return t.Traits.Fetches })
}
