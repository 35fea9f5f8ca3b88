// Package rollback is the rollbacker: it undoes writes from tracking alone, and never reads the source.
//
// Start at Run, which leads a rollback and queues its undos. The replicas' side is work, in undo.go, and
// stepsFor there decides for both what undoing an item takes. A Commander calls Run for published commands.
package rollback

import (
	"context"
	"errors"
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
	// Together lists the migrations that the same command undoes next, and whose records may refer to this one's in a cycle.
	Together []*coord.Migration
	// Unlinked lists those that it undoes later, and whose references to this one it has cleared.
	Unlinked []*coord.Migration
	// Forces reports whether the undo of one of those is forced.
	Forces func(*coord.Migration) bool
	// IgnoreDependents also deletes the records that others refer to.
	IgnoreDependents bool
	// Position is set if the command came from the stream.
	Position kv.CommandPosition
	coord.Hooks
}

// A planner turns tracking into the undos that a command asks for.
type planner struct {
	m        *coord.Migration
	command  events.Command
	together []*coord.Migration
	unlinked []*coord.Migration
	forces   func(*coord.Migration) bool
	// ignoresUse says that references keep no record.
	ignoresUse bool
	// seenIDs has the command's identities, and says which of them tracking has.
	seenIDs map[item.Identity]bool
	// undos counts the items that have something to undo, and someRefer says that one refers to another.
	undos     int
	someRefer bool
	// othersRefer says that an item which the command is not about does.
	othersRefer bool
	putBacks    putBacks
	// named holds the undos of the command's identities, oldest first.
	named []coord.Undo
	// leavesTracking says that some tracking stays even if every undo succeeds.
	leavesTracking bool
}

func newPlanner(m *coord.Migration, o Options) *planner {
	p := &planner{
		m: m, command: o.Command, together: o.Together, unlinked: o.Unlinked, forces: o.Forces, ignoresUse: o.IgnoreDependents,
		seenIDs: map[item.Identity]bool{}, putBacks: putBacks{},
	}
	for _, id := range o.IDs {
		p.seenIDs[id] = false
	}
	return p
}

// Run leads a rollback to its end. Someone must serve the undo batches.
// Where nothing of a run can be undone, it only reports why, and opens no run of its own.
func Run(ctx context.Context, m *coord.Migration, o Options) (coord.Report, error) {
	p := newPlanner(m, o)
	switch left, err := p.allLeft(ctx, o.Position); {
	case err != nil:
		return coord.Report{Name: m.Name, Kind: kv.Rollback, Phase: kv.Stopped}, err
	case left.Failed > 0:
		return coord.Report{Name: m.Name, Kind: kv.Rollback, Phase: kv.Done, Counts: left}, nil
	}
	report, err := m.Lead(ctx, coord.Plan{
		Run:     kv.Run{Kind: kv.Rollback, Force: o.Force, Whole: o.All, UndoRun: o.Run, Command: o.Position, CommandID: o.ID},
		Rebind:  o.Rebind,
		Hooks:   o.Hooks,
		Tracked: p.add,
		Work:    p.queue,
	})
	if err == nil && !p.leavesTracking && report.Failed == 0 {
		err = m.Clean(ctx, report.Run)
	}
	return report, err
}

// isAbout reports whether the command names an item, or names none.
func (p *planner) isAbout(id item.Identity) bool {
	_, asked := p.seenIDs[id]
	return asked || len(p.seenIDs) == 0
}

// undoOf plans the undo of one item, and reports whether the command is about it.
func (p *planner) undoOf(change kv.Change) (undo coord.Undo, steps []batch.Step, wanted bool) {
	t := change.Tracking
	if !p.isAbout(t.Identity) {
		return undo, nil, false
	}
	steps, failure := stepsFor(p.m, t, p.command.Run)
	undo = coord.Undo{
		Identity: t.Identity, Row: t.Row, Tracking: change.Entry, Refers: t.Refers, Error: failure,
		Drop: steps == nil && failure == nil, Stays: !slices.ContainsFunc(steps, deletes),
	}
	return undo, steps, p.command.Run == 0 || !undo.Drop
}

func deletes(step batch.Step) bool { return step.Action == batch.Undo && step.Prior.Before == nil }

// add takes in what has to be known of an item before the first undo is queued.
func (p *planner) add(change kv.Change) error {
	t := change.Tracking
	if _, asked := p.seenIDs[t.Identity]; asked {
		p.seenIDs[t.Identity] = true
	}
	undo, steps, wanted := p.undoOf(change)
	if !wanted || p.command.Run > 0 && (len(steps) != len(t.Records) || hasAction(steps, batch.Revert)) {
		p.leavesTracking = true
	}
	if wanted && !undo.Drop {
		p.undos++
	}
	if wanted && len(p.seenIDs) > 0 {
		undo.Tracking = slices.Clone(undo.Tracking)
		p.named = append(p.named, undo)
	}
	p.someRefer = p.someRefer || wanted && t.Refers != nil
	p.othersRefer = p.othersRefer || !wanted && t.Refers != nil
	return p.putBacks.note(p.m, t, steps)
}

// newestFirst reads tracking again for the undos, which may be too many to keep unless the command names them.
func (p *planner) newestFirst(ctx context.Context, run *kv.Run) coord.Undos {
	return func(each func(coord.Undo) error) error {
		if len(p.seenIDs) > 0 {
			for _, undo := range slices.Backward(p.named) {
				if err := each(undo); err != nil {
					return err
				}
			}
			return nil
		}
		return p.glanceBack(ctx, run, func(change kv.Change) error {
			if undo, _, wanted := p.undoOf(change); wanted {
				// A few undos of each segment would otherwise keep them all in memory.
				undo.Tracking = slices.Clone(undo.Tracking)
				return each(undo)
			}
			return nil
		})
	}
}

// glanceBack passes on tracking as it was when the run began, newest first.
func (p *planner) glanceBack(ctx context.Context, run *kv.Run, each func(kv.Change) error) error {
	err := p.m.Store.GlanceBack(ctx, run, each)
	if errors.Is(err, kv.ErrConflict) {
		return kv.ErrEnded
	}
	return err
}

// queue adds the undos to the run, and tries again those that other records have blocked.
func (p *planner) queue(ctx context.Context, l *coord.Leader) error {
	for _, id := range slices.Sorted(maps.Keys(p.seenIDs)) {
		if !p.seenIDs[id] {
			slog.Warn("no tracked item has this identity", "migration", p.m.Name, "identity", id.String())
		}
	}
	if p.command.All {
		l.Skipped = new(0)
	}
	if l.Repaired {
		p.undos, p.named = 0, nil
		if err := p.m.Store.Glance(ctx, p.add); err != nil {
			return err
		}
	}
	l.Count(func(c *kv.Counts) { c.Read = p.undos })
	inUse, err := p.findInUse(ctx, l)
	if err != nil {
		return err
	}
	if err := p.putBacks.addUndos(ctx, l, p.newestFirst(ctx, l.Run), p.someRefer, inUse); err != nil {
		return err
	}
	if err := p.retryBlocked(ctx, l); err != nil {
		return err
	}
	return p.reinstateBlocked(ctx, l)
}

func (p *planner) retryBlocked(ctx context.Context, l *coord.Leader) error {
	return l.RetryBlocked(ctx, func(ctx context.Context, blocked []*tracking.Item) error {
		leaving, err := p.findLeaving(ctx, blocked, l.Postponed())
		if err != nil {
			return err
		}
		for _, t := range blocked {
			entry := l.RetryEntry(t)
			entry.Refs = leaving[t.Identity]
			if err := l.Add(ctx, entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// Unlink sets to null the references to migrations that run later, so that those can be rolled back first.
func Unlink(ctx context.Context, m *coord.Migration, o Options) (coord.Report, error) {
	linked := map[string]item.Identity{}
	return m.Lead(ctx, coord.Plan{
		Run:    kv.Run{Kind: kv.Rollback, Force: o.Force},
		Rebind: o.Rebind,
		Hooks:  o.Hooks,
		Tracked: func(change kv.Change) error {
			t := change.Tracking
			delete(linked, change.Token)
			if isLinked(t) {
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
	items := 0
	report, err := m.Lead(ctx, coord.Plan{
		Run:      kv.Run{Kind: kv.Forget},
		Discards: true,
		Tracked: func(kv.Change) error {
			items++
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			l.Skipped = new(0)
			if err := l.ReplaceTracking(ctx, func(func(tracking.Entry) error) error { return nil }); err != nil {
				return err
			}
			l.Count(func(c *kv.Counts) { c.Read, c.Deleted = items, items })
			return l.ChangeState(ctx, (*kv.MigrationState).FinishImport)
		},
	})
	if err == nil {
		err = m.Clean(ctx, report.Run)
	}
	return report, err
}
