package discover

import (
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A fieldWatch notices that the source has lost a field, as when an API renames one. The mapping
// would read null in its place, so the guard lets no item go on until some item has had each expected field.
type fieldWatch struct {
	skips  func(item any) bool
	fields []watchedField
	items  int
	// lost is set before the first row leaves the source's goroutine, or never, so it needs no lock.
	lost []watchedField
}

type watchedField struct {
	name string
	path []string
	// expected says that this scan must meet it, and inAll that every item had it before.
	expected, inAll bool
	// inWhere says that `where` reads it, so that it matters in skipped items too.
	inWhere bool
	// has and lacks count items. Neither counts one in which the field's parent is null or an empty array.
	has, lacks int
}

func (f watchedField) unseen() bool { return f.expected && f.has == 0 }

func (d *discovery) newFieldWatch() *fieldWatch {
	w := &fieldWatch{skips: d.def.Skips}
	for _, path := range d.def.ItemPaths() {
		name := mapping.PathText(path)
		share := d.leader.Run.State.Fields[name]
		// Of a part of the source, expect only the fields that every item had.
		expected := share == kv.InAll || share == kv.InSome && d.scan.whole()
		w.fields = append(w.fields, watchedField{
			name: name, path: path, expected: expected && !d.opts.Update && !d.opts.Force,
			inAll: share == kv.InAll, inWhere: d.def.WhereReads(path[0]),
		})
	}
	return w
}

func (w *fieldWatch) anyUnseen() bool { return slices.ContainsFunc(w.fields, watchedField.unseen) }

// findLost sets lost at the end of the source. It refuses the source at once if `where` reads
// such a field: every item is then skipped, so allowWrite would never be asked.
func (w *fieldWatch) findLost() error {
	for _, f := range w.fields {
		if !f.unseen() || f.lacks == 0 {
			continue
		}
		if f.inWhere && f.inAll {
			return refuseLost([]watchedField{f})
		}
		w.lost = append(w.lost, f)
	}
	return nil
}

// allowWrite refuses a write that would lack a lost field. If only some items had that field, they may
// just have been deleted, so a new item may be written. A nil fieldWatch, as in a replay, allows all.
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
	if row.PageEnd || row.Err != nil || row.JoinFailure != nil {
		return
	}
	w.items++
	// A skipped item does not count as lacking a field, since a deleted one often has little but its id.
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
		if !asked && !f.inWhere {
			asked, skipped = true, w.skips(row.Value)
		}
		if f.inWhere || !skipped {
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

// shares gives what later scans may expect. A field that few items have is left out, since it may disappear with them.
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
