package transfer

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxChunkBytes bounds the payloads in one commit.
const maxChunkBytes = 8 << 20

// Options say how to import.
type Options struct {
	// Force replaces tracking that is there.
	Force bool
	// Scratch is for a copy that a plan works on. It keeps the run numbers, and waits for no dead process.
	Scratch bool
}

// Reserve refuses all other runs of some migrations until each is imported, since the items of one
// may refer to those of another.
func Reserve(ctx context.Context, migrations []*coord.Migration, force bool) error {
	for _, m := range migrations {
		s, err := m.Status(ctx)
		if err != nil {
			return err
		}
		if n := s.Migrated + s.Failed + s.Pending; n > 0 && !force && !s.Run.State.Importing {
			return fmt.Errorf("%s: %w", m.Name, refuseOverwrite(n))
		}
	}
	for _, m := range migrations {
		_, err := m.Lead(ctx, coord.Plan{
			Run:     kv.Run{Kind: kv.Import},
			Tracked: func(kv.Change) error { return nil },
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
// the one with the latest run. Until an import has finished, nothing else can run.
func Import(ctx context.Context, m *coord.Migration, latest *kv.Run, read func(each func(Line) error) error, o Options) (coord.Report, error) {
	var present []string
	plan := coord.Plan{
		Run: kv.Run{Kind: kv.Import, Number: latest.Number + 1},
		Tracked: func(change kv.Change) error {
			if change.Tracking != nil {
				present = append(present, change.Token)
			}
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			if len(present) > 0 && !o.Force && !l.Run.State.Importing {
				return refuseOverwrite(len(present))
			}
			if err := l.ChangeState(ctx, func(s *kv.MigrationState) { s.Import(latest.State) }); err != nil {
				return err
			}
			for chunk := range slices.Chunk(present, kv.MaxItems) {
				if err := m.Store.Remove(ctx, l.Run, chunk); err != nil {
					return err
				}
			}
			w := &writer{leader: l, store: m.Store, scratch: o.Scratch}
			if err := read(func(line Line) error { return w.add(ctx, line) }); err != nil {
				return err
			}
			if err := w.flush(ctx); err != nil {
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
	if o.Scratch {
		plan.Run.Number = latest.Number
	}
	return m.Lead(ctx, plan)
}

// A writer stores items a commit at a time.
type writer struct {
	leader  *coord.Leader
	store   kv.Store
	scratch bool

	// items are not stored yet, and bytes is the size of their failures' payloads.
	items []*Item
	bytes int
}

func (w *writer) add(ctx context.Context, line Line) error {
	switch {
	case line.Past != nil && !w.scratch:
		return w.store.Archive(ctx, line.Past)
	case line.Vault != nil:
		return w.store.SetVault(ctx, w.leader.Run, *line.Vault)
	case line.Claim != nil:
		return w.addClaim(ctx, line.Claim, line.Intent)
	case line.Item == nil:
		return nil
	}
	w.items = append(w.items, line.Item)
	if line.Item.Failure != nil {
		w.bytes += len(line.Item.Failure.Payload)
	}
	if len(w.items) == kv.MaxItems || w.bytes > maxChunkBytes {
		return w.flush(ctx)
	}
	return nil
}

func (w *writer) flush(ctx context.Context) error {
	list, err := w.publishFailures(ctx, w.items)
	if err != nil || len(list) == 0 {
		return err
	}
	w.items, w.bytes = nil, 0
	w.leader.Count(func(c *kv.Counts) { c.Read, c.Created = c.Read+len(list), c.Created+len(list) })
	return w.store.Put(ctx, w.leader.Run, list...)
}

// publishFailures gives the items' tracking, pointing to their failures' new messages.
func (w *writer) publishFailures(ctx context.Context, items []*Item) (list []*tracking.Item, err error) {
	var failures []*events.Failure
	for _, it := range items {
		list = append(list, it.Tracking)
		if it.Failure != nil {
			it.Failure.Token = it.Tracking.Token()
			failures = append(failures, it.Failure)
		}
	}
	seq, err := w.leader.Migration.Failed.Publish(ctx, failures)
	for _, it := range items {
		if it.Failure != nil {
			it.Tracking.Error.Seq = seq
			seq++
		}
	}
	return list, err
}

// addClaim stores a claim as held, so that the next run recovers it.
func (w *writer) addClaim(ctx context.Context, claim *kv.Claim, items []*Item) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	intent, err := w.publishFailures(ctx, items)
	if err != nil {
		return err
	}
	existing, err := w.store.Claim(ctx, claim.Batch)
	if err != nil {
		return err
	}
	claim.InPlaceOf(existing)
	claim.Counts = kv.Counts{}
	if w.scratch {
		claim.WriteTimeoutMS = 0
	}
	return w.store.Intend(ctx, w.leader.Run, claim, intent)
}
