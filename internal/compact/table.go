// Package compact holds something on each of millions of items, in little memory that the
// garbage collector need not scan. Nothing in it is safe for concurrent use.
package compact

import (
	"encoding/binary"
	"iter"

	"github.com/jetferry/jetferry/internal/item"
)

// A Table maps hashes to values, and takes half the memory of a Go map. The zero value stands
// for none, so there is no delete.
type Table[V any] struct {
	entries List[entry[V]]
	// A slot has the first 32 bits of a key, and the number of its entry from 1. The entry has the last 64.
	// With those 96, two of a hundred million keys are taken for one less than once in 10^13 tables.
	slots []slot
}

type entry[V any] struct {
	key   [8]byte
	value V
}

type slot struct{ tag, number uint32 }

// find gives the key's slot, or the free one where it belongs.
func (t *Table[V]) find(key item.Hash) *slot {
	tag := binary.BigEndian.Uint32(key[:])
	for i := t.home(tag); ; i = t.after(i) {
		if s := &t.slots[i]; s.number == 0 || s.tag == tag && t.entries.At(int(s.number-1)).key == [8]byte(key[8:]) {
			return s
		}
	}
}

func (t *Table[V]) home(tag uint32) int { return int(uint64(tag) * uint64(len(t.slots)) >> 32) }

func (t *Table[V]) after(i int) int {
	i++
	if i == len(t.slots) {
		return 0
	}
	return i
}

// Len is the number of keys.
func (t *Table[V]) Len() int { return t.entries.Len() }

// Get gives a key's value.
func (t *Table[V]) Get(key item.Hash) (value V) {
	if t.slots != nil {
		if s := t.find(key); s.number > 0 {
			return t.entries.At(int(s.number - 1)).value
		}
	}
	return value
}

// At gives the place of a key's value, which never moves. It adds the key if need be.
func (t *Table[V]) At(key item.Hash) *V {
	if t.entries.Len() >= len(t.slots)/5*4 {
		t.grow()
	}
	s := t.find(key)
	if s.number == 0 {
		t.entries.Add(entry[V]{key: [8]byte(key[8:])})
		*s = slot{binary.BigEndian.Uint32(key[:]), uint32(t.entries.Len())}
	}
	return &t.entries.At(int(s.number - 1)).value
}

func (t *Table[V]) grow() {
	old := t.slots
	t.slots = make([]slot, len(old)+len(old)/2+64)
	for _, s := range old {
		if s.number > 0 {
			i := t.home(s.tag)
			for t.slots[i].number > 0 {
				i = t.after(i)
			}
			t.slots[i] = s
		}
	}
}

// Values gives the values in the order in which their keys were added.
func (t *Table[V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for i := range t.entries.Len() {
			if !yield(t.entries.At(i).value) {
				return
			}
		}
	}
}
