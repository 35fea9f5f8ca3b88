package changelog

import (
	"iter"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/wire"
)

// Keys is the set of one table's changed rows. Its zero value is empty.
type Keys struct {
	// All says that any row may have changed. The set then has no keys.
	All bool
	// removed is by the packed key, and says that a row has given it up.
	removed map[string]bool
}

// Len is the number of keys.
func (k *Keys) Len() int { return len(k.removed) }

// Empty reports whether no row has changed.
func (k *Keys) Empty() bool { return !k.All && k.Len() == 0 }

// Each gives every key, and whether a row has given it up. Another row may have taken it since.
func (k *Keys) Each() iter.Seq2[[]sqldb.Cell, bool] {
	return func(yield func([]sqldb.Cell, bool) bool) {
		// In order, lookups meet the same pages one after another.
		for _, packed := range slices.Sorted(maps.Keys(k.removed)) {
			r := wire.NewReader([]byte(packed))
			if !yield(sqldb.Map(wire.ReadTexts[string](&r), func(text string) sqldb.Cell { return text }), k.removed[packed]) {
				return
			}
		}
	}
}

func (k *Keys) add(change Change) {
	if change.Key == nil {
		*k = Keys{All: true}
		return
	}
	k.put(string(wire.AppendTexts(nil, sqldb.Map(change.Key, sqldb.CellText))), change.Removed)
}

func (k *Keys) put(packed string, removed bool) {
	if k.All {
		return
	}
	if k.removed == nil {
		k.removed = map[string]bool{}
	}
	k.removed[packed] = removed || k.removed[packed]
}

func (k *Keys) addAll(other Keys) {
	if other.All {
		*k = other
	}
	for packed, removed := range other.removed {
		k.put(packed, removed)
	}
}
