package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A keyTable knows each item's record at one destination. Once it is filled, it is safe for concurrent use.
type keyTable struct {
	entries compact.Table[keyEntry]
	// details has entries only where the definition needs them.
	details compact.Table[keyDetails]
	texts   compact.Texts
	// unknown, unless empty, says why it knows no item at all.
	unknown string
}

type keyEntry struct {
	key              compact.Text
	written, inDoubt bool
}

type keyDetails struct{ remembered, receipt compact.Text }

// known is what a keyTable has on one item. key and remembered are JSON.
type known struct {
	key, remembered, receipt []byte
	// written says that the item has written the record, and inDoubt that it may have one under an unknown key.
	written, inDoubt bool
}

// get gives the zero value for a nil table.
func (x *keyTable) get(id item.Identity) known {
	if x == nil || id == "" {
		return known{}
	}
	hash := item.HashText(id.Token())
	entry, details := x.entries.Get(hash), x.details.Get(hash)
	return known{x.texts.Get(entry.key), x.texts.Get(details.remembered), x.texts.Get(details.receipt), entry.written, entry.inDoubt}
}

func (x *keyTable) set(token string, k known) {
	hash := item.HashText(token)
	*x.entries.At(hash) = keyEntry{x.texts.Add(k.key), k.written, k.inDoubt}
	if len(k.remembered)+len(k.receipt) > 0 || x.details.Get(hash) != (keyDetails{}) {
		*x.details.At(hash) = keyDetails{x.texts.Add(k.remembered), x.texts.Add(k.receipt)}
	}
}

// needsTracking reports whether the comparison of the target's own records needs tracking.
func (t *target) needsTracking() bool {
	return t.Traits.AssignsKeys || t.Traits.Uploads || t.Def.Existing == definition.Keep
}

// loadKeys gets the keys that the scan cannot map: those that were assigned, and those of `ref`.
func (s *scan) loadKeys(ctx context.Context) error {
	for _, t := range s.targets {
		if t.needsTracking() {
			if err := s.readTracking(ctx, t.of); err != nil {
				return err
			}
		}
		expr := t.Def.Map
		if s.keysOnly {
			conversion, err := t.Conversion(ctx)
			if err != nil {
				return err
			}
			expr = t.keyMap(conversion)
		}
		for _, name := range expr.Targets() {
			if err := s.loadReferred(ctx, s.m.def.Refs[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// readTracking sets tracked in those targets of a migration for which its tracking has records.
func (c *command) readTracking(ctx context.Context, m *migration) error {
	if m.trackingRead {
		return nil
	}
	err := c.Tracking(ctx, m.def, func(tracked *coord.Migration) error {
		run, err := tracked.Store.Run(ctx)
		if err != nil {
			return err
		}
		if run.State.Importing {
			return coord.ErrImporting
		}
		tables := map[*target]*keyTable{}
		for _, t := range m.targets {
			// Tracking that is bound to another address says nothing of this copy.
			if t.SharesWith(run.State, t.Name) && run.State.Identity == m.def.Identity.Meaning() {
				tables[t] = &keyTable{}
			}
		}
		return tracked.Store.Scan(ctx, func(change kv.Change) error {
			for t, table := range tables {
				k := knownFrom(change.Tracking, t)
				if k.key != nil || k.inDoubt {
					t.tracked = table
				}
				table.set(change.Token, k)
			}
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("read the tracking of %s: %w", m.def.Name, err)
	}
	m.trackingRead = true
	return nil
}

func knownFrom(it *tracking.Item, t *target) known {
	if it == nil || it.Row > 0 {
		return known{}
	}
	r := coord.ReferredRecord(it, t.Name)
	if r == nil {
		return known{inDoubt: slices.ContainsFunc(it.Held(), func(r *tracking.Record) bool { return r.Destination == t.Name })}
	}
	k := known{key: r.Key, remembered: r.Remembered, written: !r.Linked}
	if t.Traits.Uploads {
		k.receipt = []byte(r.Receipt)
	}
	return k
}
