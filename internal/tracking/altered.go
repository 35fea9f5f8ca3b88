package tracking

import (
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// In Record.Altered, a Field's Hash is the normalHash of the latest value that was altered. More holds the
// alterationHash of that value, and of the one before, which `rollback --run` may bring back.
const keptAlterations = 2

// alterationHash combines the normalHash of a value that was sent with the hash of what was stored for it.
func alterationHash(sentHash, stored uint64) uint64 { return (sentHash*31 + stored) | 1 }

// NoteAltered remembers what the destination stored for a value of a field.
func (r *Record) NoteAltered(name string, sent any, stored item.Object) {
	field := Field{Name: name, Hash: normalHash(sent)}
	field.More = []uint64{alterationHash(field.Hash, FieldHash(stored, name))}
	i, found := r.Altered.find(name)
	if found {
		field.More = slices.Compact(append(field.More, r.Altered[i].More...))
		field.More = field.More[:min(len(field.More), keptAlterations)]
	}
	r.Altered = slices.Insert(slices.Clip(r.Altered.Without(name)), i, field)
	if !similar(sent, stored[name]) {
		r.NoteOpaque(name)
	}
}

// NoteOpaque adds fields that the destination alters beyond recognition.
func (r *Record) NoteOpaque(names ...string) {
	for _, name := range names {
		if !slices.Contains(r.Opaque, name) {
			r.Opaque = append(slices.Clip(r.Opaque), name)
		}
	}
}

// knownToStore reports whether the destination is known to store this for a value of a field.
func (r *Record) knownToStore(name string, sent any, stored item.Object) bool {
	i, found := r.Altered.find(name)
	return found && slices.Contains(r.Altered[i].More, alterationHash(normalHash(sent), FieldHash(stored, name)))
}

// alteredFrom gives the normalHash of what was last sent for a field, if it was left as something else.
func (r *Record) alteredFrom(name string) (sentHash uint64, altered bool) {
	i, found := r.Altered.find(name)
	j, written := r.Fields.find(name)
	if !found || !written {
		return 0, false
	}
	sentHash = r.Altered[i].Hash
	return sentHash, slices.Contains(r.Altered[i].More, alterationHash(sentHash, r.Fields[j].Hash))
}

// AlteredFields lists the fields that the latest write left as something else than it sent.
func (r *Record) AlteredFields() (names []string) {
	for _, field := range r.Altered {
		if _, altered := r.alteredFrom(field.Name); altered {
			names = append(names, field.Name)
		}
	}
	return names
}

// AllOurs reports whether the latest write left a field with no members but those that it sent.
func (r *Record) AllOurs(name string) bool {
	i, written := r.Fields.find(name)
	_, altered := r.alteredFrom(name)
	latest := r.Sent != item.Hash{} || r.Before == nil && slices.Contains(r.Ignored, name)
	if !written || r.State != Written || !latest || altered {
		return false
	}
	// The first release, which left Filled nil, recorded an alteration only as a second hash.
	return r.Filled != nil || len(r.Fields[i].More) == 0
}

// resembles reports whether an altered field still has the normal form of what was sent.
func (r *Record) resembles(name string, now any) bool {
	sentHash, altered := r.alteredFrom(name)
	return altered && sentHash == normalHash(now)
}
