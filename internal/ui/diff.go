package ui

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

const (
	maxValue    = 4 << 10
	readTimeout = 15 * time.Second
)

type recordView struct {
	Destination string `json:"destination"`
	Key         string `json:"key,omitzero"`
	Runs        []int  `json:"runs"`
	InDoubt     bool   `json:"in_doubt"`
	// Existed says that the record was there before jetferry, and Updated that there is an image from before its last update.
	Existed bool `json:"existed"`
	Updated bool `json:"updated"`
	// Unread says why the record was not read, and Missing that the destination does not have it.
	Unread  string      `json:"unread,omitzero"`
	Missing bool        `json:"missing"`
	Fields  []fieldView `json:"fields"`
}

// A fieldView has one field at three times. A value is nil where it is not known, and empty where the field is absent.
type fieldView struct {
	Name     string  `json:"name"`
	Before   *string `json:"before,omitzero"`
	Previous *string `json:"previous,omitzero"`
	Now      *string `json:"now,omitzero"`
	// Written says that jetferry wrote the field, and Edited that it has since been changed by someone else.
	Written bool `json:"written"`
	Edited  bool `json:"edited"`
}

func (m *migration) viewOfRecord(ctx context.Context, state kv.MigrationState, r *tracking.Record) recordView {
	current, err := m.read(ctx, state, r)
	v := recordView{
		Destination: r.Destination, Key: shown(r.Key), Runs: r.Runs, InDoubt: r.State.InDoubt(),
		Existed: r.Before != nil, Updated: r.Previous != nil, Unread: errorText(err), Missing: err == nil && current == nil,
	}
	var edited []string
	if current != nil {
		edited = r.Edited(current)
	}
	names := slices.Collect(maps.Keys(current))
	for _, field := range r.Fields {
		names = append(names, field.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		field := fieldView{Name: name, Before: valueIn(r.Before, name), Previous: valueIn(r.Previous, name), Edited: slices.Contains(edited, name)}
		field.Written = r.Fields.Has(name)
		if value, present := current[name]; present {
			if encoded, err := item.Encode(value); err == nil {
				field.Now = new(shown(encoded))
			}
		} else if current != nil {
			field.Now = new("")
		}
		v.Fields = append(v.Fields, field)
	}
	return v
}

// read gives a record as the destination has it now, or nil if it has none.
func (m *migration) read(ctx context.Context, state kv.MigrationState, r *tracking.Record) (item.Object, error) {
	target := m.Target(r.Destination)
	switch {
	case m.connectErr != nil:
		return nil, m.connectErr
	case target == nil:
		return nil, errors.New("the definition no longer has this destination")
	case target.Def.Owned:
		return nil, errors.New("the destination is `owned`, so it is never read")
	case !target.SharesWith(state, r.Destination):
		return nil, errors.New("the record was written to " + state.Addresses[r.Destination].Shown + ", and the destination now has another address")
	case r.Create != nil:
		return nil, errors.New("the create got no answer, so the record's key is not known")
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	results, err := target.ReadTracked(ctx, []*tracking.Record{r})
	switch {
	case err != nil:
		return nil, err
	case results[0].Failure != nil:
		return nil, results[0].Failure
	case results[0].Unfinished():
		return nil, errors.New("the destination did not answer")
	}
	return results[0].Record, nil
}

func valueIn(image *tracking.Image, name string) *string {
	if image == nil || image.Values[name] == nil && !slices.Contains(image.Absent, name) {
		return nil
	}
	return new(shown(image.Values[name]))
}

func shown(value jsontext.Value) string { return item.Shorten(string(value), maxValue) }
