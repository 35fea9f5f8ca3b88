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

// An ItemFilter picks tracked items. Without a State, it takes all but the pruned.
type ItemFilter struct {
	State tracking.State
	IDs   []item.Identity
}

func (f ItemFilter) takes(t *tracking.Item) bool {
	if f.State == "" {
		return t.State != tracking.Pruned
	}
	return t.State == f.State
}

// ListItems calls each for a migration's tracked items and failed rows.
func ListItems(ctx context.Context, m *coord.Migration, filter ItemFilter, each func(*tracking.Item) error) error {
	emit := func(t *tracking.Item) error {
		if !filter.takes(t) {
			return nil
		}
		// A process that knew fewer secrets may have stored the message.
		if t.Error != nil {
			t.Error.Message = secret.Redact(t.Error.Message)
		}
		return each(t)
	}
	emitAll := func(list []*tracking.Item, err error) error {
		for i := 0; err == nil && i < len(list); i++ {
			err = emit(list[i])
		}
		return err
	}
	if filter.IDs != nil {
		return emitAll(m.Lookup(ctx, filter.IDs...))
	}
	status, err := m.Status(ctx)
	if err != nil {
		return err
	}
	if status.Migrated+status.Failed+status.Pending > maxSorted {
		return m.Each(ctx, filter.takes, emit)
	}
	return emitAll(m.Tracked(ctx, filter.takes))
}
