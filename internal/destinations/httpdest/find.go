package httpdest

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// A search is the result of `find`.
type search struct {
	// hits are finished reads of the records that have exactly the values sought.
	hits []*job
	// similar is a record whose values differ from them only in letter case, spaces or punctuation.
	similar item.Object
	// unfiltered says that some results are unrelated to them, so the API may ignore the filter.
	unfiltered bool
}

// readByMatch ends a job with the one record that has its match values, if there is one.
func (d *destination) readByMatch(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	if d.finder == nil {
		j.succeed(nil)
		return nil
	}
	s, err := d.find(ctx, j)
	switch {
	case err != nil || !j.ok():
	case len(s.hits) > 1:
		j.fail(item.Fail(item.Collision, "%d records match %s, such as %s and %s; merge them, or add a field to `match`",
			len(s.hits), item.Preview(j.Match), item.Preview(s.hits[0].Key), item.Preview(s.hits[1].Key)))
	case len(s.hits) == 1:
		hit := s.hits[0]
		hit.result.Record = overlay(hit.Key, hit.result.Record)
		d.keepTag(hit.Key, hit)
		j.end(hit.result)
	case s.similar != nil:
		j.fail(item.Fail(item.Collision, "%s, so a create of %s may double it; map the value as the API stores it. "+
			"If they are different records, set find.exact, or leave that one out in find.items, where $sent[0] holds the values sought", d.describeSimilar(s.similar), item.Preview(j.Match)))
	}
	return err
}

// find searches for the job's match values, and ends the job with how that went.
func (d *destination) find(ctx context.Context, j *job) (s search, err error) {
	page, err := d.listAll(ctx, j, j.Match)
	if lower := lowerValues(j.Match, d.roles.scopes); d.ignoreCase && j.ok() && len(page.records) == 0 && !item.Equal(lower, j.Match) {
		// The API's filter may mind the case.
		page, err = d.listAll(ctx, j, lower)
	}
	if !j.ok() {
		return s, err
	}
	sought, _ := d.soughtIn(page.records, j.Match) // listPage has refused results that cannot be checked.
	scope := omit(j.Match, slices.Collect(maps.Keys(sought)))
	for _, record := range page.records {
		key, matches := pick(overlay(record, scope), d.traits.Key), hasValuesAs(d.matchText, record, sought)
		switch {
		case !matches && d.normalization.resembles(record, sought):
			s.similar = record
		case !matches:
			s.unfiltered = s.unfiltered || d.unrelated(record, sought)
		case key == nil:
			j.fail(item.Fail(item.Rejected, "find gave a match with no %s; make its `record` give the key", strings.Join(d.traits.Key, ", ")))
			return search{}, nil
		case j.Replaces != nil && hasValues(key, j.Replaces):
		case !slices.ContainsFunc(s.hits, func(hit *job) bool { return hasValues(hit.Key, key) }):
			if hasValues(record, sought) {
				d.normalization.observe(d.match, sought, record)
			}
			hit := j.newRead(key)
			hit.succeed(record)
			s.hits = append(s.hits, hit)
		}
	}
	if page.more && len(s.hits) == 0 {
		j.fail(item.Fail(item.Rejected, "find gave several pages for %s, and none that was read has a match; %s", item.Preview(j.Match), page.whyCut))
	}
	if d.owned || len(s.hits) == 0 {
		return s, nil
	}
	// A search index may hold part of a record, an old state of it, or one that was deleted.
	err = d.read(ctx, s.hits)
	if i := slices.IndexFunc(s.hits, func(hit *job) bool { return !hit.ok() }); i >= 0 {
		j.end(s.hits[i].result)
	}
	s.hits = filter(s.hits, func(hit *job) bool {
		j.result.Absence = cmp.Or(j.result.Absence, hit.result.Absence)
		return hit.result.Record != nil && hasValuesAs(d.matchText, overlay(sought, hit.result.Record), sought)
	})
	return s, err
}

// A listing is the reply to a search.
type listing struct {
	records []item.Object
	// more says that there are further pages.
	more bool
	// whyCut says why find did not read them, and what to do about it.
	whyCut  string
	absence string
	// route is the request's path and query, for messages.
	route string
}

// lowerValues returns match values with their text in lower case, but for some fields.
func lowerValues(match item.Object, kept []string) item.Object {
	lower := maps.Clone(match)
	for name, value := range omit(match, kept) {
		if s, isText := value.(string); isText {
			lower[name] = strings.ToLower(s)
		}
	}
	return lower
}

// soughtIn returns the match values that results are checked for. It leaves out those that only say where to look.
func (d *destination) soughtIn(records []item.Object, match item.Object) (item.Object, error) {
	sought := maps.Clone(match)
	for _, name := range d.match {
		scopes := slices.Contains(d.roles.scopes, name)
		shows := func(record item.Object) bool {
			value, has := record[name]
			return has && (!scopes || !isObject(value))
		}
		if len(records) == 0 || slices.ContainsFunc(records, shows) {
			continue
		}
		delete(sought, name)
		if !scopes || len(sought) == 0 {
			return nil, deny(item.Rejected, "no result of find has the field %q, so none can be checked; set find.items and find.record", name)
		}
	}
	return sought, nil
}

// describeSimilar describes a record whose match values may be ours, normalised.
func (d *destination) describeSimilar(record item.Object) string {
	return "find gives " + item.Preview(nameOf(record, d.traits.Key)) + " with " + item.Preview(pick(record, d.match)) +
		", which differs only in letter case, spaces or punctuation"
}

// unrelated reports whether a result cannot be due to the filter of find.
func (d *destination) unrelated(record, match item.Object) bool {
	// A URL that only says where to look lists all the records there.
	names := slices.Collect(maps.Keys(match))
	filters := d.finder.Method != http.MethodGet || len(common(d.finder.takenFields(), names)) > 0
	return filters && !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(folded(record[name]), folded(match[name])) })
}
