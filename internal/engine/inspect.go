package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/tracking"
)

const inspectTimeout = 15 * time.Second

// An Inspection sets a tracked record beside what its destination has now.
type Inspection struct {
	// Current is nil if the destination has no such record, or if Unread says why it was not read.
	Current item.Object
	Unread  error
	// Edited lists the fields that someone else has changed.
	Edited []string
	// Written has the fields as the latest write left them, as far as that is known.
	Written *tracking.Image
	// Sought lists the fields that Written lacks, and that another version of the item may supply.
	Sought []string
}

// Inspect reads one record of a migration. Tracking has only a hash of each written value, so Inspect looks for a value
// with that hash: in the record, in the saved values, and in what the mapping makes of some versions of the item.
func Inspect(ctx context.Context, m *coord.Migration, state kv.MigrationState, r *tracking.Record, versions []item.Typed) (in Inspection) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	target := m.Target(r.Destination)
	read, err := readRecord(ctx, target, state, r)
	in.Current, in.Unread = read.Record, err
	if in.Current != nil {
		in.Edited = target.Edited(r, read)
	}
	if r.State.InDoubt() {
		// The hashes are those of both outcomes.
		return in
	}
	for _, field := range r.Fields {
		if target == nil || field.Hash != tracking.Absent || !target.Hides(in.Current, field.Name) {
			in.Sought = append(in.Sought, field.Name)
		}
	}
	key, _ := coord.DecodeKey(r.Key) // A key that cannot be read supplies no value.
	for _, candidate := range []item.Object{in.Current, key, valuesOf(r.Previous), valuesOf(r.Before)} {
		in.takeWritten(r, candidate)
	}
	for _, version := range versions {
		if target != nil && len(in.Sought) > 0 {
			in.takeWritten(r, mapAgain(ctx, m, target, version))
		}
	}
	return in
}

// takeWritten takes from a record the sought values that have their tracked hash.
func (in *Inspection) takeWritten(r *tracking.Record, candidate item.Object) {
	agreeing := item.Object{}
	for _, field := range r.Fields {
		if slices.Contains(in.Sought, field.Name) && field.Hash == tracking.FieldHash(candidate, field.Name) {
			agreeing[field.Name] = nil
		}
	}
	if written, err := in.Written.With(candidate, agreeing); err == nil {
		in.Written, in.Sought = written, slices.DeleteFunc(in.Sought, written.Has)
	}
}

func readRecord(ctx context.Context, target *coord.Target, state kv.MigrationState, r *tracking.Record) (none connector.Result, _ error) {
	switch {
	case target == nil:
		return none, errors.New("the definition no longer has this destination")
	case target.Def.Owned:
		return none, errors.New("the destination is `owned`, so it is never read")
	case !target.SharesWith(state, r.Destination):
		return none, errors.New("the record was written to " + state.Addresses[r.Destination].Shown + ", and the destination now has another address")
	case r.Create != nil:
		return none, errors.New("the create got no answer, so the record's key is not known")
	}
	results, err := target.ReadTracked(ctx, []*tracking.Record{r})
	switch {
	case err != nil:
		return none, err
	case results[0].Failure != nil:
		return none, results[0].Failure
	case results[0].Unfinished():
		return none, errors.New("the destination did not answer")
	}
	return results[0], nil
}

func valuesOf(image *tracking.Image) item.Object {
	values := item.Object{}
	for name, encoded := range image.Without().Values {
		if value, err := item.Decode(encoded); err == nil {
			values[name] = value
		}
	}
	return values
}

// mapAgain gives nil where it fails. No error matters, since only values with the tracked hash are used.
func mapAgain(ctx context.Context, m *coord.Migration, target *coord.Target, from item.Typed) item.Object {
	conversion, err := target.Conversion(ctx)
	if err != nil {
		return nil
	}
	record, _ := target.RecordFor(from, trackedRefs(ctx, m), conversion)
	return record
}

// trackedRefs answers calls of ref from tracking as it is now.
func trackedRefs(ctx context.Context, m *coord.Migration) mapping.Refs {
	return func(target string, id item.Identity) (any, bool) {
		ref := m.Def.Refs[target]
		other, err := m.Node.Open(ctx, ref.Migration)
		if err != nil {
			return nil, false
		}
		found, _ := other.LookupTokens(ctx, id.Token())
		if len(found) == 0 {
			return nil, false
		}
		record := coord.ReferredRecord(found[0], ref.Destination.Name)
		if record == nil {
			return nil, false
		}
		encoded, _ := coord.RefValue(ref, record) // Tracking that is damaged gives nothing to decode.
		key, err := item.Decode(encoded)
		return key, err == nil
	}
}

// SourceItem reads a migration's source up to the item with an identity.
func (e *Engine) SourceItem(ctx context.Context, m *coord.Migration, id item.Identity) (found item.Typed, _ error) {
	if err := m.Def.SourceReady(); err != nil {
		return found, err
	}
	source, err := e.source(m.Def, sources.Scope{IDs: []item.Identity{id}})
	if err != nil {
		return found, err
	}
	ctx, end := sources.WithCommand(ctx)
	defer end()
	errFound := errors.New("found")
	err = discover.Each(ctx, m.Def, source, func(row discover.Evaluated) error {
		if row.Identity == "" || row.Identity.Token() != id.Token() {
			return ctx.Err()
		}
		found = item.Typed{Value: row.Row.Value, Types: row.Row.Types}
		return errFound
	})
	switch {
	case errors.Is(err, errFound):
		return found, nil
	case err == nil:
		return found, fmt.Errorf("the source no longer has the item %s", id)
	}
	return found, err
}
