package tracking

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// A splitter takes a text apart from the front. Once a part is missing, ok stays false.
type splitter struct {
	rest []byte
	ok   bool
}

// until gives the text before a separator, and passes over both.
func (s *splitter) until(separator string) []byte {
	before, after, found := bytes.Cut(s.rest, []byte(separator))
	s.rest, s.ok = after, s.ok && found
	return before
}

// skip passes over a prefix, and reports whether it was there.
func (s *splitter) skip(prefix string) (found bool) {
	s.rest, found = bytes.CutPrefix(s.rest, []byte(prefix))
	return found
}

// Skim reads the commonest tracking, by the order in which AppendJSON writes it: a migrated item whose
// records have no saved values. It leaves out Fields and the evidence beside them, and gives nil for anything else.
// A run in which nothing has changed takes a fifth longer without it.
func Skim(data []byte) *Item {
	s := splitter{rest: data}
	s.ok = s.skip(format.Prefix) && s.skip(`,"identity":`)
	identity := s.until(`,"state":"migrated","version":"`)
	version := s.until(`","records":[`)
	t := &Item{V: format.Current, State: Migrated}
	if !s.ok || t.Version.UnmarshalText(version) != nil || t.Identity.UnmarshalJSON(identity) != nil {
		return nil
	}
	for more := true; more; more = s.skip(",") {
		r := s.record()
		if r == nil {
			return nil
		}
		t.Records = append(t.Records, r)
	}
	if s.skip(`],"uses":`) {
		uses, ended := bytes.CutSuffix(s.rest, []byte("}"))
		if !ended || json.Unmarshal(uses, &t.Uses) != nil {
			return nil
		}
	} else if string(s.rest) != "]}" {
		return nil
	}
	return t
}

// record reads a record in the state Written, or gives nil.
func (s *splitter) record() *Record {
	s.ok = s.skip(`{"destination":"`)
	destination := string(s.until(`","key":`))
	key := s.until(`},"sent":"`)
	sent := s.until(`",`)
	evidence := s.until(`"runs":[`)
	runs := s.until("]}")
	savesValues := bytes.Contains(evidence, []byte(`{"values":{`))
	// With another brace, the key may have ended early or run on into other members.
	flatKey := bytes.Count(key, []byte("{")) == 1 && bytes.IndexByte(key, '}') < 0
	if !s.ok || savesValues || !flatKey || !item.IsToken(destination) {
		return nil
	}
	r := &Record{State: Written, Destination: destination, Key: key[:len(key)+1]}
	if r.Sent.UnmarshalText(sent) != nil {
		return nil
	}
	for text := range bytes.SplitSeq(runs, []byte(",")) {
		run, err := strconv.Atoi(string(text))
		if err != nil {
			return nil
		}
		r.Runs = append(r.Runs, run)
	}
	return r
}
