package transfer

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxChunkBytes bounds the payloads in one commit.
const maxChunkBytes = 8 << 20

// Reserve refuses all other runs of some migrations until each is imported, since the items of one
// may refer to those of another.
func Reserve(ctx context.Context, migrations []*coord.Migration, force bool) error {
	for _, m := range migrations {
		if force {
			break
		}
		s, err := m.Status(ctx)
		if err != nil {
			return err
		}
		if n := s.Migrated + s.Failed + s.Pending; n > 0 && !s.Run.State.Importing {
			return fmt.Errorf("%s: %w", m.Name, refuseOverwrite(n))
		}
	}
	for _, m := range migrations {
		_, err := m.Lead(ctx, coord.Plan{
			Run:      kv.Run{Kind: kv.Import},
			Discards: force,
			Tracked:  func(kv.Change) error { return nil },
			Work: func(ctx context.Context, l *coord.Leader) error {
				return l.ChangeState(ctx, (*kv.MigrationState).BeginImport)
			},
		})
		if err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	return nil
}

func refuseOverwrite(items int) error {
	return coord.Refuse("it has tracking for %d items here already; --force replaces that with the export's", items)
}

// Import makes a migration's tracking that of an export. read gives the lines that follow
// the one with the latest run. Until an import has finished, nothing else can run. force replaces tracking that is there.
func Import(ctx context.Context, m *coord.Migration, latest *kv.Run, read func(each func(Line) error) error, force bool) (coord.Report, error) {
	present := 0
	plan := coord.Plan{
		Run:      kv.Run{Kind: kv.Import, Number: latest.Number + 1},
		Discards: force,
		Tracked: func(kv.Change) error {
			present++
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			if present > 0 && !force && !l.Run.State.Importing {
				return refuseOverwrite(present)
			}
			if err := l.ChangeState(ctx, func(s *kv.MigrationState) { s.Import(latest.State) }); err != nil {
				return err
			}
			w := &writer{leader: l, store: m.Store}
			if err := w.write(ctx, read); err != nil {
				return err
			}
			if latest.Live() {
				latest.Phase, latest.Reason = kv.Stopped, "it had not finished when it was exported"
			}
			if err := m.Store.Archive(ctx, latest); err != nil {
				return err
			}
			return l.ChangeState(ctx, (*kv.MigrationState).FinishImport)
		},
	}
	return m.Lead(ctx, plan)
}

// A writer stores the lines of one migration.
type writer struct {
	leader *coord.Leader
	store  kv.Store
	// addEntry takes the tracking of each item, and seen has their tokens.
	addEntry func(tracking.Entry) error
	seen     compact.Table[bool]
	// items are not passed on yet, and bytes is the size of their entries and their failures' payloads.
	items []*Item
	bytes int
	// claims are the lines that have one. Their intents replace the items' tracking, so they are stored last.
	claims []Line
}

func (w *writer) write(ctx context.Context, read func(each func(Line) error) error) error {
	err := w.leader.ReplaceTracking(ctx, func(add func(tracking.Entry) error) error {
		w.addEntry = add
		if err := read(func(line Line) error { return w.add(ctx, line) }); err != nil {
			return err
		}
		return w.flush(ctx)
	})
	for _, line := range w.claims {
		if err == nil {
			err = w.addClaim(ctx, line.Claim, line.Intent)
		}
	}
	return err
}

func (w *writer) add(ctx context.Context, line Line) error {
	switch {
	case line.Past != nil:
		return w.store.Archive(ctx, line.Past)
	case line.Vault != nil:
		return w.store.SetVault(ctx, w.leader.Run, *line.Vault)
	case line.Claim != nil:
		w.claims = append(w.claims, line)
		return nil
	case line.Item == nil:
		return nil
	}
	w.items = append(w.items, line.Item)
	w.bytes += len(line.Item.entry)
	if line.Item.Failure != nil {
		w.bytes += len(line.Item.Failure.Payload)
	}
	if len(w.items) == broker.MaxCommit || w.bytes > maxChunkBytes {
		return w.flush(ctx)
	}
	return nil
}

func (w *writer) flush(ctx context.Context) error {
	list := w.items
	if err := w.publishFailures(ctx, list); err != nil {
		return err
	}
	w.items, w.bytes = nil, 0
	w.leader.Count(func(c *kv.Counts) { c.Read, c.Created = c.Read+len(list), c.Created+len(list) })
	for _, it := range list {
		if err := w.addItem(it); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) addItem(it *Item) (err error) {
	entry := it.entry
	if entry == nil {
		entry, err = it.Tracking.AppendEntry(nil)
		if err != nil {
			return err
		}
	}
	again := w.seen.At(item.HashText(entry.Token()))
	if *again {
		return fmt.Errorf("the export has %s twice; export again", entry.Token())
	}
	*again = true
	return w.addEntry(entry)
}

// publishFailures points the items' tracking to their failures' new messages.
func (w *writer) publishFailures(ctx context.Context, items []*Item) error {
	var failures []*events.Failure
	for _, it := range items {
		if it.Failure != nil {
			it.Failure.Token = it.Tracking.Token()
			failures = append(failures, it.Failure)
		}
	}
	seqs, err := w.leader.Migration.Failed.Publish(ctx, failures)
	if err != nil {
		return err
	}
	for _, it := range items {
		if it.Failure != nil {
			it.Tracking.Error.Seq, seqs = seqs[0], seqs[1:]
		}
	}
	return nil
}

// addClaim stores a claim as held, so that the next run recovers it.
func (w *writer) addClaim(ctx context.Context, claim *kv.Claim, items []*Item) error {
	if err := w.publishFailures(ctx, items); err != nil {
		return err
	}
	var intent []*tracking.Item
	for _, it := range items {
		it.Tracking.Stored = w.seen.Get(item.HashText(it.Tracking.Token()))
		intent = append(intent, it.Tracking)
	}
	claim.Counts = kv.Counts{}
	return w.store.PutClaim(ctx, w.leader.Run, claim, intent)
}
