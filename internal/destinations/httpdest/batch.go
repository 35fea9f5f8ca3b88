package httpdest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

// sendKeys sends the keys of some jobs in one request, with retries.
func (d *destination) sendKeys(ctx context.Context, name string, o *operation, jobs []*job, keys []any) (exchange, error) {
	build := func() (httpclient.Request, error) { return o.batchRequest(keys, d.traits.Key[0]) }
	return d.send(ctx, name, jobs, build, func(_ reply, refusal error) error { return o.classify(refusal) })
}

// maySplit reports whether one record may be to blame for the failure of several. That includes
// a 500 that outlasts the retries, which is how many servers answer a value that they did not expect.
func (x exchange) maySplit(jobs []*job) bool {
	f := x.result.Failure
	return len(jobs) > 1 && f != nil && (f.Category != item.Unavailable || x.status == http.StatusInternalServerError)
}

// splitRefusedWrite sends a refused batch again in halves. The API may have applied part of it before
// it refused, so a record stays unsure until it has an answer of its own.
func splitRefusedWrite(ctx context.Context, jobs []*job, do step) error {
	err := inHalves(ctx, jobs, do)
	for _, j := range jobs {
		if f := j.result.Failure; j.result.Unfinished() && !j.accepted() || f != nil && f.Category == item.Unavailable {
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

var notFound = regexp.MustCompile(`(?i)not[ _-]?found|\bno such\b|"(status|code)":"?404\b`)

// An answer is what a batch reply says of one record.
type answer struct {
	// record is nil for a refusal, and where `record` calls it absent.
	record  item.Object
	refusal string
	// entry is the part of the reply as it came. values holds the fields by which it is matched to a job.
	entry, values item.Object
}

// answers is a batch reply, matched to jobs.
type answers struct {
	of map[*job]answer
	// unmatched counts the records that belong to no job.
	unmatched int
	// otherError is an error in the reply that belongs to no job.
	otherError string
	// unreadable says why no records could be read from the reply. It continues "the reply …".
	unreadable error
}

// unanswered explains why a job has no answer.
func (a answers) unanswered(o *operation) *item.Failure {
	switch {
	case a.otherError != "":
		return item.Fail(item.Rejected, "the reply to %s leaves this record out, and has the error %s", o.name, a.otherError)
	case a.unreadable != nil:
		return item.Fail(item.Rejected, "the reply to %s %v", o.name, a.unreadable)
	case a.unmatched > 0:
		return item.Fail(item.Rejected, "no record in the reply to %s has this one's key or match values; check its `record`", o.name)
	}
	return item.Fail(item.Unavailable, "the reply to %s leaves this record out", o.name)
}

// matchAnswers gives each job the part of a reply that has its key or, for a create, its match values.
func (d *destination) matchAnswers(o *operation, r reply, jobs []*job, sent []any) answers {
	all := answers{of: make(map[*job]answer, len(jobs))}
	var loose []answer
	loose, all.unreadable = o.answers(r, sent)
	// matchBy moves the loose answers that fit exactly one job into all.
	matchBy := func(toText func(any) string, fields []string, values func(*job) item.Object) {
		owners := make(map[string][]*job, len(jobs))
		for _, j := range jobs {
			if _, answered := all.of[j]; !answered && values(j) != nil {
				name := joinFieldsWith(toText, values(j), fields)
				owners[name] = append(owners[name], j)
			}
		}
		loose = slices.DeleteFunc(loose, func(a answer) bool {
			named := owners[joinFieldsWith(toText, a.values, fields)]
			if len(named) != 1 || pick(a.values, fields) == nil {
				return false
			}
			all.assign(named[0], a, o == d.reader)
			return true
		})
	}
	if len(loose) > 0 {
		matchBy(text, d.traits.Key, func(j *job) item.Object { return j.Key })
	}
	if o == d.creator {
		// All records in this reply are ours, so it is safe to match values that the API has normalised.
		for _, toText := range []func(any) string{text, folded} {
			matchBy(toText, d.match, func(j *job) item.Object { return j.Match })
		}
		if _, answered := all.of[jobs[0]]; len(jobs) == 1 && len(loose) == 1 && !answered {
			all.assign(jobs[0], loose[0], false)
			loose = nil
		}
	}
	for _, a := range loose {
		if refusal := cmp.Or(a.refusal, refusalIn(a.entry, nil)); refusal == "" {
			all.unmatched++
		} else if all.otherError == "" || notFound.MatchString(all.otherError) {
			all.otherError = refusal
		}
	}
	return all
}

// assign sets a job's answer. A refusal overrides any other answer for the same record.
func (a answers) assign(j *job, given answer, reading bool) {
	// A record that is read may have any fields, so there only an entry with nothing but envelopeFields can be an error.
	if given.refusal == "" && (!reading || isEnvelope(given.entry, j.Key)) {
		given.refusal = refusalIn(given.entry, j)
	}
	if given.refusal != "" {
		given.record = nil
	}
	if a.of[j].refusal == "" {
		a.of[j] = given
	}
}

// answers splits a reply into its records and its errors.
func (o *operation) answers(r reply, sent []any) (list []answer, unreadable error) {
	v, err := r.decode()
	if err != nil {
		return nil, err
	}
	entries, unreadable := o.entries(v, sent)
	for _, raw := range entries {
		if raw == nil {
			continue
		}
		a := answer{}
		a.entry, _ = raw.(item.Object)
		a.record, err = o.recordOf(raw)
		if err != nil {
			a.refusal = fmt.Sprintf("its entry %v", err)
		}
		a.values = overlay(a.entry, a.record)
		list = append(list, a)
	}
	envelope, _ := v.(item.Object)
	refused := envelope["errors"]
	if o.errors != nil {
		refused, err = o.errors.One(v)
		if err != nil {
			return list, fmt.Errorf("does not fit %s.errors: %w", o.name, err)
		}
	}
	entries, _ = refused.([]any)
	for _, raw := range entries {
		entry, _ := raw.(item.Object)
		list = append(list, answer{refusal: quote(raw), values: entry})
	}
	return list, unreadable
}

var envelopeFields = []string{"error", "errors", "success", "ok", "status", "code", "message"}

func isEnvelope(entry, key item.Object) bool {
	for name := range entry {
		if key[name] == nil && !slices.Contains(envelopeFields, name) {
			return false
		}
	}
	return true
}

// refusalIn recognises the usual ways in which an entry reports an error.
// A field that the job's record has is data, whatever it is called.
func refusalIn(entry item.Object, j *job) string {
	for _, name := range envelopeFields {
		value := entry[name]
		if value == nil || j != nil && (j.Record[name] != nil || j.Current[name] != nil) {
			continue
		}
		refused := false
		switch name {
		case "error", "errors":
			refused = !slices.Contains([]string{"false", `""`, "[]", "{}", "0"}, quote(value))
		case "success", "ok":
			refused = value == false
		case "status":
			refused = failedStatus.MatchString(folded(value))
		}
		if refused {
			return quote(entry)
		}
	}
	return ""
}

var failedStatus = regexp.MustCompile(`^([45]\d\d|error|failed)$`)

func quote(v any) string {
	encoded, _ := item.Encode(v)
	return item.Shorten(string(encoded), 400)
}
