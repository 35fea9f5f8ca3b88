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

// A posting is a create request, with the repeats that are known to be safe.
type posting struct {
	reply
	records []any
	result  connector.Result
	// unsure says that it may have made records which no reply names.
	unsure bool
	// cutOff says that the server may still be working on it.
	cutOff bool
	// expectsNone says that it carried If-None-Match.
	expectsNone bool
}

// replaysAlone reports whether one record's create can be repeated from its token. The token
// of a batch covers all its records, and which those were is lost with the process.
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
		records = append(records, record)
	}
	token := tokens.String()
	if d.creator.batched {
		token = item.HashText(token).String()
		r, err = d.creator.batchRequest(records, "")
	} else {
		r, err = d.creator.request(record, record, record)
	}
	if name := d.settings.Create.IdempotencyHeader; name != "" {
		// Under its usual spelling net/http would repeat the request unseen, and hide that it was ever in doubt.
		setHeader(&r, strings.ToLower(name), token)
	}
	return r, records, err
}

// post sends a create. With doubted, an earlier process may have sent it already.
func (d *destination) post(ctx context.Context, jobs []*job, doubted bool) (p posting, err error) {
	request, records, err := d.createRequest(jobs)
	if failure, unsendable := errors.AsType[*item.Failure](err); unsendable {
		return posting{result: connector.Result{Failure: failure}}, nil
	}
	p.records, p.unsure = records, doubted
	p.expectsNone = !doubted && d.putsAtKey() && d.expectsNone(d.creator, jobs[0])
	if p.expectsNone {
		setHeader(&request, "If-None-Match", "*")
	}
	var absence string
	p.result, err = d.try(ctx, "create", jobs, func(ctx context.Context) error {
		if p.unsure && !d.repeatable(jobs) {
			return deny(item.Unavailable, "its token is older than create.idempotency_window")
		}
		var refusal error
		p.reply, refusal = d.call(ctx, request)
		absence = absenceOf(p.reply, refusal, pick(jobs[0].Record, d.creator.url.Fields()))
		return d.weigh(&p, jobs, refusal)
	})
	p.result.Absence = absence
	p.result.Unsure, p.result.Interrupted = p.unsure, p.unsure && p.cutOff
	return p, err
}

// weigh works out what one attempt shows, and returns a *Transient only if another is safe.
func (d *destination) weigh(p *posting, jobs []*job, refusal error) error {
	t, transient := errors.AsType[*connector.Transient](refusal)
	switch {
	case refusal == nil:
		p.unsure, p.cutOff = false, false
		return nil
	case transient && t.Unsure:
		p.unsure, p.cutOff = true, p.cutOff || t.Interrupted || p.status == 0
		// An error that was stored under the token would only come again.
		if !d.repeatable(jobs) || p.replayed() {
			return deny(item.Unavailable, "%v", refusal)
		}
		return refusal
	case transient:
		return refusal
	case p.status == http.StatusFound || p.status == http.StatusSeeOther:
		// That is how a login page turns one away, but also how some frameworks say "made".
		p.unsure = true
		return deny(item.Rejected, "%v", refusal)
	case !p.unsure:
	case p.refusesRecord(statusOf(refusal), d.settings.Create.IdempotencyHeader):
		p.unsure, p.cutOff = false, false
	case p.status == http.StatusConflict:
		// The first attempt is still being worked on.
		p.cutOff = true
		return &connector.Transient{Err: refusal}
	}
	return d.creator.classify(refusal)
}

func (r reply) replayed() bool {
	return r.header.Get("Idempotent-Replayed") == "true" || r.header.Get("Idempotency-Replayed") == "true"
}

var aboutRepeats = regexp.MustCompile(`(?i)idempot|duplicate|already|taken|exists|unique|reuse|mismatch|differ|token|request.?id`)

// refusesRecord reports whether the refusal of a repeat shows that the first attempt made nothing.
// Had that succeeded, its reply would have come again, unless the API objects to the repeat itself.
func (r reply) refusesRecord(status int, header string) bool {
	body := strings.ToLower(string(r.body))
	if r.replayed() {
		return !strings.Contains(body, "idempot")
	}
	invalid := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
	return invalid && body != "" && !aboutRepeats.MatchString(body) && (header == "" || !strings.Contains(body, strings.ToLower(header)))
}
