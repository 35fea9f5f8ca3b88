package httpdest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

// namedKey returns the KEY of a refusal for which `outcome` gave {exists: KEY}, or nil.
func namedKey(err error) any {
	if refusal, ok := errors.AsType[*httpclient.StatusError](err); ok {
		return refusal.Exists
	}
	return nil
}

// keyFrom returns the key that jq gave for a job's record, or nil: an object of key fields, or the
// value of the one that the API assigns. The record supplies the others.
func (d *destination) keyFrom(j *job, given any) item.Object {
	if fields, ok := given.(item.Object); ok {
		return d.keyOf(j, fields, "")
	}
	names := d.traits.Key
	if len(names) > 1 {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return j.Record[name] != nil })
	}
	if _, plain := item.Text(given); !plain || len(names) != 1 {
		return nil
	}
	return d.keyOf(j, item.Object{names[0]: given}, "")
}

// afterExists ends a create that the API refused for a record that it has already.
func (d *destination) afterExists(ctx context.Context, j *job, p sentCreate, named any) error {
	key := d.keyFrom(j, named)
	switch {
	case key == nil:
		p.result.Failure = item.Fail(item.Rejected, "outcome gave {exists: %s}, which is no key; give its value, or an object with %s: %v",
			item.Preview(named), strings.Join(d.traits.Key, ", "), p.refusal)
		p.result.Unsure = p.unsure
		j.end(p.result)
		return nil
	case !p.unsure && !j.doubted && !j.result.Unsure:
		j.end(connector.Result{Existing: key, Failure: item.Fail(item.Conflict, "record %s is there already: %v", item.Preview(key), p.refusal)})
		return nil
	}
	// The record is ours if the search that showed none before the create shows it now. Otherwise nothing tells
	// whose it is: an undo would leave ours behind if we adopted it, and delete another's if we claimed it.
	j.end(connector.Result{Unsure: true})
	s, err := d.lookUp(ctx, j)
	switch {
	case err != nil || s.unfinished:
		return err
	case s.key != nil && hasValues(s.key, key) && !d.owned:
		return d.finishCreate(j, s.key, s.record)
	}
	j.failUnsure(item.Fail(item.Ambiguous, "the API says that record %s exists, and an earlier attempt with no clear answer may have made it. "+
		"If it did, run `jetferry resolve` with --key; if the record was there before, with --absent", item.Preview(key)))
	return nil
}
