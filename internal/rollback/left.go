package rollback

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// An item that the undo of one run leaves untouched is reported as failed, and stays as well migrated as it was.
// A batch sees to that for most. This file has the two cases that it cannot see.

// errFound ends a scan early.
var errFound = errors.New("found")

// allLeft counts the items as failed if tracking shows that none of a run can be undone. Otherwise it counts nothing.
// To open a rollback for those would void the high-water mark and halt a follower.
func (p *planner) allLeft(ctx context.Context, position kv.CommandPosition) (left kv.Counts, _ error) {
	if p.command.Run == 0 {
		return left, nil
	}
	latest, err := p.m.Store.Run(ctx)
	if err != nil {
		return left, err
	}
	refused := latest.State.Importing || position.Seq > 0 && latest.State.Spent.Covers(position)
	if refused || latest.Live() && !latest.IsWindow() {
		return left, nil
	}
	err = p.m.Store.Glance(ctx, func(change kv.Change) error {
		switch undo, _, wanted := p.undoOf(change); {
		case wanted && undo.Error == nil:
			return errFound
		case wanted:
			left.Read++
			left.Fail(undo.Identity.String(), undo.Error)
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return kv.Counts{}, nil
	}
	return left, err
}

// reinstateBlocked makes the untouched items that stay blocked migrated again. Their failures were stored only for the retries.
func (p *planner) reinstateBlocked(ctx context.Context, l *coord.Leader) error {
	blocked := map[item.Identity]*tracking.Item{}
	for _, t := range l.Blocked() {
		blocked[t.Identity] = t
	}
	if p.command.Run == 0 || len(blocked) == 0 {
		return nil
	}
	return p.glanceBack(ctx, l.Run, func(change kv.Change) error {
		was, now := change.Tracking, blocked[change.Tracking.Identity]
		if now == nil || was.State != tracking.Migrated || !sameRecords(was, now) {
			return nil
		}
		return l.Add(ctx, events.Entry{Identity: was.Identity, Version: was.Version, Known: true, Reinstate: true})
	})
}

func sameRecords(a, b *tracking.Item) bool {
	return len(a.Records) == len(b.Records) && !slices.ContainsFunc(a.Records, func(r *tracking.Record) bool {
		return !slices.ContainsFunc(b.Records, func(other *tracking.Record) bool {
			return other.Destination == r.Destination && other.State == r.State && slices.Equal(other.Key, r.Key) && slices.Equal(other.Runs, r.Runs)
		})
	})
}
