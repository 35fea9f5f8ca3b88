package rollback

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
)

// Forget drops a migration's tracking and leaves its destinations as they are.
func Forget(ctx context.Context, m *coord.Migration) (coord.Report, error) {
	var tokens []string
	report, err := m.Lead(ctx, coord.Plan{
		Run: kv.Run{Kind: kv.Forget},
		Tracked: func(_ context.Context, change kv.Change) error {
			if change.Tracking != nil {
				tokens = append(tokens, change.Token)
			}
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			l.Skipped = new(0)
			for chunk := range slices.Chunk(tokens, events.MaxBatch) {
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
