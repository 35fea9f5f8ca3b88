// Package rollback is the rollbacker: it undoes writes from tracking alone, and never reads the source.
package rollback

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Options say what to undo.
type Options struct {
	events.Command
	Rebind bool
	coord.Hooks

	mark kv.CommandPosition
}

// A selection is the items that a command is about.
type selection struct {
	m       *coord.Migration
	command events.Command
	ids     map[item.Identity]bool
}

func newSelection(m *coord.Migration, command events.Command) selection {
	s := selection{m, command, map[item.Identity]bool{}}
	for _, id := range command.IDs {
		s.ids[id] = false
	}
	return s
}

// takes reports whether an item is to be undone, and plans that.
func (s selection) takes(t *tracking.Item) (steps []batch.Step, failure *item.Failure, taken bool) {
	if len(s.ids) > 0 {
		if _, wanted := s.ids[t.Identity]; !wanted {
			return nil, nil, false
		}
		s.ids[t.Identity] = true
	}
	steps, failure = stepsFor(s.m, t, s.command.Run)
	return steps, failure, s.command.Run == 0 || steps != nil || failure != nil
}

func (s selection) warnOfUnknown() {
	for _, id := range slices.Sorted(maps.Keys(s.ids)) {
		if !s.ids[id] {
			slog.Warn("no tracked item has this identity", "migration", s.m.Name, "identity", id.String())
		}
	}
}

// Run leads a rollback to its end. Someone must serve the undo batches.
func Run(ctx context.Context, m *coord.Migration, o Options) (coord.Report, error) {
	report, emptied, err := lead(ctx, m, o)
	if err == nil && emptied && report.Failed == 0 {
		err = m.Clean(ctx, report.Run)
	}
	return report, err
}

// lead also reports whether the run took on all the tracking that there was.
func lead(ctx context.Context, m *coord.Migration, o Options) (report coord.Report, everything bool, err error) {
	selection := newSelection(m, o.Command)
	undos, contest := newUndoList(), contest{}
	everything = true
	report, err = m.Lead(ctx, coord.Plan{
		Run:    kv.Run{Kind: kv.Rollback, Force: o.Force, Whole: o.All, UndoRun: o.Run, Command: o.mark},
		Rebind: o.Rebind,
		Hooks:  o.Hooks,
		Tracked: func(_ context.Context, change kv.Change) error {
			t := change.Tracking
			if change.Was != "" {
				undos.withdraw(change.Token)
			}
			if t == nil {
				return nil
			}
			steps, failure, taken := selection.takes(t)
			everything = everything && taken && (o.Run == 0 || len(steps) == len(t.Records) &&
				!slices.ContainsFunc(steps, func(s batch.Step) bool { return s.Action == batch.Revert }))
			if taken {
				undos.add(coord.Undo{
					Identity: t.Identity, Row: t.Row, Revision: change.Revision, Tracking: change.Data,
					Drop: steps == nil && failure == nil, Refers: t.Refers,
					Stays: !slices.ContainsFunc(steps, func(s batch.Step) bool { return s.Action == batch.Undo && s.Prior.Before == nil }),
				})
			}
			return contest.note(m, t, steps)
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			selection.warnOfUnknown()
			if o.All {
				l.Skipped = new(0)
			}
			l.Count(func(c *kv.Counts) {
				for undo := range undos.newestFirst {
					if !undo.Drop {
						c.Read++
					}
				}
			})
			if err := contest.addUndos(ctx, l, undos.newestFirst); err != nil {
				return err
			}
			return l.RetryBlocked(ctx, func(ctx context.Context, blocked []*tracking.Item) (err error) {
				for i := 0; i < len(blocked) && err == nil; i++ {
					err = l.Add(ctx, l.RetryEntry(blocked[i]))
				}
				return err
			})
		},
	})
	return report, everything, err
}

// Unlink sets to null the references to migrations that run later, so that those can be rolled back first.
func Unlink(ctx context.Context, m *coord.Migration, o Options) (coord.Report, error) {
	linked := map[string]item.Identity{}
	return m.Lead(ctx, coord.Plan{
		Run:    kv.Run{Kind: kv.Rollback, Force: o.Force},
		Rebind: o.Rebind,
		Hooks:  o.Hooks,
		Tracked: func(_ context.Context, change kv.Change) error {
			t := change.Tracking
			if delete(linked, change.Token); t != nil && slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return r.Unlinked != nil }) {
				linked[change.Token] = t.Identity
			}
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			for _, id := range linked {
				if err := l.Add(ctx, events.Entry{Identity: id, Known: true, Unlink: true}); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// Forget drops a migration's tracking and leaves its destinations as they are.
func Forget(ctx context.Context, m *coord.Migration) (coord.Report, error) {
	var keys []string
	report, err := m.Lead(ctx, coord.Plan{
		Run: kv.Run{Kind: kv.Forget},
		Tracked: func(_ context.Context, change kv.Change) error {
			if change.Tracking != nil {
				keys = append(keys, change.Token)
			}
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			l.Skipped = new(0)
			for chunk := range slices.Chunk(keys, events.MaxBatch) {
				if err := m.Store.Remove(ctx, l.Run, chunk); err != nil {
					return err
				}
				l.Count(func(c *kv.Counts) { c.Read, c.Deleted = c.Read+len(chunk), c.Deleted+len(chunk) })
			}
			return nil
		},
	})
	if err == nil {
		err = m.Clean(ctx, report.Run)
	}
	return report, err
}
