package tracking

import (
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// A field in Record.Altered has the gist of the latest value that was altered as its Hash. More holds the
// outcomes of that value and of the one before, which `rollback --run` may bring back.
const keptAlterations = 2

// alterationHash hashes that a value with this gist was stored as the one with this hash.
func alterationHash(gist, stored uint64) uint64 { return (gist*31 + stored) | 1 }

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

// alteredFrom gives the gist of what was last sent for a field, if it was left as something else.
func (r *Record) alteredFrom(name string) (gist uint64, altered bool) {
	i, found := r.Altered.find(name)
	j, written := r.Fields.find(name)
	if !found || !written {
		return 0, false
	}
	gist = r.Altered[i].Hash
	return gist, slices.Contains(r.Altered[i].More, alterationHash(gist, r.Fields[j].Hash))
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
	// The first release noted no alteration, but kept two hashes for one.
	return written && r.State == Written && latest && !altered && (r.Filled != nil || len(r.Fields[i].More) == 0)
}

// resembles reports whether an altered field still has the gist of what was sent.
func (r *Record) resembles(name string, now any) bool {
	gist, altered := r.alteredFrom(name)
	return altered && gist == normalHash(now)
}
