package httpdest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/paging"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A pagedOperation is find or list.
type pagedOperation struct {
	*operation
	// paginate is nil where only links are followed.
	paginate *paging.Settings
	maxPages int
}

// A page is one reply to find or list.
type page struct {
	reply
	listing
	// listed counts its entries, before `record` leaves any out.
	listed int
}

// listAll reads the pages of a search for some values, and ends the job with how that went.
func (d *destination) listAll(ctx context.Context, j *job, match item.Object) (all listing, err error) {
	o := pagedOperation{d.finder, d.settings.Find.Paginate, d.settings.Find.MaxPages}
	all.whyCut, err = d.eachPage(ctx, j, o, match, func(records []item.Object) error {
		all.records = append(all.records, records...)
		return nil
	})
	all.more = all.whyCut != ""
	return all, err
}

// eachPage gives the records of each page, and ends the job with how that went. whyCut is empty unless there are further pages.
func (d *destination) eachPage(ctx context.Context, j *job, o pagedOperation, match item.Object, each func([]item.Object) error) (whyCut string, err error) {
	request, err := o.emptyRequest(match)
	if failure, unsendable := errors.AsType[*item.Failure](err); unsendable {
		j.fail(failure)
		return "", nil
	}
	pager := paging.Pager{Settings: o.paginate, Address: request.URL, HasCredentials: true}
	at := pager.First()
	// Where nothing tells whether pages count from 0, start with the page that the API gives unasked, and go on with page 1.
	unnumbered := o.paginate != nil && o.paginate.AssumesPageOne && o.paginate.Param != ""
	seen, listed := map[item.Hash]bool{}, 0
	for pages := 1; ; pages++ {
		var p page
		result, err := d.try(ctx, o.name, []*job{j}, func(ctx context.Context) (err error) {
			var cursor any
			request.URL, cursor, err = pager.Request(at)
			if unnumbered && pages == 1 {
				request.URL = pager.URLWithSize()
			}
			if err == nil {
				p, err = d.listPage(ctx, o.operation, request, match, cursor, pages > 1)
			}
			return err
		})
		result.Absence = p.absence
		j.end(result)
		if !j.ok() || p.status == 0 {
			return "", err
		}
		hash := item.HashText(fmt.Sprint(p.listed, d.keysText(p.records)))
		repeated := seen[hash] && len(p.records) > 0
		if !repeated {
			seen[hash], listed = true, listed+p.listed
			if err := each(p.records); err != nil {
				return "", err
			}
		}
		next, err := o.nextPage(pager, at, p)
		switch {
		case err != nil:
			return err.Error(), nil
		case next == nil && o.endsEarly(p, listed):
			return fmt.Sprintf("set %s.paginate as the API documents it, or check that the API knows the filter in %[1]s.url", o.name), nil
		case next == nil:
			return "", nil
		case repeated && (!unnumbered || pages > 2):
			return fmt.Sprintf("a page came twice, so check %s.paginate; if the API repeats its last page, set `more` there", o.name), nil
		case pages >= o.maxPages:
			return fmt.Sprintf("the limit of %s.max_pages is %d, so raise it, or use a filter that the API knows", o.name, pages), nil
		case !unnumbered || pages > 1:
			at = *next
		}
	}
}

func (d *destination) keysText(records []item.Object) (keys []string) {
	for _, record := range records {
		keys = append(keys, joinFields(record, union(d.traits.Key, d.match)))
	}
	return keys
}

// listPage reads one page. It returns one with no reply if the API says that there is none.
func (d *destination) listPage(ctx context.Context, o *operation, request httpclient.Request, match item.Object, cursor any, later bool) (page, error) {
	if o.Body != nil || o.Method != http.MethodGet && len(o.url.Fields()) == 0 {
		body, err := o.bodyOf(match, cursor)
		if err == nil {
			err = o.setBody(&request, body)
		}
		if err != nil {
			return page{}, err
		}
	}
	reply, err := d.callAndJudge(ctx, request, d.client.EvaluateList)
	// A URL that names one record may answer 404 for none.
	path, _, _ := strings.Cut(o.URL, "?")
	switch {
	case gone(err) && (strings.HasSuffix(path, "}") && !later || calledMissing(err)):
		return page{listing: listing{absence: absenceOf(reply, err, match)}}, nil
	case later && (gone(err) || statusOf(err) == http.StatusBadRequest):
		return page{}, deny(item.Rejected, "%v; if that is how the API ends its pages, set `more` under %s.paginate", err, o.name)
	case gone(err):
		return page{}, deny(item.Rejected, "%v; check %s.url. If that is how the API says that nothing matches, call it \"missing\" in `outcome`", err, o.name)
	case err != nil:
		return page{}, o.classify(err)
	}
	entries, err := o.records(reply, true, []any{match})
	if err != nil {
		return page{}, deny(item.Rejected, "the reply to %s %v", o.name, err)
	}
	p := page{reply: reply, listing: listing{records: recordsOf(entries)}, listed: max(len(entries), o.served(reply))}
	if o == d.finder {
		_, err = d.soughtIn(p.records, match)
	}
	return p, err
}

// served counts the rows of a reply where `items` may filter them: those of the reply itself, or of its only list of objects.
func (o *operation) served(r reply) int {
	if o.Items == nil {
		return 0
	}
	if _, plain := o.Items.Path(); plain {
		return 0
	}
	v, _ := r.decode()
	lists := listsIn(v)
	if len(lists) != 1 {
		return 0
	}
	return len(lists[0])
}

func listsIn(v any) (lists [][]any) {
	switch v := v.(type) {
	case []any:
		if slices.ContainsFunc(v, isObject) {
			return [][]any{v}
		}
	case item.Object:
		for _, value := range v {
			lists = append(lists, listsIn(value)...)
		}
	}
	return lists
}

// nextPage returns the position that follows a page, or nil.
func (o *operation) nextPage(pager paging.Pager, at paging.Position, p page) (*paging.Position, error) {
	r := paging.Reply{URL: p.url, Header: p.header, Rows: p.listed, Decode: p.decode}
	next, err := pager.After(at, r)
	if next != nil || err != nil || pager.Settings != nil || o.Items == nil || p.listed == 0 {
		return next, err
	}
	envelope, _ := p.decode()
	if link := nextLinkIn(envelope); link != "" {
		return pager.Follow(r, link)
	}
	return nil, nil
}

var looksLikeLink = regexp.MustCompile(`^(https?://|[/?])`)

// nextLinkIn returns the link in a field such as next or next.href, outside any array, or "".
func nextLinkIn(v any) string {
	fields, _ := v.(item.Object)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		inner, nested := value.(item.Object)
		if nested {
			value = cmp.Or(text(inner["href"]), text(inner["url"]), text(inner["link"]))
		}
		if link, _ := value.(string); nextName.MatchString(plainName(name)) && looksLikeLink.MatchString(link) {
			return link
		}
		if link := nextLinkIn(inner); link != "" {
			return link
		}
	}
	return ""
}

// endsEarly reports whether the last page that can be reached says that there are more than the listed entries.
func (o pagedOperation) endsEarly(last page, listed int) bool {
	if o.paginate != nil && (o.paginate.More != nil || last.listed == 0) {
		// Many APIs give a cursor even on the last page.
		return false
	}
	return o.hasNextPage(last.reply, listed)
}

func plainName(name string) string { return strings.ToLower(separators.ReplaceAllString(name, "")) }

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
	name = plainName(name)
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
