package compare

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

var errOutage = errors.New(`it answers "not found" even for a record that it had a moment ago, so it is down or a gateway has no route to it; try again once it is up`)

// read reads the records of the findings, and gives each its verdict.
func (k *check) read(ctx context.Context) error {
	requests, asked := make([]connector.Request, 0, len(k.findings)), make([]*finding, 0, len(k.findings))
	for i := range k.findings {
		f := &k.findings[i]
		// With Tracked set, each "not found" is read again between two reads of a witness.
		request := connector.Request{Item: k.items[i].Identity, Key: f.key, Record: k.comparedFields(f), Tracked: k.t.Traits.NeedsWitness}
		switch {
		case f.key == nil && f.match != nil:
			request.Match = f.match
		case f.key == nil, f.record == nil && !k.remembers:
			continue
		}
		requests, asked = append(requests, request), append(asked, f)
	}
	results, err := k.t.read(ctx, requests)
	if err != nil {
		return err
	}
	for i, f := range asked {
		k.judge(f, requests[i].Record, results[i])
	}
	return nil
}

// comparedFields gives the part of a mapped record that the stored one must show.
func (k *check) comparedFields(f *finding) item.Object {
	// compareFiles compares a record that is only the sum of a file.
	if f.linked || k.t.Traits.ReplacesRecord && k.t.Traits.Fetches {
		return nil
	}
	compared, shared := f.record, true
	for name, value := range f.record {
		// Null in a key field asks for one to be assigned.
		assigned := value == nil && slices.Contains(k.t.Traits.Key, name)
		if !assigned && !k.ignores(name) {
			continue
		}
		if shared {
			compared, shared = maps.Clone(f.record), false
		}
		delete(compared, name)
		k.passOver(name)
	}
	return compared
}

func (k *check) ignores(name string) bool {
	return !k.t.Compares(name) || slices.Contains(k.Ignore, name)
}

// passOver notes a field that was not compared.
func (k *check) passOver(name string) {
	if len(k.notCompared) < maxNotCompared && !slices.Contains(k.notCompared, name) && !slices.Contains(k.t.Traits.Key, name) {
		k.notCompared = append(k.notCompared, name)
	}
}

func (k *check) judge(f *finding, compared item.Object, result connector.Result) {
	if result.Record != nil {
		f.stored, f.key = result.Record, k.t.storedKey(f, result.Record)
		k.t.NoteWitness("", f.key)
	}
	switch {
	case f.verdict != "":
	case result.Failure != nil && result.Failure.NotARecord:
		f.verdict, f.reason = Different, result.Failure.Message
	case result.Failure != nil:
		f.fail(result.Failure.Message)
	case !result.Done:
		f.fail("the destination did not read it")
	case result.Record == nil:
		f.verdict, f.absence = Missing, result.Absence
	default:
		f.verdict, f.differing = Equal, k.differing(compared, result)
		if len(f.differing) > 0 {
			f.verdict = Different
		}
	}
}

// storedKey gives a record's key as the destination spells it, which is how it will be listed.
func (t *target) storedKey(f *finding, stored item.Object) item.Object {
	if _, compares := t.Connector.(connector.Comparer); !compares && f.key != nil {
		// The fields of a file or of a stored value say nothing of where it is.
		return f.key
	}
	if key, _ := item.Pick(stored, t.Traits.Key); key != nil {
		return key
	}
	return f.key
}

func (k *check) differing(compared item.Object, result connector.Result) (names []string) {
	if compared == nil {
		return nil
	}
	t := k.t
	_, compares := t.Connector.(connector.Comparer)
	for _, name := range result.Differing {
		if compares && t.Hides(result.Record, name) {
			k.passOver(name)
		} else {
			names = append(names, name)
		}
	}
	// A table or an API adds fields of its own even to an owned record.
	replaces := t.Def.Owned && !t.Transacts && (t.Traits.Literal || !compares)
	for name, value := range result.Record {
		_, given := compared[name]
		switch {
		case given || slices.Contains(t.Traits.Key, name):
		case replaces && !k.ignores(name):
			names = append(names, name)
		case value != nil:
			k.passOver(name)
		}
	}
	return names
}

// read gives results as a connector.Comparer does. A result keeps its Absence only where there is no witness.
func (t *target) read(ctx context.Context, requests []connector.Request) (results []connector.Result, _ error) {
	if len(requests) == 0 {
		return nil, nil
	}
	err := t.Attempt(ctx, func() (err error) {
		results, err = t.Read(ctx, comparing{dest: t.Connector}, requests)
		return err
	})
	if errors.Is(err, coord.ErrOutage) {
		err = errOutage
	}
	return results, t.WrapError(cmp.Or(err, ctx.Err()))
}

// comparing lets coord.Target.Read compare the records that it reads. Only its Read may be called.
type comparing struct {
	connector.Records
	dest connector.Destination
}

func (c comparing) Read(ctx context.Context, requests []connector.Request) (results []connector.Result, _ error) {
	if comparer, ok := c.dest.(connector.Comparer); ok {
		return comparer.Compare(ctx, requests)
	}
	err := connector.Inspect(ctx, c.dest, func(records connector.Records) (err error) {
		results, err = records.Read(ctx, requests)
		return err
	})
	for i := range results {
		results[i].Differing = unequalFields(requests[i].Record, results[i].Record)
	}
	return results, err
}

// unequalFields lists the fields that a record does not have as the same JSON value.
func unequalFields(given, stored item.Object) (names []string) {
	if stored == nil {
		return nil
	}
	for name, value := range given {
		if found, present := stored[name]; !present || !item.Equal(value, found) {
			names = append(names, name)
		}
	}
	return names
}
