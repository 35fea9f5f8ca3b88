package coord

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/tracking"
)

// ShowKeptKeys tells the connector if a witness shows that the destination keeps the keys that it is sent.
// A create that got no answer and is not under its key can then be sent again.
func (t *Target) ShowKeptKeys(ctx context.Context) error {
	keeper, ok := t.Connector.(connector.KeyKeeper)
	if !ok || !t.Traits.AssignsKeys {
		return nil
	}
	known, _ := t.witnesses.state()
	for _, w := range known {
		tracked, err := t.migration.Lookup(ctx, w.item)
		if err != nil {
			return err
		}
		if len(tracked) > 0 && slices.ContainsFunc(tracked[0].Records, t.madeUnderMappedKey) {
			keeper.NoteKeptKey()
			break
		}
	}
	return nil
}

func (t *Target) madeUnderMappedKey(r *tracking.Record) bool {
	unmapped := slices.ContainsFunc(t.Traits.Key, func(name string) bool { return !r.Fields.Has(name) })
	return r.Destination == t.Name && r.State == tracking.Written && r.Before == nil && !unmapped
}
