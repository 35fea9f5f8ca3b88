// Package dryrun wraps a destination so that a plan takes the real code path: reads reach
// the destination, while writes and deletes only go to an overlay. Start at Overlay.Wrap.
package dryrun

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// A destination is a connector.Creator whatever it wraps, since it needs no transactions.
type destination struct {
	connector.Destination
	overlay     *Overlay
	def         *definition.Destination
	innerTraits connector.Traits
	// route is empty unless the destination is an API.
	route string
	// scopeTargets has the targets of `ref` for each field of innerTraits.Scopes.
	scopeTargets map[string][]string
}

func (d *destination) Traits() connector.Traits {
	traits := d.innerTraits
	traits.WriteTimeout, traits.Traceable, traits.ReusesKeys = 0, true, false
	return traits
}

func (d *destination) Check(ctx context.Context, sample []item.Object) error {
	if checker, ok := d.Destination.(connector.Checker); ok {
		return checker.Check(ctx, sample)
	}
	return nil
}

// Recheck is called only where the destination's traits say that it is a Rechecker.
func (d *destination) Recheck(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return d.Destination.(connector.Rechecker).Recheck(ctx, requests)
}

// Await waits for the tasks that a real run has left. The dry run's own writes have none.
func (d *destination) Await(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	if awaiter, ok := d.Destination.(connector.Awaiter); ok {
		return awaiter.Await(ctx, requests)
	}
	return slices.Repeat([]connector.Result{{Done: true}}, len(requests)), nil
}

// KeyForm lets a plan use the keys in its copy of the index.
func (d *destination) KeyForm(ctx context.Context) (string, error) {
	if former, ok := d.Destination.(connector.KeyFormer); ok {
		return former.KeyForm(ctx)
	}
	return "", nil
}

// Canonical keeps placeholders from the destination, whose key columns might not take them.
func (d *destination) Canonical(ctx context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	var asked []item.Object
	var indexes []int
	for i, key := range keys {
		if hasPlaceholder(key) {
			h, _ := item.HashOf(key) // It has been encoded before.
			names[i].Text = h.String()
		} else {
			asked, indexes = append(asked, key), append(indexes, i)
		}
	}
	answers, err := d.Destination.Canonical(ctx, asked)
	for i, answer := range answers {
		names[indexes[i]] = answer
	}
	return names, err
}

// recordIDs gives the overlay's ID for each key or match, the same for all spellings that the
// destination takes for one. It is zero for nil.
func (d *destination) recordIDs(ctx context.Context, names []item.Object) ([]item.Hash, error) {
	canonical, err := d.Canonical(ctx, slices.DeleteFunc(slices.Clone(names), func(name item.Object) bool { return name == nil }))
	if err != nil {
		return nil, err
	}
	ids := make([]item.Hash, len(names))
	for i, name := range names {
		if name != nil {
			ids[i] = item.HashText(fmt.Sprintf("%q %q %q", d.innerTraits.Address, slices.Sorted(maps.Keys(name)), canonical[0].Text))
			canonical = canonical[1:]
		}
	}
	return ids, nil
}

// Read asks the destination only for records that the overlay does not have.
func (d *destination) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	names := make([]item.Object, len(requests))
	for i, r := range requests {
		names[i] = r.Key
		if r.Key == nil {
			names[i] = r.Match
		}
	}
	ids, err := d.recordIDs(ctx, names)
	if err != nil {
		return nil, err
	}
	results := make([]connector.Result, len(requests))
	var asked []connector.Request
	var indexes []int
	for i, r := range requests {
		record, found, err := d.overlay.get(ids[i])
		if err != nil {
			return nil, err
		}
		results[i] = connector.Result{Done: true, Record: record}
		if !found && !hasPlaceholder(r.Key) && !hasPlaceholder(r.Match) && !d.looksInNewRecord(ctx, r) {
			asked, indexes = append(asked, r), append(indexes, i)
		}
	}
	if asked == nil {
		return results, nil
	}
	// A Direct destination retries its own requests. A transaction must be retried whole.
	var policy retry.Policy
	if _, direct := d.Destination.(connector.Direct); !direct {
		policy.Retries = d.def.Retries
	}
	err = policy.Do(ctx, func() error {
		return connector.Inspect(ctx, d.Destination, func(records connector.Records) error {
			answers, err := records.Read(ctx, asked)
			for i, answer := range answers {
				answer.Record = d.withoutDeletedChildren(ctx, asked[i].Key, answer.Record)
				results[indexes[i]] = answer
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (d *destination) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	// A write fails if the destination knows that it would refuse it.
	if validator, ok := d.Destination.(connector.Validator); ok {
		failures, err := validator.Validate(ctx, requests, isPlaceholder)
		if err != nil {
			return nil, err
		}
		for i, failure := range failures {
			results[i].Failure = failure
		}
	}
	keyed := make([]connector.Request, len(requests))
	for i, r := range requests {
		if results[i].Failure != nil {
			continue
		}
		if r.Key == nil {
			results[i].Key, results[i].Record = d.create(r.Record)
			r.Key = results[i].Key
		} else {
			results[i].Record = maps.Clone(r.Merged())
			d.fillRemembered(results[i].Record)
		}
		keyed[i], results[i].Done = r, true
	}
	if err := d.noteNewRecords(ctx, requests); err != nil {
		return nil, err
	}
	return results, d.remember(ctx, keyed, results)
}

func (d *destination) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := slices.Repeat([]connector.Result{{Done: true}}, len(requests))
	if validator, ok := d.Destination.(connector.DeleteValidator); ok {
		asked := slices.Clone(requests)
		for i := range asked {
			// Nothing refers to a record that only the dry run has made, so Force skips the search.
			asked[i].Force = asked[i].Force || hasPlaceholder(asked[i].Key)
		}
		var err error
		results, err = validator.ValidateDeletes(ctx, asked, func(url string, record item.Object) bool { return d.overlay.deleted(ctx, url, record) })
		if err != nil {
			return nil, err
		}
	}
	return results, d.remember(ctx, requests, results)
}

// remember puts the requests that succeeded in the overlay, under their keys and their `match` values.
func (d *destination) remember(ctx context.Context, requests []connector.Request, results []connector.Result) error {
	var names, records []item.Object
	for i, r := range requests {
		if !results[i].Done {
			continue
		}
		d.overlay.addChange(d.def, r, results[i].Record == nil, d.innerTraits.ReplacesRecord)
		names, records = append(names, r.Key), append(records, results[i].Record)
		for _, fields := range d.overlay.matchFields[d.innerTraits.Address] {
			was, _ := item.Pick(r.Current, fields)
			now, _ := item.Pick(results[i].Record, fields)
			names, records = append(names, was, now), append(records, nil, results[i].Record)
		}
	}
	return d.put(ctx, names, records)
}

func (d *destination) put(ctx context.Context, names, records []item.Object) error {
	ids, err := d.recordIDs(ctx, names)
	for i := 0; err == nil && i < len(names); i++ {
		if names[i] != nil {
			err = d.overlay.put(ids[i], records[i])
		}
	}
	return err
}

// Trace may not repeat a create. Where the real destination could, it assumes that the record was made.
func (d *destination) Trace(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	for i, r := range requests {
		if r.Match != nil && r.Replaces == nil {
			found, err := d.Read(ctx, []connector.Request{{Match: r.Match, FailedBefore: true}})
			if err != nil {
				return nil, err
			}
			results[i] = found[0]
		}
		switch result := &results[i]; {
		case result.Record != nil:
			result.Key = item.Object{}
			for _, name := range d.innerTraits.Key {
				result.Key[name] = result.Record[name]
				if result.Key[name] == nil {
					result.Key[name] = r.Record[name]
				}
			}
		case d.innerTraits.Traceable && result.Failure == nil:
			result.Key, result.Record = d.create(r.Record)
			if err := d.put(ctx, []item.Object{result.Key}, []item.Object{result.Record}); err != nil {
				return nil, err
			}
		case result.Failure == nil:
			result.Failure = item.Fail(item.Ambiguous, "an earlier create may have made a record; settle it with `jetferry resolve`")
		}
		results[i].Done = results[i].Failure == nil
	}
	return results, nil
}
