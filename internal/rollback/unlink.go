package rollback

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Unlink sets to null the references to migrations that run later, so that those can be rolled back first.
func Unlink(ctx context.Context, m *coord.Migration, o Options) (coord.Report, error) {
	linked := map[string]item.Identity{}
	return m.Lead(ctx, coord.Plan{
		Run:    kv.Run{Kind: kv.Rollback, Force: o.Force},
		Rebind: o.Rebind,
		Hooks:  o.Hooks,
		Tracked: func(_ context.Context, change kv.Change) error {
			t := change.Tracking
			delete(linked, change.Token)
			if t != nil && slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return r.Unlinked != nil }) {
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
