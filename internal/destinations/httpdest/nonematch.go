package httpdest

import (
	"context"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// noneMatch remembers how the API takes `If-None-Match: *`.
type noneMatch struct{ accepted, refused atomic.Bool }

// expectsNone reports whether a write should fail if someone has made its record since it was read.
func (d *destination) expectsNone(o *operation, j *job) bool {
	namesRecord := len(o.url.Fields()) >= len(d.url.Fields())
	return j.Current == nil && !j.unconditional && !d.owned && d.conditional() && namesRecord && !d.noneMatch.refused.Load()
}

var aboutConditions = regexp.MustCompile(`(?i)none.?match|precondition|conditional`)

// weigh learns from a write that carried If-None-Match, and reports whether it may have been refused for that.
func (n *noneMatch) weigh(result connector.Result, r reply) (suspect bool) {
	switch {
	case result.Done:
		n.accepted.Store(true)
		return false
	case result.Failure == nil || result.Failure.Category != item.Rejected:
		return false
	case r.status == http.StatusPreconditionFailed || r.status == http.StatusNotModified:
		return true
	}
	return !n.accepted.Load() && (r.status == http.StatusBadRequest || r.status == http.StatusNotImplemented || aboutConditions.Match(r.body))
}

// afterNoneMatch settles a job that may have been refused for If-None-Match. If there is no record,
// the API does not take the header, or keeps deleted records; again then repeats the write without it.
func (d *destination) afterNoneMatch(ctx context.Context, j *job, again func() error) error {
	read := j.lookup(j.Key)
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
	if j.ok() && read.result.Raw == nil && !d.noneMatch.accepted.Load() {
		d.noneMatch.refused.Store(true)
	}
	return err
}
