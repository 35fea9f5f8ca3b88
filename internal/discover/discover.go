// Package discover is the discoverer: it compares a source with tracking, and queues what
// needs a write. It alone sees every item, so it also finds duplicates, collisions and orphans.
package discover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// slowSource is how long items wait for their batch to fill.
const slowSource = 500 * time.Millisecond

// Options narrow a run, or widen what it may do.
type Options struct {
	// Failed, IDs and Limit take only failed or pending items, those items, or so many that need a write.
	Failed bool
	IDs    []item.Identity
	Limit  int

	Update, Force, Rebind, NoWait bool
	MaxFailures                   *int
	coord.Hooks
}

var errEnough = errors.New("the limit is reached")

// A discovery is the state of one scan.
type discovery struct {
	*coord.Leader
	Options
	index  *index
	judge  judge
	sifter *sifter
	wanted map[item.Identity]bool

	// position counts the items of the source.
	position int
	// taken counts the items that need a write, and skipped those that `where` left out.
	taken, skipped int
}

// Run migrates what is new or changed in source. Someone must serve the batches.
func Run(ctx context.Context, m *coord.Migration, source sources.Source, o Options) (coord.Report, error) {
	return lead(ctx, m, kv.Migrate, o, func(ctx context.Context, d *discovery) error {
		if m.Duplicates == definition.FailSource {
			source = withoutDuplicates{source, d.judge}
		}
		err := d.read(ctx, source, d.judge.one)
		complete := err == nil && len(o.IDs) == 0
		if errors.Is(err, errEnough) {
			err = d.sifter.flush(ctx)
		}
		if err != nil {
			return err
		}
		if complete && !o.Failed {
			d.Skipped = &d.skipped
		}
		for _, id := range o.IDs {
			if !d.wanted[id] && o.Limit == 0 {
				slog.Warn("the source has no item with this identity", "migration", m.Name, "identity", id.String())
			}
		}
		return d.conclude(ctx, complete)
	})
}

func lead(ctx context.Context, m *coord.Migration, kind kv.Kind, o Options, work func(context.Context, *discovery) error) (coord.Report, error) {
	d := &discovery{Options: o, index: newIndex(m), judge: judge{m.Migration}, wanted: map[item.Identity]bool{}}
	for _, id := range o.IDs {
		d.wanted[id] = false
	}
	if o.MaxFailures == nil {
		o.MaxFailures = m.MaxFailures
	}
	return m.Lead(ctx, coord.Plan{
		Run:     kv.Run{Kind: kind, Force: o.Force, Update: o.Update, MaxFailures: o.MaxFailures},
		Rebind:  o.Rebind,
		NoWait:  o.NoWait,
		Hooks:   o.Hooks,
		Tracked: d.index.add,
		Work: func(ctx context.Context, l *coord.Leader) error {
			d.Leader, d.sifter = l, newSifter(l, d.index)
			for _, keys := range d.index.keys {
				if err := keys.flush(ctx); err != nil {
					return err
				}
			}
			return work(ctx, d)
		},
	})
}

// read judges the source's rows while it is still being read.
func (d *discovery) read(ctx context.Context, source sources.Source, expand func(sources.Row, func(candidate) error) error) error {
	reading, stop := context.WithCancel(ctx)
	rows := make(chan sources.Row, 64)
	var sourceErr error
	go func() {
		defer close(rows)
		sourceErr = source.Read(reading, func(row sources.Row) error {
			select {
			case rows <- row:
				return nil
			case <-reading.Done():
				return reading.Err()
			}
		})
	}()
	defer func() {
		for stop(); ; {
			if _, open := <-rows; !open {
				return
			}
		}
	}()

	ticker := time.NewTicker(slowSource)
	defer ticker.Stop()
	consider := func(c candidate) error { return d.consider(ctx, c) }
	for batches := 0; ; {
		var err error
		select {
		case row, open := <-rows:
			if !open && sourceErr != nil {
				return fmt.Errorf("source: %w", sourceErr)
			} else if !open {
				return d.sifter.flush(ctx)
			}
			if !row.PageEnd {
				err = expand(row, consider)
			}
		case <-ticker.C:
			if batches == d.Batches() && len(rows) == 0 {
				if err = d.sifter.flush(ctx); err == nil {
					err = d.Flush(ctx)
				}
			}
			batches = d.Batches()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// consider decides what becomes of one item.
func (d *discovery) consider(ctx context.Context, c candidate) error {
	d.position++
	repeat, duplicate := d.index.see(&c)
	if repeat {
		return nil
	}
	known := d.index.known[c.key]
	if _, wanted := d.wanted[c.identity]; wanted {
		d.wanted[c.identity] = true
	} else if len(d.wanted) > 0 {
		return nil
	}
	if duplicate {
		c.failure, c.rowOnly = duplicateFailure(c), true
	}
	if d.Options.Failed && !known.unfinished && !c.rowOnly {
		return nil
	}

	entry := events.Entry{Identity: c.identity, Version: d.Run.Stamp(c.version.With(d.Mapping)), Known: known.tracked, Error: c.failure}
	switch {
	case c.skipped:
		d.skipped++
		d.Count(func(n *kv.Counts) { n.Read, n.Skipped = n.Read+1, n.Skipped+1 })
		return nil
	case c.rowOnly:
		entry.Row, entry.Known, entry.Version = d.position, d.index.rows[d.position], item.Hash{}
		delete(d.index.rows, d.position)
	case c.failure == nil && known.current == entry.Version && !d.Update:
		d.Count(func(n *kv.Counts) { n.Read, n.Unchanged = n.Read+1, n.Unchanged+1 })
		return nil
	case c.failure == nil:
		d.taken++
	}
	if entry.Payload = c.raw; c.raw == nil && c.value != nil {
		var err error
		if entry.Payload, err = item.Encode(c.value); err != nil && entry.Error == nil {
			entry.Error = item.Fail(item.Invalid, "%s: %v", c.at, err)
		}
	}
	d.Count(func(n *kv.Counts) { n.Read++ })
	if err := d.sifter.add(ctx, entry, c); err != nil {
		return err
	}
	if d.Limit > 0 && d.taken >= d.Limit {
		return errEnough
	}
	return nil
}

// conclude counts the orphans, and clears failures whose row or item is no longer to be migrated.
func (d *discovery) conclude(ctx context.Context, complete bool) error {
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
