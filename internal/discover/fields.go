package discover

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// A fieldWatch notices that the source has lost a field, as when an API renames one. The mapping
// would read null in its place, so no item goes on until some item has had each field that is expected.
type fieldWatch struct {
	source sources.Reader
	skips  func(item any) bool
	fields []watchedField
	items  int
	// lost is set before the first row goes on, or never.
	lost []watchedField
}

type watchedField struct {
	name            string
	path            []string
	expected, inAll bool
	// decides says that `where` reads it, so that it matters in skipped items too.
	decides bool
	// Neither counts an item in which the field's parent is null or an empty array.
	has, lacks int
}

// watchFields expects of a part of the source only the fields that every item had.
func (d *discovery) watchFields(source sources.Reader) *fieldWatch {
	w := &fieldWatch{source: source, skips: d.def.Skips}
	for _, path := range d.def.ItemPaths() {
		name := mapping.PathText(path)
		share := d.leader.Run.State.Fields[name]
		expected := share == kv.InAll || share == kv.InSome && d.scan.whole()
		w.fields = append(w.fields, watchedField{name: name, path: path, expected: expected && !d.opts.Update && !d.opts.Force, inAll: share == kv.InAll, decides: d.def.WhereReads(path[0])})
	}
	return w
}

func (w *fieldWatch) Read(ctx context.Context, emit func(connector.Row) error) error {
	var held sources.Hold
	defer held.Close()
	holding := true
	err := w.source.Read(ctx, func(row connector.Row) error {
		w.count(row)
		if holding && slices.ContainsFunc(w.fields, func(f watchedField) bool { return f.expected && f.has == 0 }) {
			return held.Add(row)
		}
		if holding {
			holding = false
			if err := held.Release(ctx, emit); err != nil {
				return err
			}
		}
		return emit(row)
	})
	if err != nil {
		return err
	}
	if holding {
		w.lost = slices.DeleteFunc(slices.Clone(w.fields), func(f watchedField) bool { return !f.expected || f.has > 0 || f.lacks == 0 })
	}
	// A rename there skips every item, so no write would come to be refused.
	if i := slices.IndexFunc(w.lost, func(f watchedField) bool { return f.decides && f.inAll }); i >= 0 {
		return refuseLost(w.lost[i : i+1])
	}
	return held.Release(ctx, emit)
}

// allowWrite refuses a write that would lack a lost field. If only some items had that field, they may
// just have gone, so a new item may be written.
func (w *fieldWatch) allowWrite(tracked bool) error {
	if w == nil || !slices.ContainsFunc(w.lost, func(f watchedField) bool { return tracked || f.inAll }) {
		return nil
	}
	return refuseLost(w.lost)
}

func refuseLost(fields []watchedField) error {
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	return coord.Refuse("no item has %s any more, which the mapping reads, so the values that were written would be lost. "+
		"If the source has renamed it, change the mapping; if it is right, add --update", strings.Join(names, ", "))
}

func (w *fieldWatch) count(row connector.Row) {
	if row.PageEnd || row.Err != nil || row.Unjoined != nil {
		return
	}
	w.items++
	// A deleted item often has little but its id.
	asked, skipped := false, false
	for i := range w.fields {
		f := &w.fields[i]
		has, lacks := lookFor(f.path, row.Value)
		if has {
			f.has++
		}
		if has || !lacks {
			continue
		}
		if !asked && !f.decides {
			asked, skipped = true, w.skips(row.Value)
		}
		if f.decides || !skipped {
			f.lacks++
		}
	}
}

// lookFor follows a path through objects, and through each element of an array. It reports whether any has or lacks the last field.
func lookFor(path []string, v any) (has, lacks bool) {
	switch v := v.(type) {
	case item.Object:
		member, found := v[path[0]]
		if len(path) == 1 {
			return found, !found
		}
		return lookFor(path[1:], member)
	case []any:
		for _, element := range v {
			inElement, notInElement := lookFor(path, element)
			has, lacks = has || inElement, lacks || notInElement
		}
	}
	return has, lacks
}

// shares gives what later scans may expect. A field that few items have may well go with them.
func (w *fieldWatch) shares(earlier map[string]kv.Share, whole bool) map[string]kv.Share {
	shares := map[string]kv.Share{}
	for _, f := range w.fields {
		common := f.has >= max(2, w.items/100)
		switch share := earlier[f.name]; {
		case !whole && share == kv.InAll && f.lacks > 0:
			shares[f.name] = kv.InSome
		case !whole || w.items == 0:
			shares[f.name] = share
		case f.has == w.items || common && f.lacks == 0:
			shares[f.name] = kv.InAll
		case common:
			shares[f.name] = kv.InSome
		}
	}
	maps.DeleteFunc(shares, func(_ string, share kv.Share) bool { return share == "" })
	return shares
}

// keepShares stores what a scan that reached its end has shown.
func (d *discovery) keepShares(ctx context.Context) error {
	// An incremental migration may never scan all again, so with nothing to go by, a part must do.
	shares := d.watch.shares(d.leader.Run.State.Fields, d.scan.whole() || len(d.leader.Run.State.Fields) == 0)
	if maps.Equal(shares, d.leader.Run.State.Fields) {
		return nil
	}
	_, err := d.m.Store.Update(ctx, d.leader.Run.ID, func(run *kv.Run) { run.State.SetFields(shares) })
	return err
}
