package sim

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A snapshot is tracking as a crash at one moment would leave it.
type snapshot struct {
	items   []*tracking.Item
	records []trackedRecord
}

// A trackedRecord is a record in tracking, with the key of its row. The key is empty for a create that made no row.
type trackedRecord struct {
	item   *tracking.Item
	record *tracking.Record
	key    string
}

func (w *world) readTracking() (s snapshot, err error) {
	err = w.observed.Each(context.Background(), func(*tracking.Item) bool { return true }, func(t *tracking.Item) error {
		s.items = append(s.items, t)
		for _, record := range t.Records {
			if record.Destination == mirrorName {
				continue
			}
			key, err := w.rowKey(record)
			if err != nil {
				return err
			}
			s.records = append(s.records, trackedRecord{t, record, key})
		}
		return nil
	})
	return s, err
}

func (w *world) rowKey(record *tracking.Record) (string, error) {
	if record.Create == nil {
		key, err := coord.DecodeKey(record.Key)
		return w.store.keyOf(key), err
	}
	for key, r := range w.store.rows {
		if r.token == record.Create.Token {
			return key, nil
		}
	}
	return "", nil
}

// held lists the wanted records that are not given up.
func (s snapshot) held(wanted func(trackedRecord) bool) []trackedRecord {
	return slices.DeleteFunc(slices.Clone(s.records), func(h trackedRecord) bool { return !h.record.State.Held() || !wanted(h) })
}

func (s snapshot) all() []trackedRecord { return s.held(func(trackedRecord) bool { return true }) }

func (s snapshot) holders(key string) []trackedRecord {
	return s.held(func(h trackedRecord) bool { return h.key == key })
}

// writers lists the holders of a key that do not only link to it.
func (s snapshot) writers(key string) []trackedRecord {
	return s.held(func(h trackedRecord) bool { return h.key == key && !h.record.Linked })
}

func (s snapshot) of(id item.Identity) []trackedRecord {
	return s.held(func(h trackedRecord) bool { return h.item.Identity == id })
}

func (s snapshot) givenUp(key string) bool {
	return slices.ContainsFunc(s.records, func(h trackedRecord) bool { return h.key == key && !h.record.State.Held() })
}

// covers reports whether jetferry may have written a field, and has not undone that.
func (s snapshot) covers(key, name string) bool {
	return slices.ContainsFunc(s.holders(key), func(h trackedRecord) bool { return h.record.Fields.Has(name) })
}

func (s snapshot) inDoubt(key string) bool {
	return slices.ContainsFunc(s.holders(key), func(h trackedRecord) bool { return h.record.State.InDoubt() })
}

// failureOf gives an item's stored failure, or nil.
func (s snapshot) failureOf(id item.Identity) *tracking.Error {
	for _, t := range s.items {
		if t.Identity == id {
			return t.Error
		}
	}
	return nil
}
