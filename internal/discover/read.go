package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// slowSource is how long items wait for their batch to fill.
const slowSource = 500 * time.Millisecond

var errEnough = errors.New("the limit is reached")

// read passes the source's rows to take while it is still being read.
func (d *discovery) read(ctx context.Context, source sources.Reader, take func(connector.Row) error) error {
	reading, stop := context.WithCancel(ctx)
	inbox, ended := newInbox(), make(chan struct{})
	var sourceErr error
	go func() {
		defer close(ended)
		defer close(inbox.arrived)
		sourceErr = source.Read(reading, func(row connector.Row) error { return inbox.put(reading, row) })
	}()
	defer func() {
		stop()
		<-ended
	}()

	ticker := time.NewTicker(slowSource)
	defer ticker.Stop()
	var rows []connector.Row
	for batches := 0; ; {
		var err error
		select {
		case _, open := <-inbox.arrived:
			switch {
			case !open && sourceErr != nil:
				return fmt.Errorf("source: %w", sourceErr)
			case !open:
				return nil
			}
			rows = inbox.take(rows)
			for i := 0; i < len(rows) && err == nil; i++ {
				err = take(rows[i])
			}
		case <-ticker.C:
			if batches == d.leader.Batches() && len(inbox.arrived) == 0 {
				if err = d.sifter.flush(ctx); err == nil {
					err = d.leader.Flush(ctx)
				}
			}
			batches = d.leader.Batches()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (d *discovery) considerRow(ctx context.Context, row connector.Row) error {
	if row.PageEnd {
		return d.checkpoint(ctx, row.Resume)
	}
	return d.consider(ctx, d.judge.judge(row))
}

// consider decides what becomes of one item.
func (d *discovery) consider(ctx context.Context, c candidate) error {
	d.position++
	d.scan.see(c.value)
	if fields, ok := c.value.(item.Object); ok && len(d.unmet) > 0 {
		d.unmet = slices.DeleteFunc(d.unmet, func(name string) bool { _, has := fields[name]; return has })
	}
	repeat, duplicate := d.index.see(&c)
	if repeat {
		return nil
	}
	known := d.index.known.Get(c.key)
	if _, wanted := d.wanted[c.identity]; wanted {
		d.wanted[c.identity] = true
	} else if len(d.wanted) > 0 {
		return nil
	}
	if duplicate {
		c.failure, c.rowOnly = duplicateFailure(c), true
	}
	if d.opts.OnlyFailed && !known.unfinished && !c.rowOnly {
		return nil
	}
	if c.skipped {
		d.skipped++
		d.leader.Count(func(n *kv.Counts) { n.Read, n.Skipped = n.Read+1, n.Skipped+1 })
		return nil
	}
	d.leader.Count(func(n *kv.Counts) { n.Read++ })

	entry := events.Entry{Identity: c.identity, Version: d.leader.Run.Stamp(c.version.With(d.m.Mapping)), Known: known.tracked, Types: c.types, Error: c.failure, Partial: c.partial}
	if c.rowOnly {
		entry.Row, entry.Known, entry.Version = d.position, d.index.rows[d.position], item.Hash{}
		if delete(d.index.rows, d.position); !duplicate {
			d.nameless++
		}
	}
	if entry.Error == nil && len(d.def.Refs) > 0 {
		// Only an item that this scan found unchanged is sure to keep its key.
		resolved, waits := d.refs.resolve(entry, c.value, func(target item.Hash) bool { return !d.index.known.Get(target).firm })
		if waits.some() {
			return d.waiters.add(entry, c)
		}
		entry = resolved
	}
	if _, err := d.offer(ctx, entry, c); err != nil || !d.enough() {
		return err
	}
	return errEnough
}

func (d *discovery) enough() bool { return d.opts.Limit > 0 && d.taken >= d.opts.Limit }

// offer queues an item that is counted as read, unless it is unchanged and names no bytes to recheck.
func (d *discovery) offer(ctx context.Context, entry events.Entry, c candidate) (changed bool, err error) {
	if known := d.index.known.Get(c.key); entry.Error == nil && known.current == half(entry.Version[:]) && !d.opts.Update {
		if len(d.def.Refs) > 0 {
			d.index.known.At(c.key).firm = true
		}
		if !d.rechecks() {
			d.leader.Count(func(n *kv.Counts) { n.Unchanged++ })
			return false, nil
		}
		entry.Recheck = true
	} else if entry.Error == nil {
		if err := d.watch.allowWrite(entry.Known); err != nil {
			return false, err
		}
		d.taken++
	}
	if entry.Payload, err = c.payload(); err != nil && entry.Error == nil {
		entry.Error = item.Fail(item.Invalid, "%s: %v", c.at, err)
	}
	return !entry.Recheck, d.sifter.add(ctx, entry, c)
}

// rechecks reports whether an unchanged item may name bytes that have changed. A `version` says that they change only with it.
func (d *discovery) rechecks() bool {
	return d.def.Version == nil && d.opts.Limit == 0 && slices.ContainsFunc(d.m.Targets, func(t *coord.Target) bool { return t.Traits.Fetches })
}
