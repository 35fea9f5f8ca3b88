package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// orderedBy gives the setting `ordered`. Odd and even items are two groups, unless they name their own.
func orderedBy(traits Step) string {
	if traits.value("ordered") == "group" {
		return ".group // (.id | tonumber % 2)"
	}
	return strconv.FormatBool(traits.has("ordered"))
}

// precedes reports whether one item of the source comes before another in the same group.
func (w *world) precedes(a, b int) bool {
	group := func(id int) int {
		if named, ok := w.source[id]["group"].(string); ok {
			return atoi(named)
		}
		return id % 2
	}
	return a < b && w.source[b] != nil && (w.traits.value("ordered") != "group" || group(a) == group(b))
}

func idOf(identity item.Identity) int { return atoi(identity.String()) }

// judgeOrder demands that when an item is written, the destination shows each item before it in its group.
func (w *world) judgeOrder(s *store, r *row, request connector.Request) {
	if !w.underWay.ordered || request.Restore || r != nil && onlyRefers(s, r, request) {
		return
	}
	id := idOf(request.Item)
	rows := slices.Concat(slices.Collect(maps.Values(s.rows)), s.deletedByOthers)
	for _, earlier := range w.source.ids() {
		if w.precedes(earlier, id) && !slices.ContainsFunc(rows, func(r *row) bool { return w.shows(r, earlier) }) {
			s.breach(ruleOrder, "", "item %d is written before item %d", id, earlier)
			return
		}
	}
}

// onlyRefers reports whether an update changes at most the row's reference, which may come after the item's turn.
func onlyRefers(s *store, r *row, request connector.Request) bool {
	for name, v := range request.Record {
		if name != "parent" && !same(s.normal(name, v), r.fields[name]) && !r.edited(name) {
			return false
		}
	}
	return s.traits.has("refers")
}

// shows reports whether a row is as an item would have it, but for its reference and for what others did.
func (w *world) shows(r *row, id int) bool {
	want := w.underWay.wanted[id]
	if w.keeps() && (w.isNamedBy(r, want) || w.changedUnderLink(r) && r.shared) && (r.writer != identity(id) || r.passedOn) {
		return true
	}
	for name, v := range want {
		if name != "parent" && !same(r.fields[name], v) && !r.edited(name) && !w.looksNormalised(r, name, v) {
			return false
		}
	}
	return r.writer == identity(id)
}

// orderIsStuck reports whether some item can never go, if each waits for those before it and for the holders of what it wants.
func (w *world) orderIsStuck(wanted map[int]item.Object) bool {
	left := w.source.ids()
	for {
		i := slices.IndexFunc(left, func(id int) bool {
			return !slices.ContainsFunc(left, func(other int) bool { return w.precedes(other, id) || other != id && w.holds(other, wanted[id]) })
		})
		if i < 0 {
			return len(left) > 0
		}
		left = slices.Delete(left, i, i+1)
	}
}

// holds reports whether an item has, may have or is to adopt a record with the key or the unique value of a mapped one.
func (w *world) holds(id int, want item.Object) bool {
	adopts := func(r *row) bool { return w.source[id] != nil && r.base != nil && r.key() == w.mapped(id)["key"] }
	if w.traits.has("unique") && slices.ContainsFunc(w.store.withMail(want["mail"]), adopts) {
		return true
	}
	return slices.ContainsFunc(w.tracking.of(identity(id)), func(h trackedRecord) bool {
		r := w.store.rows[h.key]
		hasMail := r != nil && same(r.fields["mail"], want["mail"])
		matches := slices.ContainsFunc(h.record.Matches, func(match jsontext.Value) bool { return string(match) == fmt.Sprintf(`{"mail":%q}`, want["mail"]) })
		return !w.keeps() && (h.key == want["key"] || matches) || hasMail && w.traits.has("unique")
	})
}
