// Package rehearsal wraps a destination so that a plan takes the real code path: reads reach
// the destination, while writes and deletes are only remembered.
package rehearsal

import (
	"context"
	"maps"
	"sync"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/spool"
)

// A Stage is what all destinations of one plan would hold that they do not.
type Stage struct {
	// Show is how many changes of each migration are kept.
	Show int

	mu    sync.Mutex
	shelf spool.Shelf
	// records gives the place of each record, or nil for one that would be deleted.
	records  map[item.Hash]*spool.Place
	assigned int
	changes  map[string][]Change
}

// Close discards what the stage holds.
func (s *Stage) Close() { s.shelf.Close() }

// Wrap gives a destination that changes nothing.
func (s *Stage) Wrap(settings *definition.Destination, inner destinations.Destination) destinations.Destination {
	return &double{inner, s, settings, inner.Traits()}
}

// A double is a Creator whatever it stands in for, since it has no transactions to abort.
type double struct {
	destinations.Destination
	stage    *Stage
	settings *definition.Destination
	real     destinations.Traits
}

func (d *double) Traits() destinations.Traits {
	traits := d.real
	traits.Linger, traits.Traceable, traits.ReusesKeys = 0, true, false
	return traits
}

func (d *double) Check(ctx context.Context, sample []item.Object) error {
	checker, ok := d.Destination.(destinations.Checker)
	if !ok {
		return nil
	}
	return checker.Check(ctx, sample)
}

// Canonical keeps stand-ins from the destination, whose key columns might not take them.
func (d *double) Canonical(ctx context.Context, keys []item.Object) ([]destinations.Name, error) {
	names := make([]destinations.Name, len(keys))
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

func (d *double) slots(ctx context.Context, requests []destinations.Request) ([]item.Hash, error) {
	var keys []item.Object
	for _, r := range requests {
		if r.Key != nil {
			keys = append(keys, r.Key)
		}
	}
	names, err := d.Canonical(ctx, keys)
	slots := make([]item.Hash, len(requests))
	for i, r := range requests {
		if r.Key != nil && err == nil {
			slots[i], names = item.HashText(d.real.Address+"\x00"+names[0].Text), names[1:]
		}
	}
	return slots, err
}

func (d *double) Read(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	slots, err := d.slots(ctx, requests)
	if err != nil {
		return nil, err
	}
	results := make([]destinations.Result, len(requests))
	var asked []destinations.Request
	var places []int
	for i, r := range requests {
		var staged bool
		if results[i].Record, staged, err = d.stage.get(slots[i]); err != nil {
			return nil, err
		}
		if !staged && !standsIn(r.Key) && !standsIn(r.Match) {
			asked, places = append(asked, r), append(places, i)
		}
	}
	if asked == nil {
		return results, nil
	}
	var policy retry.Policy
	if _, direct := d.Destination.(destinations.Direct); !direct {
		policy.Retries = d.settings.Retries
	}
	err = policy.Do(ctx, func() error {
		return destinations.Inspect(ctx, d.Destination, func(records destinations.Records) error {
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

func (d *double) Write(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	results, err := d.vet(ctx, requests)
	if err != nil {
		return nil, err
	}
	keyed := make([]destinations.Request, len(requests))
	for i, r := range requests {
		if results[i].Failure != nil {
			continue
		}
		if results[i].Record = r.Merged(); r.Key == nil {
			r.Key = d.assign(r.Record)
			results[i].Key, results[i].Record = r.Key, maps.Clone(r.Record)
			maps.Copy(results[i].Record, r.Key)
		}
		keyed[i] = r
	}
	return results, d.pretend(ctx, keyed, results)
}

// vet asks the destination which records it can tell that it would refuse.
func (d *double) vet(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	results := make([]destinations.Result, len(requests))
	vetter, ok := d.Destination.(destinations.Vetter)
	if !ok {
		return results, nil
	}
	failures, err := vetter.Vet(ctx, requests, isStandIn)
	for i, failure := range failures {
		results[i].Failure = failure
	}
	return results, err
}

func (d *double) Delete(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	results := make([]destinations.Result, len(requests))
	return results, d.pretend(ctx, requests, results)
}

func (d *double) pretend(ctx context.Context, requests []destinations.Request, results []destinations.Result) error {
	slots, err := d.slots(ctx, requests)
	for i := 0; err == nil && i < len(requests); i++ {
		if r := requests[i]; r.Key != nil {
			d.stage.note(d.settings, r, results[i].Record == nil, d.real.Whole)
			err = d.stage.put(slots[i], results[i].Record)
		}
	}
	return err
}

// Trace cannot repeat a create, so it supposes that one which could be traced made its record.
func (d *double) Trace(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	results := make([]destinations.Result, len(requests))
	for i, r := range requests {
		if r.Match != nil {
			found, err := d.Read(ctx, []destinations.Request{{Match: r.Match, Failing: true}})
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
			slots, err := d.slots(ctx, []destinations.Request{{Key: result.Key}})
			if err == nil {
				err = d.stage.put(slots[0], result.Record)
			}
			if err != nil {
				return nil, err
			}
		case result.Failure == nil:
			result.Failure = item.Fail(item.Ambiguous, "an earlier create may have made a record; settle it with `jetferry resolve`")
		}
	}
	return results, nil
}

func (s *Stage) get(slot item.Hash) (record item.Object, staged bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place, staged := s.records[slot]
	if place == nil {
		return nil, staged, nil
	}
	data, err := s.shelf.Get(*place)
	if err != nil {
		return nil, true, err
	}
	v, err := item.Decode(data)
	record, _ = v.(item.Object)
	return record, true, err
}

func (s *Stage) put(slot item.Hash, record item.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		s.records = map[item.Hash]*spool.Place{}
	}
	if s.records[slot] = nil; record == nil {
		return nil
	}
	data, err := item.Encode(record)
	if err != nil {
		return err
	}
	place, err := s.shelf.Put(data)
	s.records[slot] = &place
	return err
}
