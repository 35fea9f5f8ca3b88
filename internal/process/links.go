package process

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// unlinked maps an item again with its late references null, and gives the fields that differ.
// Undo writes them to break a cycle. It adds the items that the record refers to to it.Refers.
func unlinked(b *batch.Batch, t *coord.Target, it *batch.Item, value any, record item.Object) *kv.Image {
	linked := false
	bare, err := t.Map.Record(value, func(target string, id item.Identity) (any, bool) {
		key, found := it.Ref(target, id)
		ref := b.Refs[target]
		if !ref.Late || key == nil {
			return key, found
		}
		if linked = true; ref.Migration == b.Migration.Migration && !slices.Contains(it.Refers, id) {
			it.Refers = append(it.Refers, id)
		}
		return nil, true
	})
	if err != nil || !linked || t.Traits.Whole {
		return nil
	}
	image := &kv.Image{Values: map[string]jsontext.Value{}}
	for name := range record {
		same := kv.FieldHash(bare, name) == kv.FieldHash(record, name)
		if !same && slices.Contains(t.Traits.Key, name) {
			return nil
		}
		// Under `owned` a write replaces the whole record.
		if !same || t.Owned {
			if image.Values[name], err = item.Encode(bare[name]); err != nil {
				return nil
			}
		}
	}
	return image
}
