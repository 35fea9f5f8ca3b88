package coord

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// KeysPerCall is how many keys a destination is asked to put in canonical form at once.
const KeysPerCall = 512

// A HeldKey is a key, or match values, that an item holds at one of a migration's destinations.
type HeldKey struct {
	Target *Target
	Match  bool
	Stored jsontext.Value
	Record *tracking.Record
}

// EachHeldKey scans the tracking of any migration, and passes on each item with the keys that it holds at m's destinations.
func (m *Migration) EachHeldKey(ctx context.Context, def *definition.Migration, each func(kv.Change, []HeldKey) error) error {
	other, run, err := m.OpenOther(ctx, def)
	if err != nil {
		return err
	}
	own := def == m.Def
	shared := map[string][]*Target{}
	for name := range run.State.Addresses {
		for _, t := range m.Targets {
			if t.SharesWith(run.State, name) && (!own || name == t.Name) {
				shared[name] = append(shared[name], t)
			}
		}
	}
	if len(shared) == 0 {
		return nil
	}
	if run.State.Importing {
		return fmt.Errorf("%s: %w", def.Name, ErrImporting)
	}
	return other.Store.Skim(ctx, kv.Position{}, func(change kv.Change) error {
		var held []HeldKey
		for _, r := range change.Tracking.Held() {
			for _, t := range shared[r.Destination] {
				held = append(held, t.HeldKeys(r)...)
			}
		}
		if !own {
			held = slices.DeleteFunc(held, HeldKey.namedOtherwise)
		}
		return each(change, held)
	})
}

// keyForms hashes all that decides the canonical form of a key at the migration's destinations.
func (m *Migration) keyForms(ctx context.Context) (item.Hash, error) {
	basis := item.HashText(m.Node.Version)
	for _, t := range m.Targets {
		form := ""
		if former, ok := t.Connector.(connector.KeyFormer); ok {
			err := t.Retry.Do(ctx, func() (err error) {
				form, err = former.KeyForm(ctx)
				return err
			})
			if err != nil {
				return basis, t.WrapError(err)
			}
		}
		basis = basis.With(item.HashText(fmt.Sprintf("%q %q %q %q", t.Name, t.Traits.Address, t.Traits.Key, form)))
	}
	return basis.With(m.Def.ResolvedDigest), nil
}

// HeldKeys lists a record's key and match values.
func (t *Target) HeldKeys(r *tracking.Record) (held []HeldKey) {
	if r.Key != nil {
		held = append(held, HeldKey{t, false, r.Key, r})
	}
	for _, match := range r.Matches {
		held = append(held, HeldKey{t, true, match, r})
	}
	return held
}

// namedOtherwise reports whether another migration names its record by other fields than this destination does.
func (h HeldKey) namedOtherwise() bool {
	fields := h.Target.Traits.Key
	if h.Match {
		fields = h.Target.Def.Match
	}
	values, _ := DecodeKey(h.Stored)
	picked, _ := item.Pick(values, fields)
	return len(picked) == 0 || len(picked) != len(values)
}

// A WantedKey is a key, or match values, that an item needs for itself.
type WantedKey struct {
	Target *Target
	Match  bool
	Values item.Object
	// Unused says that the item's record is found by its key, and not by these match values.
	Unused bool
	// Holders is set by FindHolders.
	Holders []KeyHolder

	// canonical is empty until canonicalize, and for a key that no record can have.
	canonical string
}

// A KeyHolder is a tracked item that holds a wanted key.
type KeyHolder struct {
	Migration string
	Identity  item.Identity
	// Record is as a skim gives it.
	Record *tracking.Record
	// Error is the holder's own failure.
	Error *tracking.Error
	// ReadFailure says why it is not known whether its key is the wanted one.
	ReadFailure *item.Failure
	// Unproven says that its key is the same only once normalized, and its record is gone, so that no read can tell.
	Unproven bool
}

// A spelling is one way to write a key at a destination.
type spelling struct {
	target            *Target
	match, normalized bool
	text              string
}

func (w *WantedKey) exact() spelling { return spelling{w.Target, w.Match, false, w.canonical} }
func (w *WantedKey) normalized() spelling {
	return spelling{w.Target, w.Match, true, NormalizeKey(w.Values)}
}

// mayBeNormalized reports whether a server might take w for a key that is spelt otherwise.
func (w *WantedKey) mayBeNormalized() bool { return !w.Target.Traits.Literal && !w.Unused }

// FindHolders looks through the present tracking of some migrations for those who hold the wanted keys.
func (m *Migration) FindHolders(ctx context.Context, wants []*WantedKey, among []*definition.Migration) error {
	if len(wants) == 0 {
		return nil
	}
	if err := canonicalize(ctx, wants); err != nil {
		return err
	}
	wanted := map[spelling][]*WantedKey{}
	for _, w := range wants {
		w.Holders = nil
		wanted[w.exact()] = append(wanted[w.exact()], w)
		if w.mayBeNormalized() {
			wanted[w.normalized()] = append(wanted[w.normalized()], w)
		}
	}
	for _, def := range among {
		s := holderSearch{wanted: wanted, aliases: map[*Target][]*Alias{}}
		if err := s.scan(ctx, m, def); err != nil {
			return err
		}
	}
	return nil
}

func (m *Migration) findHoldersFor(ctx context.Context, contenders []*Contender) error {
	var wants []*WantedKey
	for _, c := range contenders {
		wants = append(wants, c.Wants...)
	}
	return m.FindHolders(ctx, wants, append(m.OtherOwners(), m.Def))
}

// Contended leaves out the contenders whose keys no other item holds or wants.
func (l *Leader) Contended(ctx context.Context, contenders []*Contender) ([]*Contender, error) {
	if err := l.Migration.findHoldersFor(ctx, contenders); err != nil {
		return nil, err
	}
	wanted := map[spelling]bool{}
	return slices.DeleteFunc(contenders, func(c *Contender) bool {
		free := true
		for _, w := range c.Wants {
			free = free && !wanted[w.exact()] && !l.Migration.heldByOther(w, c)
			wanted[w.exact()] = true
		}
		return free
	}), nil
}

func (m *Migration) isItem(h KeyHolder, c *Contender) bool {
	return h.Migration == m.Name && h.Identity == c.Identity
}

func (m *Migration) heldByOther(w *WantedKey, c *Contender) bool {
	return slices.ContainsFunc(w.Holders, func(h KeyHolder) bool { return !m.isItem(h, c) })
}

func (w *WantedKey) heldBy(holder item.Identity, rest string) *item.Failure {
	return item.Fail(item.Collision, "%s: item %s holds the key %s%s", w.Target.Name, item.Shorten(string(holder), 100), item.Preview(w.Values), rest)
}

// HeldByMigration is the failure of an item that wants a key which one of OtherOwners holds.
func (w *WantedKey) HeldByMigration(name string) *item.Failure {
	return item.Fail(item.Collision, "%s: migration %s holds the key %s; if both are to write that record, order them with depends_on",
		w.Target.Name, name, item.Preview(w.Values))
}

// CheckAdoptions gives a failure for each item that cannot adopt the record under its key, since another holds that.
// Where records may be shared, only the item itself and other migrations stand in the way.
func (m *Migration) CheckAdoptions(ctx context.Context, ids []item.Identity, keys []*WantedKey) (map[item.Identity]*item.Failure, error) {
	if err := m.FindHolders(ctx, keys, append(m.OtherOwners(), m.Def)); err != nil {
		return nil, err
	}
	failures, first := map[item.Identity]*item.Failure{}, map[spelling]item.Identity{}
	for i, w := range keys {
		holders := w.Holders
		if earlier, wanted := first[w.exact()]; wanted {
			holders = append(holders, KeyHolder{Migration: m.Name, Identity: earlier})
		}
		first[w.exact()] = cmp.Or(first[w.exact()], ids[i])
		for _, h := range holders {
			switch {
			case h.Migration != m.Name:
				failures[ids[i]] = w.HeldByMigration(h.Migration)
			case h.Identity == ids[i] && !h.Record.Linked || w.Target.Def.Existing != definition.Keep:
				failures[ids[i]] = w.heldBy(h.Identity, ", which the destination takes for this item's record too; `existing: keep` lets items share a record")
			}
		}
	}
	return failures, nil
}
