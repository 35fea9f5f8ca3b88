package httpdest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

// fieldRoles sorts the fields that URLs, headers and `content` take.
type fieldRoles struct {
	// apart lists those that only fill a header or name the file. No body has them.
	apart []string
	// placing lists those that a create's URL, headers or file name take, and those of an update do not.
	placing []string
	// scopes lists the match fields that say where find looks, and that its results need not have.
	scopes []string
	// unread is Traits.Unread.
	unread []string
}

// newRoles takes the fields that name the bytes of `content`.
func newRoles(h *Config, key, match, locating []string) (r fieldRoles) {
	create := &Operation{}
	if h.Create != nil {
		create = &h.Create.Operation
	}
	var naming []string
	if h.Content != nil {
		naming = template.Parse(h.Content.Name + h.Content.Type).Fields()
	}
	r.apart = except(union(create.headerFields(), h.Update.headerFields(), locating, naming), key, match)
	r.apart = slices.DeleteFunc(r.apart, func(name string) bool { return bodyNames(create, name) || bodyNames(h.Update, name) })
	if h.Create != nil {
		r.placing = except(union(create.takenFields(), naming), except(h.Update.takenFields(), key))
	}
	if h.Find != nil {
		// An API may ignore a parameter that it does not know, but not a part of the path.
		r.scopes = union(h.Find.pathFields(), common(h.Find.takenFields(), create.pathFields()))
	}
	r.unread = union(r.apart, except(create.Fields(), key, match))
	if parents := common(r.scopes, create.pathFields()); len(parents) < len(match) {
		r.unread = union(r.unread, except(parents, key))
	}
	return r
}

var (
	jqDeletion = regexp.MustCompile(`\bdel\([^()]*\)`)
	jqName     = regexp.MustCompile(`[\pL\pN_]+`)
)

// bodyNames reports whether an operation's `body` names a field, other than to delete it.
func bodyNames(o *Operation, field string) bool {
	if o.Body == nil {
		return false
	}
	program := jqDeletion.ReplaceAllString(o.Body.String(), "")
	return slices.Contains(jqName.FindAllString(program, -1), field) || strings.Contains(program, strconv.Quote(field))
}

// prepare sets the values of a job that writes, and takes out of its record those that no body has.
func (d *destination) prepare(j *job) {
	j.kept = decodeReceipt(j.Receipt)
	j.values = j.Record
	switch {
	case len(j.kept.Fields) == 0:
	case !j.Restore:
		j.values = overlay(j.kept.Fields, j.Record)
	case d.isNew(j):
		// No read has shown these fields, so the saved record lacks them.
		j.Record = overlay(j.Record, j.kept.Fields)
		j.values = j.Record
	default:
		j.values = overlay(j.Record, j.kept.Fields)
	}
	j.Record = omit(j.Record, d.roles.apart)
}

// fieldsFor returns what the URL and the headers of a write take their fields from.
func (j *job) fieldsFor(o *operation) item.Object {
	if len(o.Headers) == 0 {
		return overlay(j.values, j.Key)
	}
	return overlay(overlay(j.Current, j.values), j.Key)
}

// Validate implements connector.Validator. It builds the headers of each write, and finds what else no request could carry.
func (d *destination) Validate(ctx context.Context, requests []connector.Request, unknown func(any) bool) ([]*item.Failure, error) {
	failures := make([]*item.Failure, len(requests))
	for i, request := range requests {
		j, o := &job{Request: request}, d.updater
		d.prepare(j)
		if d.isNew(j) {
			o = d.creator
		}
		_, err := fillHeaders(o.name, o.Headers, j.fieldsFor(o))
		failures[i], _ = errors.AsType[*item.Failure](err)
		if !slices.ContainsFunc(slices.Collect(maps.Values(j.Record)), unknown) {
			failures[i] = cmp.Or(failures[i], d.unsendable(j))
		}
		if j.Restore && (d.isNew(j) || d.sendsFile(j)) {
			// No Recheck comes before a restore.
			if err := d.withFile(ctx, j, func() error { return nil }); err != nil {
				return nil, err
			}
			failures[i] = cmp.Or(failures[i], j.result.Failure)
		}
	}
	return failures, nil
}

// unsendable says why no request can do what a job asks, or returns nil.
func (d *destination) unsendable(j *job) *item.Failure {
	for _, name := range common(d.roles.placing, d.traits.Key) {
		if j.Key != nil && !j.Restore && j.Record[name] != nil && text(j.Record[name]) != text(j.Key[name]) {
			return notMoved(j, name, j.Key[name])
		}
	}
	for _, name := range j.Withheld {
		if _, shown := j.Current[name]; !shown && d.replaces() {
			return item.Fail(item.Rejected, "record %s is left as it is, since a PUT would erase %s, which is `create_only` and which no read shows; "+
				"set update.method to PATCH. If this API keeps what a PUT leaves out, list %[2]s under `write_only` too", item.Preview(j.Key), name)
		}
	}
	if d.updater.Format != RawBody || j.Restore {
		return nil
	}
	left := d.leftOut(d.updater, j)
	if d.isNew(j) {
		left = common(left, d.leftOut(d.creator, j))
	}
	left = slices.DeleteFunc(left, func(name string) bool {
		onlyCreated := !d.isNew(j) && (d.owned && d.creator != nil && d.creator.Format != RawBody || slices.Contains(d.roles.placing, name))
		return onlyCreated || text(j.Record[name]) == text(j.Current[name])
	})
	if len(left) == 0 {
		return nil
	}
	return item.Fail(item.Mapping, "update has the format raw, which has no place for %s; put that in its headers, or leave it out of `map`", strings.Join(left, ", "))
}

// leftOut lists the fields of a job's record that an operation has no place for.
func (d *destination) leftOut(o *operation, j *job) []string {
	switch {
	case o.Format == RawBody:
		return except(slices.Sorted(maps.Keys(j.Record)), d.traits.Key, d.carriedRaw(o))
	case o == d.creator && o.Format == MultipartBody && j.Restore && j.kept.Parts != nil:
		// A saved record has all that a read gave, and an upload may refuse much of that.
		return except(slices.Sorted(maps.Keys(j.Record)), d.traits.Key, j.kept.Parts)
	}
	return nil
}

// carriedRaw lists the fields that reach the API with a raw body.
func (d *destination) carriedRaw(o *operation) []string {
	return union(o.takenFields(), template.Parse(d.settings.Content.Name+d.settings.Content.Type).Fields())
}
