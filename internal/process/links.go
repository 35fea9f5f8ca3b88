package process

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/tracking"
)

// recordingRefs answers an item's calls of ref, and notes what it refers to.
func recordingRefs(b *batch.Batch, it *batch.Item) mapping.Refs {
	return func(target string, id item.Identity) (any, bool) {
		key, found := it.Entry.Ref(target, id)
		if of := b.Migration.Def.Refs[target].Migration; key != nil && of == b.Migration.Def {
			it.Refers = tracking.Union(it.Refers, []item.Identity{id})
		} else if key != nil {
			it.Uses = tracking.Union(it.Uses, []string{tracking.Use(of.Name, id.Token())})
		}
		return key, found
	}
}

// withOwnKeys answers from tracking the calls by which an item asks for its own record at an earlier destination.
func withOwnKeys(b *batch.Batch, t *coord.Target, it *batch.Item, others mapping.Refs) mapping.Refs {
	if !t.Def.RefersBack {
		return others
	}
	return func(target string, id item.Identity) (any, bool) {
		ref := b.Migration.Def.Refs[target]
		if id != it.Entry.Identity || !b.Migration.Def.IsEarlier(ref, t.Def) {
			return others(target, id)
		}
		record := coord.ReferredRecord(it.Tracking, ref.Destination.Name)
		if record == nil {
			return nil, false
		}
		stored, _ := coord.RefValue(ref, record) // Tracking that is damaged gives nothing to decode.
		value, err := item.Decode(stored)
		return value, err == nil
	}
}

// unlinked maps an item again with its late references null, and gives the fields that differ.
// Undo writes them to break a cycle.
func unlinked(b *batch.Batch, t *coord.Target, it *batch.Item, conversion connector.Conversion, from item.Typed, record item.Object) *tracking.Image {
	linked := false
	bare, err := t.Def.Map.Record(from.Value, withOwnKeys(b, t, it, func(target string, id item.Identity) (any, bool) {
		key, found := it.Entry.Ref(target, id)
		if !b.Migration.Def.Refs[target].Late || key == nil {
			return key, found
		}
		linked = true
		return nil, true
	}))
	if err != nil || !linked || t.Traits.ReplacesRecord {
		return nil
	}
	bare, failure := conversion.Convert(bare, from)
	if failure != nil {
		return nil
	}
	image := &tracking.Image{Values: map[string]jsontext.Value{}}
	for name := range record {
		same := tracking.FieldHash(bare, name) == tracking.FieldHash(record, name)
		if !same && slices.Contains(t.Traits.Key, name) {
			return nil
		}
		// Under `owned` a write replaces the whole record.
		if !same || t.Def.Owned {
			image.Values[name], err = item.Encode(bare[name])
			if err != nil {
				return nil
			}
		}
	}
	return image
}
