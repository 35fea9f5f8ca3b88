package httpdest

import (
	"bytes"
	"context"
	"net/http"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// An exchange is a batch request that may be repeated, and how it ended.
type exchange struct {
	reply
	result connector.Result
	// refusal is the error of the last attempt.
	refusal error
}

// exchange sends records, or keys, in one request. Jobs keep the doubt that it leaves.
func (d *destination) exchange(ctx context.Context, name string, o *operation, jobs []*job, records []any) (exchange, error) {
	return d.exchangeWith(ctx, name, o, jobs, func(error) ([]any, error) { return records, nil })
}

// exchangeWith is exchange for records that are prepared anew for each attempt, given the refusal of the previous one.
func (d *destination) exchangeWith(ctx context.Context, name string, o *operation, jobs []*job, prepare func(error) ([]any, error)) (x exchange, err error) {
	x.result, err = d.try(ctx, name, jobs, func(ctx context.Context) error {
		records, err := prepare(x.refusal)
		x.reply, x.refusal = reply{}, nil
		if err != nil {
			return err
		}
		request, err := o.batchRequest(records, d.traits.Key[0])
		if err == nil {
			x.reply, err = d.call(ctx, request)
		}
		x.refusal = err
		return o.classify(err)
	})
	x.result.Absence = absenceOf(x.reply, x.refusal, jobs[0].Key)
	if o != d.reader {
		endAll(jobs, connector.Result{Unsure: x.result.Unsure, Interrupted: x.result.Interrupted})
	}
	return x, err
}

// divisible reports whether one record may be to blame for the failure of several. That
// includes a lasting 500, which is how many servers meet a value that they did not expect.
func (x exchange) divisible(jobs []*job) bool {
	f := x.result.Failure
	return len(jobs) > 1 && f != nil && (f.Category != item.Unavailable || x.status == http.StatusInternalServerError)
}

// bisect repeats a refused batch in halves. The API may have applied part of it before it
// refused, so a record stays in doubt until it has an answer of its own.
func bisect(ctx context.Context, jobs []*job, do step) error {
	err := inHalves(ctx, jobs, do)
	for _, j := range jobs {
		if f := j.result.Failure; j.result.Unfinished() || f != nil && f.Category == item.Unavailable {
			j.result.Unsure = true
		}
	}
	return err
}

// silent reports whether the API took the whole batch without a word on each record.
func (x exchange) silent(o *operation) bool {
	return x.status == http.StatusNoContent || o.Items == nil && len(bytes.TrimSpace(x.body)) == 0
}

func keysOf(jobs []*job) []any {
	keys := make([]any, len(jobs))
	for i, j := range jobs {
		keys[i] = j.Key
	}
	return keys
}
