package tracking

import (
	"bytes"
	"strconv"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// A splitter takes a text apart from the front. Once a part is missing, ok stays false.
type splitter struct {
	rest []byte
	ok   bool
}

// until gives the text before a separator, and passes over both.
func (c *splitter) until(separator string) []byte {
	before, after, found := bytes.Cut(c.rest, []byte(separator))
	c.rest, c.ok = after, c.ok && found
	return before
}

var skimPrefix = []byte(format.Prefix + `,"identity":`)

// Skim reads the commonest tracking, by the order in which AppendJSON writes it: a migrated item with one
// record that jetferry made. It leaves out Fields and the evidence beside them, and gives nil for anything else.
// A run in which nothing has changed takes a fifth longer without it.
func Skim(data []byte) *Item {
	// One allocation holds all that is needed.
	all := &struct {
		Item
		record  Record
		records [1]*Record
		runs    [2]int
	}{}
	t, r, c := &all.Item, &all.record, splitter{}
	c.rest, c.ok = bytes.CutPrefix(data, skimPrefix)
	identity := c.until(`,"state":"migrated","version":"`)
	version := c.until(`","records":[{"destination":"`)
	destination := c.until(`","key":`)
	key := c.until(`},"sent":"`)
	sent := c.until(`",`)
	evidence := c.until(`"runs":[`)
	runs, ended := bytes.CutSuffix(c.rest, []byte("]}]}"))
	savesValues := bytes.Contains(evidence, []byte(`{"values":{`))
	// A brace within the key could have made it end early.
	flatKey := bytes.Count(key, []byte("{")) == 1 && bytes.IndexByte(key, '}') < 0
	if !c.ok || !ended || savesValues || !flatKey {
		return nil
	}
	if t.Version.UnmarshalText(version) != nil || r.Sent.UnmarshalText(sent) != nil || t.Identity.UnmarshalJSON(identity) != nil {
		return nil
	}
	r.State, r.Destination, r.Key, r.Runs = Written, string(destination), key[:len(key)+1], all.runs[:0]
	for text := range bytes.SplitSeq(runs, []byte(",")) {
		run, err := strconv.Atoi(string(text))
		if err != nil {
			return nil
		}
		r.Runs = append(r.Runs, run)
	}
	if !item.IsToken(r.Destination) {
		return nil
	}
	t.V, t.State, t.Records = format.Current, Migrated, append(all.records[:0], r)
	return t
}
