package httpdest

import (
	"context"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// noneMatch holds whether the API accepts `If-None-Match: *`.
type noneMatch struct{ accepted, refused atomic.Bool }

// expectsNone reports whether a write should fail if someone has made its record since it was read.
func (d *destination) expectsNone(o *operation, j *job) bool {
	namesRecord := len(o.url.Fields()) >= len(d.url.Fields())
	return j.Current == nil && !j.unconditional && !d.owned && d.conditional() && namesRecord && !d.noneMatch.refused.Load()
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
