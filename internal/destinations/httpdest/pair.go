package httpdest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

var notFound = regexp.MustCompile(`(?i)not[ _-]?found|\bno such\b|"(status|code)":"?404\b`)

// An answer is what a batch reply says of one record.
type answer struct {
	// record is nil for a refusal, and where `record` calls it absent.
	record  item.Object
	refusal string
	// entry is the part of the reply as it came, and values what names its record.
	entry, values item.Object
}

// answers is a batch reply, sorted by job.
type answers struct {
	of map[*job]answer
	// strays counts the records that belong to no job.
	strays int
	// complaint is an error that names no job.
	complaint string
	// fault says why the reply gives no records. It continues "the reply …".
	fault error
}

// unanswered explains why a job has no answer.
func (a answers) unanswered(o *operation) *item.Failure {
	switch {
	case a.complaint != "":
		return item.Fail(item.Rejected, "the reply to %s leaves this record out, and has the error %s", o.name, a.complaint)
	case a.fault != nil:
		return item.Fail(item.Rejected, "the reply to %s %v", o.name, a.fault)
	case a.strays > 0:
		return item.Fail(item.Rejected, "no record in the reply to %s has this one's key or match values; check its `record`", o.name)
	}
	return item.Fail(item.Unavailable, "the reply to %s leaves this record out", o.name)
}

// pair gives each job the part of a reply that has its key or, for a create, its match values.
func (d *destination) pair(o *operation, r reply, jobs []*job, sent []any) answers {
	all := answers{of: make(map[*job]answer, len(jobs))}
	var loose []answer
	loose, all.fault = o.answers(r, sent)
	place := func(spelling func(any) string, fields []string, values func(*job) item.Object) {
		owners := make(map[string][]*job, len(jobs))
		for _, j := range jobs {
			if _, answered := all.of[j]; !answered && values(j) != nil {
				name := spellWith(spelling, values(j), fields)
				owners[name] = append(owners[name], j)
			}
		}
		loose = slices.DeleteFunc(loose, func(a answer) bool {
			named := owners[spellWith(spelling, a.values, fields)]
			if len(named) != 1 || pick(a.values, fields) == nil {
				return false
			}
			all.give(named[0], a, o == d.reader)
			return true
		})
	}
	if len(loose) > 0 {
		place(text, d.traits.Key, func(j *job) item.Object { return j.Key })
	}
	if o == d.creator {
		// These records are all ours, so one that the API normalised is still told by its values.
		for _, spelling := range []func(any) string{text, folded} {
			place(spelling, d.match, func(j *job) item.Object { return j.Match })
		}
		if _, answered := all.of[jobs[0]]; len(jobs) == 1 && len(loose) == 1 && !answered {
			all.give(jobs[0], loose[0], false)
			loose = nil
		}
	}
	for _, a := range loose {
		if refusal := cmp.Or(a.refusal, refusalIn(a.entry, nil)); refusal == "" {
			all.strays++
		} else if all.complaint == "" || notFound.MatchString(all.complaint) {
			all.complaint = refusal
		}
	}
	return all
}

// give lets a refusal stand against any other word on the same record.
func (a answers) give(j *job, given answer, reading bool) {
	// Nothing says which fields a record that is read has, so only a bare envelope counts as an error.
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
func (o *operation) answers(r reply, sent []any) (list []answer, fault error) {
	v, err := r.decode()
	if err != nil {
		return nil, err
	}
	entries, fault := o.entries(v, sent)
	for _, raw := range entries {
		if raw == nil {
			continue
		}
		a := answer{}
		a.entry, _ = raw.(item.Object)
		if a.record, err = o.recordOf(raw); err != nil {
			a.refusal = fmt.Sprintf("its entry %v", err)
		}
		a.values = overlay(a.entry, a.record)
		list = append(list, a)
	}
	envelope, _ := v.(item.Object)
	refused := envelope["errors"]
	if o.errors != nil {
		if refused, err = o.errors.One(v); err != nil {
			return list, fmt.Errorf("does not fit %s.errors: %w", o.name, err)
		}
	}
	entries, _ = refused.([]any)
	for _, raw := range entries {
		entry, _ := raw.(item.Object)
		list = append(list, answer{refusal: quote(raw), values: entry})
	}
	return list, fault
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
		switch spelt := folded(value); name {
		case "error", "errors":
			refused = !slices.Contains([]string{"false", `""`, "[]", "{}", "0"}, quote(value))
		case "success", "ok":
			refused = value == false
		case "status":
			refused = failedStatus.MatchString(spelt)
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
