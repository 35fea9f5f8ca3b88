package coord

import (
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// ReferredRecord picks the record at a destination that `ref` is about, if any. An item that is moving may hold two.
func ReferredRecord(t *tracking.Item, destination string) (chosen *tracking.Record) {
	for _, r := range t.Records {
		if r.Destination == destination && r.Exists() && (chosen == nil || r.Sent != item.Hash{}) {
			chosen = r
		}
	}
	return chosen
}

// RefValue gives the JSON that a call of `ref` or `stored` has for a record. For `ref`, that is
// the value of a one-field key, and otherwise the object.
func RefValue(ref definition.Ref, r *tracking.Record) ([]byte, error) {
	key, err := DecodeKey(r.Key)
	if err != nil {
		return nil, err
	}
	if ref.Stored {
		return storedValue(r, key)
	}
	for name, value := range key {
		if len(key) == 1 || slices.Equal(ref.Destination.Key, []string{name}) {
			return item.Encode(value)
		}
	}
	return r.Key, nil
}

func storedValue(r *tracking.Record, key item.Object) ([]byte, error) {
	if r.Remembered == nil {
		return r.Key, nil
	}
	fields, err := DecodeKey(r.Remembered)
	if err != nil {
		return nil, err
	}
	maps.Copy(fields, key)
	return item.Encode(fields)
}
