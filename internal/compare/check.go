package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A finding is what is known of one item's record at one destination.
type finding struct {
	// verdict is empty until it is known.
	verdict Verdict
	reason  string
	// record is the mapped one. It is nil if that failed, or if only keys are asked for.
	record item.Object
	// key is nil until it is known. match then finds the record.
	key, match item.Object
	// name hashes the key in canonical form.
	name item.Hash
	// linked says that the item only links to the record.
	linked bool

	// stored is as connector.Comparer gives it.
	stored    item.Object
	differing []string
	// absence is the destination's "not found" answer, as long as no witness has confirmed it.
	absence string
}

func (f *finding) fail(reason string) {
	f.verdict, f.reason, f.differing, f.absence = Unchecked, reason, nil, ""
}

func (f *finding) difference(t *target, id item.Identity) Difference {
	d := Difference{Verdict: f.verdict, Identity: showIdentity(id), Destination: t.Name, Reason: f.reason, Fields: showFields(f.differing, f.record, f.stored)}
	if f.key != nil {
		d.Key = show(f.key)
	} else if f.match != nil {
		d.Key = show(f.match)
	}
	return d
}

// A check compares the items of one chunk with one destination.
type check struct {
	*scan
	t     *target
	items []discover.Evaluated
	// findings has one for each item.
	findings    []finding
	notCompared []string

	conversion connector.Conversion
	// keyMap computes just the fields that name a record. It is built when it is first needed.
	keyMap *mapping.Expr
}

func (k *check) run(ctx context.Context) (err error) {
	if len(k.items) == 0 {
		return nil
	}
	k.conversion, err = k.t.Conversion(ctx)
	if err != nil {
		return err
	}
	for i, e := range k.items {
		if err := k.locate(ctx, e, &k.findings[i]); err != nil {
			return err
		}
	}
	if err := k.read(ctx); err != nil {
		return err
	}
	if k.t.Traits.Fetches {
		if err := k.compareFiles(ctx); err != nil {
			return err
		}
	}
	return k.name(ctx)
}

// locate maps an item, and works out which record it has.
func (k *check) locate(ctx context.Context, e discover.Evaluated, f *finding) error {
	t, record := k.t, k.mapItem(e, f)
	if record == nil {
		return nil
	}
	var failure *item.Failure
	f.key, f.match, failure = t.Locate(record)
	if failure != nil {
		f.fail(cmp.Or(f.reason, failure.Message))
		return nil
	}
	var known known
	if t.needsTracking() {
		known = t.tracked.get(e.Identity)
	}
	f.linked = t.Def.Existing == definition.Keep && !known.written
	if f.key == nil && known.key != nil {
		key, err := coord.DecodeKey(known.key)
		if err != nil {
			return err
		}
		f.key, _ = item.Pick(key, t.Traits.Key)
	}
	if f.key != nil || f.match != nil || f.verdict != "" {
		return nil
	}
	switch {
	case known.inDoubt:
		f.fail("its create is in doubt, so its key is not known; run again, or see `jetferry resolve`")
	case t.tracked != nil && known.key == nil, t.isEmpty(ctx):
		f.verdict = Missing
	default:
		f.fail("the destination assigns its key, and no tracking for this destination has that; set `match`, or use the --state of the run that wrote it")
	}
	return nil
}

// mapItem sets the finding's record. Where that fails, it may still give the fields that name the record, so that this is not taken for an extra.
func (k *check) mapItem(e discover.Evaluated, f *finding) item.Object {
	from := item.Typed{Value: e.Row.Value, Types: e.Row.Types}
	switch {
	case e.Failure != nil:
		f.fail(e.Failure.Message)
	case !k.keysOnly:
		refs := answers{scan: k.scan}
		record, failure := k.t.RecordFor(from, refs.answer, k.conversion)
		switch {
		case refs.doubt != "":
			f.fail(refs.doubt)
		case failure != nil:
			f.fail(failure.Message)
		default:
			f.record = record
			return record
		}
	}
	if record := k.mapKey(from); record != nil {
		return record
	}
	f.fail(cmp.Or(f.reason, "its key cannot be mapped"))
	if k.t.Traits.AssignsKeys {
		// Tracking may know the key.
		return item.Object{}
	}
	return nil
}

// mapKey gives a record with at least the fields that name it, or nil.
func (k *check) mapKey(from item.Typed) item.Object {
	if k.keyMap == nil {
		k.keyMap = k.t.keyMap(k.conversion)
	}
	refs := answers{scan: k.scan}
	mapped, err := k.keyMap.Record(from.Value, refs.answer)
	if err != nil || refs.doubt != "" || from.Value == nil {
		return nil
	}
	if record, failure := k.conversion.Convert(mapped, from); failure == nil {
		return record
	}
	// Another field may be at fault.
	mapped = maps.Clone(mapped)
	maps.DeleteFunc(mapped, func(name string, _ any) bool { return !slices.Contains(k.t.namingFields(), name) })
	record, _ := k.conversion.Convert(mapped, from)
	return record
}

func (t *target) namingFields() []string { return slices.Concat(t.Traits.Key, t.Def.Match) }

// keyMap includes the surveyed fields, since a conversion may make the key of them.
func (t *target) keyMap(conversion connector.Conversion) *mapping.Expr {
	return t.Def.Map.Only(slices.Concat(t.namingFields(), conversion.Surveyed()))
}

// name sets the name of each finding that has a key.
func (k *check) name(ctx context.Context) error {
	keys, keyed := make([]item.Object, 0, len(k.findings)), make([]*finding, 0, len(k.findings))
	for i := range k.findings {
		if f := &k.findings[i]; f.key != nil {
			keys, keyed = append(keys, f.key), append(keyed, f)
		}
	}
	names, err := k.t.Canonical(ctx, keys)
	if err != nil {
		return err
	}
	for i, f := range keyed {
		f.name = k.t.nameOf(f.key, names[i])
		if names[i].Failure != nil && f.verdict == Missing {
			f.fail(names[i].Failure.Message)
		}
	}
	return nil
}

// nameOf hashes a key. One with no canonical form, such as an invalid date that a table holds, is taken as it is spelt.
func (t *target) nameOf(key item.Object, canonical connector.Name) item.Hash {
	if canonical.Failure != nil {
		hash, _ := item.HashOf(key) // After an error it is zero, which no item claims.
		return hash
	}
	return item.HashText(t.base + canonical.Text)
}
