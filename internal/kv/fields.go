package kv

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// Absent is the hash of a field that a record lacks.
const Absent = "-"

// FieldHash is the 64-bit hash by which Record.Fields knows a field's value.
func FieldHash(record item.Object, name string) string {
	v, ok := record[name]
	if !ok {
		return Absent
	}
	h, _ := item.HashOf(v) // What cannot be hashed can be neither sent nor saved.
	return hex.EncodeToString(h[:8])
}

// Accept lets more values of a field count as unedited.
func (r *Record) Accept(name string, hashes ...string) {
	for _, hash := range hashes {
		if accepted := r.Fields[name]; accepted == "" {
			r.Fields[name] = hash
		} else if !strings.Contains(accepted, hash) {
			r.Fields[name] = accepted + " " + hash
		}
	}
}

// Edited lists the written fields whose current value is none that jetferry left there.
func (r *Record) Edited(current item.Object) (names []string) {
	for name, accepted := range r.Fields {
		if !strings.Contains(accepted, FieldHash(current, name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// LastRun is the run that wrote the record last.
func (r *Record) LastRun() int { return r.Runs[len(r.Runs)-1] }

// ChangedSince is the run that began the record's latest change.
func (r *Record) ChangedSince() int { return cmp.Or(r.Since, r.LastRun()) }

// AcceptAll lets a record's present values count as unedited.
func (r *Record) AcceptAll(stored item.Object) {
	for name := range r.Fields {
		r.Accept(name, FieldHash(stored, name))
	}
}
