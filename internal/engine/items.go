package engine

import (
	"context"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxSorted is how many items are listed by identity. More come in the order in which they were written.
const maxSorted = 100_000

// ListItems calls each for a migration's tracked items and failed rows: those in a state, or else
// all but the pruned. If there are ids, it takes only those items.
func ListItems(ctx context.Context, m *coord.Migration, state tracking.State, ids []item.Identity, each func(*tracking.Item) error) error {
	wanted := func(t *tracking.Item) bool { return t.State == state || state == "" && t.State != tracking.Pruned }
	emit := func(t *tracking.Item) error {
		// A process that knew fewer secrets may have stored the message.
		if t.Error != nil {
			t.Error.Message = secret.Redact(t.Error.Message)
		}
		return each(t)
	}
	emitAll := func(list []*tracking.Item, err error) error {
		for _, t := range list {
			if err == nil && wanted(t) {
				err = emit(t)
			}
		}
		return err
	}
	if ids != nil {
		if err := m.UpdateIndex(ctx); err != nil {
			return err
		}
		return emitAll(m.Lookup(ctx, ids...))
	}
	status, err := m.Status(ctx)
	if err != nil {
		return err
	}
	if status.Migrated+status.Failed+status.Pending > maxSorted {
		return m.Each(ctx, wanted, emit)
	}
	return emitAll(m.Tracked(ctx, wanted))
}
