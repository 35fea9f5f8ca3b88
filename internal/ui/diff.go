package ui

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const maxValue = 4 << 10

type recordView struct {
	Destination string `json:"destination"`
	Key         string `json:"key,omitzero"`
	Runs        []int  `json:"runs"`
	InDoubt     bool   `json:"in_doubt"`
	// Existed says that the record was there before jetferry, and Updated that there is an image from before its last update.
	Existed bool `json:"existed"`
	Updated bool `json:"updated"`
	// Unread says why the record was not read, and Missing that the destination does not have it.
	Unread  string `json:"unread,omitzero"`
	Missing bool   `json:"missing"`
	// Sought lists the fields whose written value the source may supply.
	Sought []string    `json:"sought"`
	Fields []fieldView `json:"fields"`
}

// A fieldView has one field at four times. A value is nil where it is not known, and empty where the field is absent.
type fieldView struct {
	Name     string  `json:"name"`
	Before   *string `json:"before,omitzero"`
	Previous *string `json:"previous,omitzero"`
	Written  *string `json:"written,omitzero"`
	Now      *string `json:"now,omitzero"`
	// Ours says that jetferry wrote the field, and Edited that it has since been changed by someone else.
	Ours   bool `json:"ours"`
	Edited bool `json:"edited"`
}

func (m *migration) viewOfRecord(r *tracking.Record, in engine.Inspection) recordView {
	v := recordView{
		Destination: r.Destination, Key: shown(r.Key), Runs: r.Runs, InDoubt: r.State.InDoubt(), Existed: r.Before != nil, Updated: r.Previous != nil,
		Unread: errorText(cmp.Or(m.connectErr, in.Unread)), Missing: in.Unread == nil && in.Current == nil, Sought: in.Sought,
	}
	names := slices.Collect(maps.Keys(in.Current))
	for _, field := range r.Fields {
		names = append(names, field.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		field := fieldView{
			Name: name, Before: valueIn(r.Before, name), Previous: valueIn(r.Previous, name), Written: valueIn(in.Written, name),
			Ours: r.Fields.Has(name), Edited: slices.Contains(in.Edited, name),
		}
		if value, present := in.Current[name]; present {
			if encoded, err := item.Encode(value); err == nil {
				field.Now = new(shown(encoded))
			}
		} else if in.Current != nil {
			field.Now = new("")
		}
		v.Fields = append(v.Fields, field)
	}
	return v
}

func valueIn(image *tracking.Image, name string) *string {
	if !image.Has(name) {
		return nil
	}
	return new(shown(image.Values[name]))
}

func shown(value jsontext.Value) string { return item.Shorten(string(value), maxValue) }
