package httpdest

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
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
			"If they are different records, leave that one out in find.items, where $sent[0] holds the values sought", d.describeSimilar(s.similar), item.Preview(j.Match)))
	}
	return err
}

// find searches for the job's match values, and ends the job with how that went.
func (d *destination) find(ctx context.Context, j *job) (s search, err error) {
	var page listing
	result, err := d.try(ctx, "find", []*job{j}, func(ctx context.Context) (err error) {
		page, err = d.list(ctx, j.Match)
		return err
	})
	result.Absence = page.absence
	j.end(result)
	if !j.ok() {
		return s, err
	}
	for _, record := range page.records {
		key := pick(record, d.traits.Key)
		switch {
		case !hasValues(record, j.Match) && resembles(record, j.Match):
			s.similar = record
		case !hasValues(record, j.Match):
			s.unfiltered = s.unfiltered || d.unrelated(record, j.Match)
		case key == nil:
			j.fail(item.Fail(item.Rejected, "find gave a match with no %s; make its `record` give the key", strings.Join(d.traits.Key, ", ")))
			return search{}, nil
		case !slices.ContainsFunc(s.hits, func(hit *job) bool { return hasValues(hit.Key, key) }):
			d.normalization.observe(d.match, j.Match, record)
			hit := j.newRead(key)
			hit.succeed(record)
			s.hits = append(s.hits, hit)
		}
	}
	if page.more && len(s.hits) == 0 {
		j.fail(item.Fail(item.Rejected, "find gave several pages for %s, and the first has no match; check that the API knows the filter in find.url", item.Preview(j.Match)))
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
		return hit.result.Record != nil && hasValues(overlay(j.Match, hit.result.Record), j.Match)
	})
	return s, err
}

// A listing is the reply to a search.
type listing struct {
	records []item.Object
	// more says that there are further pages.
	more    bool
	absence string
	// route is the request's path and query, for messages.
	route string
}

func (d *destination) list(ctx context.Context, match item.Object) (listing, error) {
	o := d.finder
	var plain item.Object
	if o.Method != http.MethodGet && len(o.url.Fields()) == 0 {
		plain = match
	}
	request, err := o.request(match, match, plain)
	if err != nil {
		return listing{}, err
	}
	reply, err := d.call(ctx, request)
	// A URL that names one record may answer 404 for none.
	path, _, _ := strings.Cut(o.URL, "?")
	switch {
	case gone(err) && (strings.HasSuffix(path, "}") || calledMissing(err)):
		return listing{absence: absenceOf(reply, err, match)}, nil
	case gone(err):
		return listing{}, deny(item.Rejected, "%v; check find.url. If that is how the API says that nothing matches, call it \"missing\" in `outcome`", err)
	case err != nil:
		return listing{}, o.classify(err)
	}
	entries, err := o.records(reply, true, []any{match})
	records := recordsOf(entries)
	if err != nil {
		return listing{}, deny(item.Rejected, "the reply to find %v", err)
	}
	for _, name := range d.match {
		if len(records) > 0 && !slices.ContainsFunc(records, func(r item.Object) bool { _, has := r[name]; return has }) {
			return listing{}, deny(item.Rejected, "no result of find has the field %q, so none can be checked; set find.items and find.record", name)
		}
	}
	return listing{records: records, more: o.hasNextPage(reply, len(entries))}, nil
}

// describeSimilar describes a record whose match values may be ours, normalised.
func (d *destination) describeSimilar(record item.Object) string {
	return "find gives " + item.Preview(nameOf(record, d.traits.Key)) + " with " + item.Preview(pick(record, d.match)) +
		", which differs only in letter case, spaces or punctuation"
}

// unrelated reports whether a result cannot be due to the filter of find.
func (d *destination) unrelated(record, match item.Object) bool {
	filters := d.finder.Method != http.MethodGet || len(d.finder.url.Fields()) > 0
	return filters && !slices.ContainsFunc(d.match, func(name string) bool { return strings.Contains(folded(record[name]), folded(match[name])) })
}

var (
	nextLink = regexp.MustCompile(`(?i)rel="?[^",;]*\bnext\b`)

	// These match the names of fields and headers, in lower case and without punctuation.
	moreName  = regexp.MustCompile(`^(has|is)?(more|next|nextpage|truncated)(results|items|records)?$`)
	nextName  = regexp.MustCompile(`^(x|odata)?next(page|records)?(url|uri|link|cursor|token|offset)?$`)
	totalName = regexp.MustCompile(`^(x|xwp|odata)?(total|count|total(count|size|results|items|records|entries|elements|hits))$`)
)

// hasNextPage reports whether a reply with listed entries says that there are more. Its body
// counts only if `items` is set, since otherwise the body is the list or the record itself.
func (o *operation) hasNextPage(r reply, listed int) bool {
	if slices.ContainsFunc(r.header.Values("Link"), nextLink.MatchString) {
		return true
	}
	for name := range r.header {
		if promisesMore(name, r.header.Get(name), listed) {
			return true
		}
	}
	if o.Items == nil {
		return false
	}
	envelope, _ := r.decode()
	return envelopePromisesMore(envelope, listed)
}

func envelopePromisesMore(v any, listed int) bool {
	fields, _ := v.(item.Object)
	for name, value := range fields {
		if promisesMore(name, value, listed) || envelopePromisesMore(value, listed) {
			return true
		}
	}
	return false
}

func promisesMore(name string, value any, listed int) bool {
	name = strings.ToLower(separators.ReplaceAllString(name, ""))
	if more, isFlag := value.(bool); isFlag {
		return more && moreName.MatchString(name)
	}
	// Beside an empty page, a cursor is only for polling, and a total counts the whole collection.
	if listed == 0 || tracking.Empty(value) {
		return false
	}
	total, _ := strconv.Atoi(text(value))
	return nextName.MatchString(name) && text(value) != "0" || totalName.MatchString(name) && total > listed
}
