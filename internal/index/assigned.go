package index

import (
	"bytes"
	"slices"

	"github.com/jetferry/jetferry/internal/tracking"
)

// maxUnchecked is how many assigned keys are looked up singly. Past it, all are read.
const maxUnchecked = 10_000

// assignedKeys names the keys that an item holds at the destinations that assign them.
func (x *Index) assignedKeys(t *tracking.Item) (names []string) {
	if t == nil || len(x.meta.Assigning) == 0 {
		return nil
	}
	for _, r := range t.Held() {
		if r.Create == nil && !r.Linked && slices.Contains(x.meta.Assigning, r.Destination) {
			names = append(names, r.Destination+" "+string(r.Key))
		}
	}
	return names
}

func (x *Index) foldAssigned(rows *rowWriter, token string, old, t *tracking.Item) {
	before, after := x.assignedKeys(old), x.assignedKeys(t)
	for _, name := range before {
		if !slices.Contains(after, name) {
			rows.change(assignedRow, name, token, nil, true, false)
		}
	}
	for _, name := range after {
		if slices.Contains(before, name) {
			continue
		}
		rows.change(assignedRow, name, token, nil, false, true)
		x.meta.Unchecked = true
		if x.unchecked != nil && len(x.unchecked) < maxUnchecked {
			x.unchecked = append(x.unchecked, name)
		} else {
			x.unchecked = nil
		}
	}
}

// KeysReused reports whether two items track one assigned key.
func (x *Index) KeysReused() (reused bool, _ error) {
	if !x.meta.Unchecked {
		return false, nil
	}
	prefixes := [][]byte{{assignedRow}}
	if x.unchecked != nil {
		prefixes = nil
		for _, name := range x.unchecked {
			prefixes = append(prefixes, rowKey(nil, assignedRow, name))
		}
	}
	for _, prefix := range prefixes {
		var key, last []byte
		err := x.eachRow(prefix, func(rest, _ []byte) error {
			key = append(append(key[:0], prefix...), rest...)
			name, _ := cutName(key[1:])
			reused, last = bytes.Equal(name, last), append(last[:0], name...)
			if reused {
				return errEnough
			}
			return nil
		})
		if err != nil || reused {
			return reused, err
		}
	}
	x.meta.Unchecked, x.unchecked = false, []string{}
	return false, x.commit(x.files.db.NewBatch())
}
