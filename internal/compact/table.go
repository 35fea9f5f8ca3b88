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
	// With those and the 8 that pick its part, two of a hundred million keys are taken for one once in 10^15 tables.
	// They are in parts that grow one at a time, so that a large table never holds two copies.
	parts *[256]part
}

type part struct {
	slots []slot
	used  int
}

type entry[V any] struct {
	key   [8]byte
	value V
}

type slot struct{ tag, number uint32 }

// find gives the key's slot, or the free one where it belongs. Its part must have slots.
func (t *Table[V]) find(p *part, key item.Hash) *slot {
	tag := binary.BigEndian.Uint32(key[:])
	for i := p.home(tag); ; i = p.after(i) {
		if s := &p.slots[i]; s.number == 0 || s.tag == tag && t.entries.At(int(s.number-1)).key == [8]byte(key[8:]) {
			return s
		}
	}
}

func (p *part) home(tag uint32) int { return int(uint64(tag) * uint64(len(p.slots)) >> 32) }

func (p *part) after(i int) int {
	i++
	if i == len(p.slots) {
		return 0
	}
	return i
}

// Len is the number of keys.
func (t *Table[V]) Len() int { return t.entries.Len() }

// Get gives a key's value.
func (t *Table[V]) Get(key item.Hash) (value V) {
	if t.parts != nil && t.parts[key[4]].used > 0 {
		if s := t.find(&t.parts[key[4]], key); s.number > 0 {
			return t.entries.At(int(s.number - 1)).value
		}
	}
	return value
}

// At gives the place of a key's value, which never moves. It adds the key if need be.
func (t *Table[V]) At(key item.Hash) *V {
	if t.parts == nil {
		t.parts = new([256]part)
	}
	p := &t.parts[key[4]]
	if p.used >= len(p.slots)/5*4 {
		p.grow()
	}
	s := t.find(p, key)
	if s.number == 0 {
		t.entries.Add(entry[V]{key: [8]byte(key[8:])})
		*s = slot{binary.BigEndian.Uint32(key[:]), uint32(t.entries.Len())}
		p.used++
	}
	return &t.entries.At(int(s.number - 1)).value
}

func (p *part) grow() {
	old := p.slots
	p.slots = make([]slot, len(old)+len(old)/3+16)
	for _, s := range old {
		if s.number > 0 {
			i := p.home(s.tag)
			for p.slots[i].number > 0 {
				i = p.after(i)
			}
			p.slots[i] = s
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
