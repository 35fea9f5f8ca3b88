package httpdest

import (
	"bytes"
	"context"
	"net/http"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A batchCall is how a batch request ended, after any retries.
type batchCall struct {
	reply
	result connector.Result
	// refusal is the error of the last attempt.
	refusal error
}

// sendBatch sends records or keys in one request, with retries. It marks the jobs of a write as
// unsure if an attempt may have been applied.
func (d *destination) sendBatch(ctx context.Context, name string, o *operation, jobs []*job, records []any) (batchCall, error) {
	return d.sendBatchWith(ctx, name, o, jobs, func(error) ([]any, error) { return records, nil })
}

// sendBatchWith is sendBatch for records that are prepared again for each attempt, given the previous attempt's error.
func (d *destination) sendBatchWith(ctx context.Context, name string, o *operation, jobs []*job, prepare func(error) ([]any, error)) (x batchCall, err error) {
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

// maySplit reports whether one record may be to blame for the failure of several. That includes
// a 500 that outlasts the retries, which is how many servers answer a value that they did not expect.
func (x batchCall) maySplit(jobs []*job) bool {
	f := x.result.Failure
	return len(jobs) > 1 && f != nil && (f.Category != item.Unavailable || x.status == http.StatusInternalServerError)
}

// splitRefusedWrite sends a refused batch again in halves. The API may have applied part of it before
// it refused, so a record stays unsure until it has an answer of its own.
func splitRefusedWrite(ctx context.Context, jobs []*job, do step) error {
	err := inHalves(ctx, jobs, do)
	for _, j := range jobs {
		if f := j.result.Failure; j.result.Unfinished() || f != nil && f.Category == item.Unavailable {
			j.result.Unsure = true
		}
	}
	return err
}

// hasNoEntries reports whether a reply says nothing of single records, so that its status applies to all.
func (r reply) hasNoEntries(o *operation) bool {
	return r.status == http.StatusNoContent || o.Items == nil && len(bytes.TrimSpace(r.body)) == 0
}

func keysOf(jobs []*job) []any {
	keys := make([]any, len(jobs))
	for i, j := range jobs {
		keys[i] = j.Key
	}
	return keys
}
