package dryrun

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
)

// An Overlay holds the writes and deletes of one dry run, over all its destinations.
// Reads look here first. The records themselves are on disk.
type Overlay struct {
	// show is how many changes of each migration are kept.
	show int

	// Wrap sets these two before the run starts. matchFields lists, for each address, the sets of
	// fields by which records are looked for there.
	matchFields  map[string][][]string
	destinations []*destination

	mu    sync.Mutex
	store spool.Store
	// records is keyed by destination.recordIDs. A nil value is a deleted record.
	records map[item.Hash]*spool.Ref
	// created has the records of an API that the dry run has made under their mapped keys.
	created      map[item.Hash]bool
	placeholders atomic.Int64
	changes      map[string][]Change
}

// NewOverlay builds an empty overlay, which keeps the first show changes of each migration.
func NewOverlay(show int) *Overlay {
	return &Overlay{
		show: show, matchFields: map[string][][]string{}, changes: map[string][]Change{},
		records: map[item.Hash]*spool.Ref{}, created: map[item.Hash]bool{},
	}
}

// Close discards what the overlay holds.
func (o *Overlay) Close() { o.store.Close() }

// Wrap gives a destination that reads from inner and writes only to the overlay.
func (o *Overlay) Wrap(def *definition.Destination, inner connector.Destination) connector.Destination {
	d := &destination{Destination: inner, overlay: o, def: def, innerTraits: inner.Traits()}
	d.route, d.scopeTargets = routeOf(def.Info.URL), scopeTargets(def, d.innerTraits)
	if address := d.innerTraits.Address; len(def.Match) > 0 {
		o.matchFields[address] = append(o.matchFields[address], def.Match)
	}
	o.destinations = append(o.destinations, d)
	return d
}

// get reports whether the dry run has written or deleted a record. The record is nil if it was deleted.
func (o *Overlay) get(id item.Hash) (record item.Object, found bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ref, found := o.records[id]
	if ref == nil {
		return nil, found, nil
	}
	data, err := o.store.Get(*ref)
	if err != nil {
		return nil, true, err
	}
	v, err := item.Decode(data)
	record, _ = v.(item.Object)
	return record, true, err
}

// put writes a record, or with nil deletes it.
func (o *Overlay) put(id item.Hash, record item.Object) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.records[id] = nil
	if record == nil {
		return nil
	}
	data, err := item.Encode(record)
	if err != nil {
		return err
	}
	ref, err := o.store.Put(data)
	o.records[id] = &ref
	return err
}

// deleted reports whether the dry run has deleted a record that the API still lists at a URL.
// The record is taken to belong to a destination whose URL names the same collection.
func (o *Overlay) deleted(ctx context.Context, url string, record item.Object) bool {
	return slices.ContainsFunc(o.destinations, func(d *destination) bool {
		return d.route != "" && collection(d.route) == collection(url) && d.hasDeleted(ctx, record)
	})
}

// collection gives the last segment of a URL's path that takes no field, without any extension.
func collection(url string) string {
	path, _, _ := strings.Cut(url, "?")
	for _, segment := range slices.Backward(strings.Split(path, "/")) {
		if segment != "" && !strings.Contains(segment, "{") {
			name, _, _ := strings.Cut(segment, ".")
			return name
		}
	}
	return ""
}
