// Package dryrun wraps a destination so that a plan takes the real code path: reads reach
// the destination, while writes and deletes are only remembered.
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

// A double is a Creator whatever it stands in for, since it has no transactions to abort.
type double struct {
	connector.Destination
	stage    *Stage
	settings *definition.Destination
	real     connector.Traits
}

func (d *double) Traits() connector.Traits {
	traits := d.real
	traits.WriteTimeout, traits.Traceable, traits.ReusesKeys = 0, true, false
	return traits
}

func (d *double) Check(ctx context.Context, sample []item.Object) error {
	checker, ok := d.Destination.(connector.Checker)
	if !ok {
		return nil
	}
	return checker.Check(ctx, sample)
}

// Recheck is called only where the destination's traits say that it is a Rechecker.
func (d *double) Recheck(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return d.Destination.(connector.Rechecker).Recheck(ctx, requests)
}

// Canonical keeps stand-ins from the destination, whose key columns might not take them.
func (d *double) Canonical(ctx context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	var asked []item.Object
	var places []int
	for i, key := range keys {
		if standsIn(key) {
			h, _ := item.HashOf(key) // It has been encoded before.
			names[i].Text = h.String()
		} else {
			asked, places = append(asked, key), append(places, i)
		}
	}
	answers, err := d.Destination.Canonical(ctx, asked)
	for i, answer := range answers {
		names[places[i]] = answer
	}
	return names, err
}

// slots names the place on the stage of each key or match. It is zero for nil.
func (d *double) slots(ctx context.Context, names []item.Object) ([]item.Hash, error) {
	canonical, err := d.Canonical(ctx, slices.DeleteFunc(slices.Clone(names), func(name item.Object) bool { return name == nil }))
	slots := make([]item.Hash, len(names))
	for i, name := range names {
		if name != nil && err == nil {
			slots[i], canonical = item.HashText(fmt.Sprintf("%q %q %q", d.real.Address, slices.Sorted(maps.Keys(name)), canonical[0].Text)), canonical[1:]
		}
	}
	return slots, err
}

func (d *double) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	names := make([]item.Object, len(requests))
	for i, r := range requests {
		if names[i] = r.Key; r.Key == nil {
			names[i] = r.Match
		}
	}
	slots, err := d.slots(ctx, names)
	if err != nil {
		return nil, err
	}
	results := make([]connector.Result, len(requests))
	var asked []connector.Request
	var places []int
	for i, r := range requests {
		var staged bool
		if results[i].Record, staged, err = d.stage.get(slots[i]); err != nil {
			return nil, err
		}
		results[i].Done = true
		if !staged && !standsIn(r.Key) && !standsIn(r.Match) {
			asked, places = append(asked, r), append(places, i)
		}
	}
	if asked == nil {
		return results, nil
	}
	var policy retry.Policy
	if _, direct := d.Destination.(connector.Direct); !direct {
		policy.Retries = d.settings.Retries
	}
	err = policy.Do(ctx, func() error {
		return connector.Inspect(ctx, d.Destination, func(records connector.Records) error {
			answers, err := records.Read(ctx, asked)
			for i, answer := range answers {
				results[places[i]] = answer
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (d *double) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results, err := d.vet(ctx, requests)
	if err != nil {
		return nil, err
	}
	keyed := make([]connector.Request, len(requests))
	for i, r := range requests {
		if results[i].Failure != nil {
			continue
		}
		if results[i].Record = r.Merged(); r.Key == nil {
			r.Key = d.assign(r.Record)
			results[i].Key, results[i].Record = r.Key, maps.Clone(r.Record)
			maps.Copy(results[i].Record, r.Key)
		}
		keyed[i], results[i].Done = r, true
	}
	return results, d.pretend(ctx, keyed, results)
}

// vet asks the destination which records it can tell that it would refuse.
func (d *double) vet(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	vetter, ok := d.Destination.(connector.Validator)
	if !ok {
		return results, nil
	}
	failures, err := vetter.Validate(ctx, requests, isStandIn)
	for i, failure := range failures {
		results[i].Failure = failure
	}
	return results, err
}

func (d *double) pretend(ctx context.Context, requests []connector.Request, results []connector.Result) error {
	var names, records []item.Object
	for i, r := range requests {
		if !results[i].Done {
			continue
		}
		d.stage.note(d.settings, r, results[i].Record == nil, d.real.ReplacesRecord)
		names, records = append(names, r.Key), append(records, results[i].Record)
		for _, fields := range d.stage.matches[d.real.Address] {
			was, _ := item.Pick(r.Current, fields)
			now, _ := item.Pick(results[i].Record, fields)
			names, records = append(names, was, now), append(records, nil, results[i].Record)
		}
	}
	return d.put(ctx, names, records)
}

func (d *double) put(ctx context.Context, names, records []item.Object) error {
	slots, err := d.slots(ctx, names)
	for i := 0; err == nil && i < len(names); i++ {
		if names[i] != nil {
			err = d.stage.put(slots[i], records[i])
		}
	}
	return err
}

// Trace cannot repeat a create, so it supposes that one which could be traced made its record.
func (d *double) Trace(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	for i, r := range requests {
		if r.Match != nil {
			found, err := d.Read(ctx, []connector.Request{{Match: r.Match, Failing: true}})
			if err != nil {
				return nil, err
			}
			results[i] = found[0]
		}
		switch result := &results[i]; {
		case result.Record != nil:
			result.Key = item.Object{}
			for _, name := range d.real.Key {
				if result.Key[name] = result.Record[name]; result.Key[name] == nil {
					result.Key[name] = r.Record[name]
				}
			}
		case d.real.Traceable && result.Failure == nil:
			result.Key = d.assign(r.Record)
			result.Record = maps.Clone(r.Record)
			maps.Copy(result.Record, result.Key)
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
