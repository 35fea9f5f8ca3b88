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

// Referrers implements connector.Constrained. It names no row, so a rollback overlooks no reference from or to one.
func (*keyless) Referrers(_ context.Context, keys []item.Object, _ map[string][]string) ([]connector.Referred, error) {
	return make([]connector.Referred, len(keys)), nil
}
