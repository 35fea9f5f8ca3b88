package httpdest

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

// A sentCreate is how a create request ended, after the retries that are known to be safe.
type sentCreate struct {
	exchange
	records []any
	// unsure says that it may have created records that no reply names.
	unsure bool
	// interrupted says that the server may still be working on it.
	interrupted bool
	// expectsNone says that it carried If-None-Match.
	expectsNone bool
}

// replaysAlone reports whether a later process can repeat the create of one record. It cannot
// for a batch, whose token covers all its records: which those were is lost with the process.
func (d *destination) replaysAlone() bool {
	return d.creator != nil && !d.creator.batched && (d.settings.Create.IdempotencyHeader != "" || d.putsAtKey())
}

// repeatable reports whether sending the same request again is sure to make no second record.
func (d *destination) repeatable(jobs []*job) bool {
	c := d.settings.Create
	return d.putsAtKey() || c.IdempotencyHeader != "" && !slices.ContainsFunc(jobs, func(j *job) bool {
		return j.Token == "" || time.Since(j.Sent)+d.settings.Timeout >= c.IdempotencyWindow
	})
}

func (d *destination) createRequest(jobs []*job) (r httpclient.Request, records []any, err error) {
	var tokens strings.Builder
	var record item.Object
	for _, j := range jobs {
		if j.Token == "" {
			j.Token, j.Sent = rand.Text(), time.Now()
		}
		tokens.WriteString(j.Token)
		record = overlay(j.Record, j.Key)
		maps.DeleteFunc(record, func(name string, v any) bool { return v == nil && slices.Contains(d.traits.Key, name) })
		if d.creator.Format == MultipartBody {
			// A form can say null only as an empty text, which a new record has no use for.
			maps.DeleteFunc(record, func(_ string, v any) bool { return v == nil })
			record = omit(record, d.leftOut(d.creator, j))
		}
		records = append(records, record)
	}
	token := tokens.String()
	if d.creator.batched {
		token = item.HashText(token).String()
		r, err = d.creator.batchRequest(records, "")
	} else {
		r, err = d.creator.singleCreate(jobs[0], record)
	}
	if name := d.settings.Create.IdempotencyHeader; name != "" {
		// With the name in canonical case, net/http would repeat the request by itself after a broken
		// connection, and we would not learn that the first attempt may have been applied.
		setHeader(&r, strings.ToLower(name), token)
	}
	return r, records, err
}

func (o *operation) singleCreate(j *job, record item.Object) (httpclient.Request, error) {
	r, err := o.emptyRequest(j.fieldsFor(o))
	if err != nil {
		return r, err
	}
	body, err := o.bodyOf(record)
	if err == nil {
		err = o.setWriteBody(&r, body, j.file)
	}
	return r, err
}

// sendCreate sends a create. sentBefore says that an earlier process may have sent it already.
func (d *destination) sendCreate(ctx context.Context, jobs []*job, sentBefore bool) (p sentCreate, err error) {
	request, records, err := d.createRequest(jobs)
	if failure, unsendable := errors.AsType[*item.Failure](err); unsendable {
		p.result.Failure, p.unsure = failure, sentBefore
		return p, nil
	}
	p.records, p.unsure = records, sentBefore
	p.expectsNone = !sentBefore && d.putsAtKey() && d.expectsNone(d.creator, jobs[0])
	if p.expectsNone {
		setHeader(&request, "If-None-Match", "*")
	}
	p.result, err = d.try(ctx, "create", jobs, func(ctx context.Context) error {
		if p.unsure && !d.repeatable(jobs) {
			return deny(item.Unavailable, "its token is older than create.idempotency_window")
		}
		p.reply, p.refusal = d.call(ctx, request)
		return d.recordAttempt(&p, jobs, p.refusal)
	})
	p.result.Absence = absenceOf(p.reply, p.refusal, pick(jobs[0].Record, d.creator.url.Fields()))
	p.result.Unsure, p.result.Interrupted = p.unsure, p.unsure && p.interrupted
	return p, err
}

// recordAttempt updates p with the outcome of one attempt. It returns a *Transient only if another attempt is safe.
func (d *destination) recordAttempt(p *sentCreate, jobs []*job, refusal error) error {
	t, transient := errors.AsType[*connector.Transient](refusal)
	switch {
	case refusal == nil:
		p.unsure, p.interrupted = false, false
		return nil
	case transient && t.Unsure:
		p.unsure, p.interrupted = true, p.interrupted || t.Interrupted || p.status == 0
		// If the API has stored this error under the token, a repeat would only get it again.
		if !d.repeatable(jobs) || p.replayed() {
			return deny(item.Unavailable, "%v", refusal)
		}
		return refusal
	case transient:
		return refusal
	case p.status == http.StatusFound || p.status == http.StatusSeeOther:
		// This may be a redirect to a login page, but some frameworks also redirect to the new record.
		p.unsure = true
		return deny(item.Rejected, "%v", refusal)
	case !p.unsure:
	case namedKey(refusal) != nil:
		// Unless this is the stored reply to the first attempt, the record may be the one which that made.
		p.unsure = !p.replayed()
	case p.refusesRecord(statusOf(refusal), d.settings.Create.IdempotencyHeader):
		p.unsure, p.interrupted = false, false
	case p.status == http.StatusConflict:
		// The first attempt is still being worked on.
		p.interrupted = true
		return &connector.Transient{Err: refusal}
	}
	return d.creator.classify(refusal)
}

func (r reply) replayed() bool {
	return r.header.Get("Idempotent-Replayed") == "true" || r.header.Get("Idempotency-Replayed") == "true"
}

var aboutRepeats = regexp.MustCompile(`(?i)idempot|duplicate|already|taken|exists|unique|reuse|mismatch|differ|token|request.?id`)

// refusesRecord reports whether the refusal of a repeat proves that the first attempt created nothing.
// Had that succeeded, the API would have replayed its reply, or else objected to the repeat as such.
func (r reply) refusesRecord(status int, header string) bool {
	body := strings.ToLower(string(r.body))
	if r.replayed() {
		return !strings.Contains(body, "idempot")
	}
	invalid := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
	return invalid && body != "" && !aboutRepeats.MatchString(body) && (header == "" || !strings.Contains(body, strings.ToLower(header)))
}
