package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

const (
	mailTaken = "another record has this mail"
	refused   = "the record is refused for now"
)

func (s *store) refusal(request connector.Request) *item.Failure {
	if slices.Contains(s.rejected, request.Item) {
		return item.Fail(item.Rejected, refused)
	}
	return nil
}

// lostBytes refuses to make a record again whose bytes the source no longer has, as the HTTP connector does.
func (s *store) lostBytes(request connector.Request) *item.Failure {
	if s.traits.has("uploads") && request.Restore && request.Current == nil && request.Receipt != s.files.of(request.Record) {
		return item.Fail(item.Rejected, "the record cannot be put back without its file")
	}
	return nil
}

// write applies writes as one statement, so that the unique field is checked at its end.
func (s *store) write(requests []connector.Request) []connector.Result {
	results := make([]connector.Result, len(requests))
	for i, request := range requests {
		results[i].Failure = cmp.Or(s.refusal(request), s.lostBytes(request))
	}
	for s.traits.has("unique") {
		i := s.firstClash(requests, results)
		if i < 0 {
			break
		}
		results[i].Failure = item.Fail(item.Rejected, mailTaken)
		results[i].Failure.Blocked = true
	}
	for i, request := range requests {
		if results[i].Failure == nil {
			results[i] = s.writeOne(request)
		}
	}
	return results
}

// firstClash finds a write that has not failed and would give its row the mail of another. It is -1 if there is none.
func (s *store) firstClash(requests []connector.Request, results []connector.Result) int {
	trial := s.clone()
	trial.sequence = new(*s.sequence)
	written := make([]*row, len(requests))
	for i, request := range requests {
		if results[i].Failure == nil {
			written[i] = trial.rows[s.keyOf(trial.writeOne(request).Record)]
		}
	}
	for i, r := range slices.Backward(written) {
		if r == nil || len(trial.withMail(r.fields["mail"])) < 2 {
			continue
		}
		if was := s.rows[r.key()]; was == nil || was.fields["mail"] != r.fields["mail"] {
			return i
		}
	}
	return -1
}

func (s *store) writeOne(request connector.Request) connector.Result {
	key := s.keyOf(request.Key)
	if request.Key == nil {
		key = s.assignKey()
	}
	r := s.rows[key]
	s.markWrittenRow(r, request)
	s.judge(s, r, request)
	madeUnderHeldKey := r != nil && r.writer == "" && r.keyHeldBy != ""
	if madeUnderHeldKey && r.keyHeldBy != request.Item {
		// To the key's holder the row is an edit, but any other item adopts it.
		r.base, r.protected = maps.Clone(r.fields), item.Object{}
	}
	creates := r == nil
	if creates {
		r = s.insert(key)
		s.markRecreatedRow(r, request)
	}
	r.mailChanged = r.mailChanged || !creates && request.Record["mail"] != nil && !same(request.Record["mail"], r.fields["mail"])
	ignored := func(name string) bool { return name == "key" || !creates && name == s.traits.value("ignores") }
	for name, v := range request.Record {
		if request.Force {
			delete(r.protected, name)
		}
		if !ignored(name) {
			r.fields[name] = s.normal(name, v)
		}
	}
	for _, name := range request.Unset {
		if !ignored(name) {
			delete(r.fields, name)
		}
	}
	if s.uploads(request, creates) {
		r.content = s.files.of(request.Record)
	}
	s.touch(r)
	s.setWriter(r, request.Item)
	r.passedOn = r.passedOn && request.Restore
	delete(s.gone, request.Item)
	if creates {
		r.token, r.created = request.Token, s.show(r)
	}
	return connector.Result{Done: true, Record: s.show(r)}
}

func (s *store) setWriter(r *row, writer item.Identity) {
	s.takenOver = slices.DeleteFunc(s.takenOver, func(c itemKey) bool { return c == itemKey{writer, r.key()} })
	if r.writer != writer && r.writer != "" {
		s.takenOver = append(s.takenOver, itemKey{r.writer, r.key()})
	}
	r.writer = writer
}

func (s *store) delete(request connector.Request) connector.Result {
	if failure := s.refusal(request); failure != nil {
		return connector.Result{Failure: failure}
	}
	r := s.rows[s.keyOf(request.Key)]
	s.judgeExisting(r)
	switch {
	case r == nil || s.traits.has("keeps"):
	case s.traits.has("trashes"):
		r.fields["trashed"] = true
		s.touch(r)
	default:
		delete(s.rows, r.key())
		s.setWriter(r, request.Item)
		s.removed = append(s.removed, r)
		s.changes++
	}
	return connector.Result{Done: true}
}
