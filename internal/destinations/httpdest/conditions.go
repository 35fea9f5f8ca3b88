package httpdest

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// maxTags is far above the records that a replica holds between reading and writing them.
const maxTags = 1 << 15

// etags caches the ETag of each record that was read. Many reads lead to no write, so it holds
// two generations, and drops the older when the newer is full.
type etags struct {
	used         atomic.Bool
	mu           sync.Mutex
	newer, older map[item.Hash]string
}

func (e *etags) keep(record item.Hash, tag string) {
	e.used.Store(true)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.newer == nil || len(e.newer) >= maxTags {
		e.newer, e.older = map[item.Hash]string{}, e.newer
	}
	e.newer[record] = tag
}

func (e *etags) take(record item.Hash) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	tag := cmp.Or(e.newer[record], e.older[record])
	delete(e.newer, record)
	delete(e.older, record)
	return tag
}

// tagKey hashes a record's key and content, so that an ETag is used only with the content that it came with.
func (d *destination) tagKey(key, record item.Object) item.Hash {
	content, _ := item.HashOf(record)
	return content.With(item.HashText(joinFields(key, d.traits.Key)))
}

// keepTag remembers a strong ETag. If-Match never matches a weak one.
func (d *destination) keepTag(key item.Object, read *job) {
	if d.settings.IfMatch && read.result.Record != nil && strings.HasPrefix(read.etag, `"`) {
		d.tags.keep(d.tagKey(key, read.result.Record), read.etag)
	}
}

// takeTag removes and returns the ETag of the job's record. It returns "" if the operation's URL is not the one that was read.
func (d *destination) takeTag(o *operation, j *job) string {
	if j.Current == nil || !d.tags.used.Load() {
		return ""
	}
	tag := d.tags.take(d.tagKey(j.Key, j.Current))
	path, _, _ := strings.Cut(o.URL, "?")
	if read, _, _ := strings.Cut(d.reader.URL, "?"); path != read || d.reader.Items != nil {
		return ""
	}
	return tag
}

// afterIfMatch ends a job whose If-Match failed. After an attempt with no answer, the change may be
// our own write. landed reports whether the record, which may be nil, is as that write would leave it.
func (d *destination) afterIfMatch(ctx context.Context, j *job, landed func(item.Object) bool) error {
	if !j.result.Unsure {
		j.fail(j.changedMeanwhile())
		return nil
	}
	read := j.newRead(j.Key)
	err := d.read(ctx, []*job{read})
	if !read.ok() {
		j.end(read.result)
		return err
	}
	j.afterLostWrite(read.result.Record, landed(read.result.Record))
	j.result.Absence = read.result.Absence
	return err
}

func (j *job) changedMeanwhile() *item.Failure {
	return item.Fail(item.Conflict, "record %s changed between our read and our write (%v); run again. "+
		"If this API refuses its own ETags, set `if_match: false`", item.Preview(j.Key), j.result.Failure)
}

// afterLostWrite ends a job whose condition failed after an attempt with no answer, given the record as it is now.
func (j *job) afterLostWrite(now item.Object, landed bool) {
	switch {
	case landed:
		j.succeed(now)
	case now == nil || edited(j, now) == nil:
		j.fail(j.changedMeanwhile())
	default:
		j.fail(item.Fail(item.Unavailable, "a write to %s got no answer, and the record has changed since (%v); "+
			"that may be the write itself, normalised, so run again", item.Preview(j.Key), j.result.Failure))
	}
}

// landedIn reports whether a record is as the job's write would leave it.
func (j *job) landedIn(now item.Object) bool {
	return now != nil && hasValues(now, j.Record) && !slices.ContainsFunc(j.Unset, func(name string) bool { return text(now[name]) != "" })
}

// noneMatch holds whether the API accepts `If-None-Match: *`.
type noneMatch struct{ accepted, refused atomic.Bool }

// expectsNone reports whether a write should fail if someone has made its record since it was read.
func (d *destination) expectsNone(o *operation, j *job) bool {
	return j.Current == nil && !j.unconditional && !d.owned && d.settings.IfMatch && d.namesRecord(o) && !d.noneMatch.refused.Load()
}

var aboutConditions = regexp.MustCompile(`(?i)none.?match|precondition|conditional`)

// observe records the result of a write that carried If-None-Match.
func (n *noneMatch) observe(result connector.Result) {
	if result.Done {
		n.accepted.Store(true)
	}
}

// mayHaveCaused reports whether a write that carried If-None-Match may have been refused for that.
func (n *noneMatch) mayHaveCaused(result connector.Result, r reply) bool {
	switch {
	case result.Done:
		return false
	case result.Failure == nil || result.Failure.Category != item.Rejected:
		return false
	case r.status == http.StatusPreconditionFailed || r.status == http.StatusNotModified:
		return true
	}
	return !n.accepted.Load() && (r.status == http.StatusBadRequest || r.status == http.StatusNotImplemented || aboutConditions.Match(r.body))
}

// afterNoneMatch ends a job that may have been refused for If-None-Match. If there is no record, the API
// either does not support the header or keeps deleted records. It then calls again, to write without the header.
func (d *destination) afterNoneMatch(ctx context.Context, j *job, again func() error) error {
	read := j.newRead(j.Key)
	err := d.read(ctx, []*job{read})
	switch now := read.result.Record; {
	case !read.ok():
		j.end(read.result)
		return err
	case now != nil && j.result.Unsure:
		j.afterLostWrite(now, j.landedIn(now))
		return nil
	case now != nil:
		j.fail(item.Fail(item.Conflict, "record %s was made by someone else between our read and our write (%v); "+
			"the next run saves it and writes over it", item.Preview(j.Key), j.result.Failure))
		return nil
	}
	j.unconditional = true
	j.end(connector.Result{})
	err = again()
	// Raw is set for a deleted record that the API keeps, which says nothing about the header.
	if j.ok() && read.result.Raw == nil && !d.noneMatch.accepted.Load() {
		d.noneMatch.refused.Store(true)
	}
	return err
}
