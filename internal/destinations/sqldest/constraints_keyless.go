package sqldest

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// Constraints implements connector.Constrained.
func (k *keyless) Constraints(ctx context.Context) (connector.Constraints, error) {
	return k.d.Constraints(ctx)
}

// BrokenKeys implements connector.Constrained.
func (k *keyless) BrokenKeys(ctx context.Context) ([]connector.BrokenKey, error) {
	return k.d.BrokenKeys(ctx)
}

// Referrers implements connector.Constrained. No row has a name, so every reference keeps its row.
func (*keyless) Referrers(_ context.Context, keys []item.Object, _ map[string][]string) ([]connector.Referred, error) {
	return make([]connector.Referred, len(keys)), nil
}
