package kv

import (
	"cmp"
	"slices"
)

// maxAlterations bounds the fields that a summary names.
const maxAlterations = 50

// An Alteration counts the records in which a field was stored as something else than was sent, with one as its example.
type Alteration struct {
	Destination string `json:"destination"`
	Field       string `json:"field"`
	Count       int    `json:"count"`
	Item        string `json:"item"`
	Sent        string `json:"sent,omitzero"`
	Stored      string `json:"stored"`
}

// Alterations has one entry for each field, in order.
type Alterations []Alteration

// With gives a copy with more counted in.
func (list Alterations) With(more ...Alteration) Alterations {
	if len(more) > 0 {
		list = slices.Clone(list)
	}
	for _, a := range more {
		i, found := slices.BinarySearchFunc(list, a, func(a, b Alteration) int {
			return cmp.Or(cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Field, b.Field))
		})
		if found {
			list[i].Count += a.Count
		} else if len(list) < maxAlterations {
			list = slices.Insert(list, i, a)
		}
	}
	return list
}
