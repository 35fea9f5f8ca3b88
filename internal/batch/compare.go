package batch

import (
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// compare sets unshown and altered, by what the destination shows after an accepted request.
func (c *change) compare() {
	c.unshown, c.altered = nil, nil
	switch {
	case !c.result.Done || c.op == none:
	case c.op == remove && c.result.Record != nil:
		c.compareDelete()
	case c.op == write && !c.target.Traits.ReplacesRecord:
		c.compareWrite()
	}
}

func (c *change) compareDelete() {
	if c.target.Def.Info.URL == "" {
		c.unshown = item.Fail(item.Rejected, "the delete of record %s was accepted, yet the record is still there; check that the connector deletes the key that it reads", c.keyText())
		return
	}
	answer := "was accepted"
	if c.result.Absence != "" {
		answer = `was answered with "not found"`
	}
	c.unshown = item.Fail(item.Rejected, "the delete of record %s %s, yet the record is still there; unless the destination was down, check the method and url of `delete`. "+
		"If the API only moves records to a trash, ask it for a lasting delete there, such as with ?force=true, or have `record` give null for a trashed record",
		c.keyText(), answer)
}

// differing lists the fields that are not stored as they were sent.
func (c *change) differing() (names []string) {
	if c.target.Traits.Literal {
		return filter(c.result.Differing, c.target.Compares)
	}
	if !c.reads() {
		return nil
	}
	stored := c.result.Record
	for name, sent := range c.request.Record {
		// A reply need not repeat the key, and null there asks for one to be assigned.
		unshownKey := (stored[name] == nil || sent == nil) && slices.Contains(c.target.Traits.Key, name)
		if !unshownKey && !tracking.Shows(stored, name, sent) && !c.target.Hides(stored, name) {
			names = append(names, name)
		}
	}
	for _, name := range c.request.Unset {
		// An unset field may take a default.
		kept := tracking.FieldHash(stored, name) == tracking.FieldHash(c.request.Current, name)
		if kept && c.target.Compares(name) && !tracking.Shows(item.Object{}, name, stored[name]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *change) compareWrite() {
	differing := c.differing()
	c.doubt.Ignored = nil
	w := c.asWrite()
	var ignored []string
	for _, name := range differing {
		_, tracked := c.fields[name]
		checked := tracked && c.reads() && !slices.Contains(c.target.Traits.Key, name)
		if checked && c.noteDifference(w, name) == tracking.Ignored {
			ignored = append(ignored, name)
			continue
		}
		c.altered = append(c.altered, kv.Alteration{
			Destination: c.target.Name, Field: name, Count: 1, Item: c.step.Item.name(),
			Sent: coord.Preview(w.Sent, name), Stored: coord.Preview(w.Stored, name),
		})
	}
	if ignored != nil {
		c.unshown = c.ignoredFailure(ignored)
	}
	if c.step.Action == Write {
		c.doubt.Ignored = ignored
	}
}

// noteDifference tells whether a differing field was altered or ignored, and remembers an alteration in the record.
func (c *change) noteDifference(w tracking.Write, name string) tracking.Effect {
	unset := slices.Contains(c.request.Unset, name)
	switch {
	case unset && c.step.Action == Retract && c.run.Force:
		// The value that is left may be the default, which only the user can know.
		return tracking.Altered
	case unset, slices.Contains(c.request.Shrunk, name) && !c.run.Force && tracking.KeepsMore(w.Sent[name], w.Stored[name]):
		return tracking.Ignored
	}
	if c.doubt.NoteDifference(w, name) == tracking.Altered {
		return tracking.Altered
	}
	if c.mayAlwaysHaveAltered(name) {
		c.doubt.NoteAltered(name, c.step.Record[name], c.result.Record)
		return tracking.Altered
	}
	return tracking.Ignored
}

func (c *change) asWrite() tracking.Write {
	return tracking.Write{
		Before: c.request.Current, Sent: c.request.Record, Stored: c.result.Record,
		Restores: c.request.Restore, Force: c.run.Force, Applied: c.target.Traits.Literal,
	}
}

// mayAlwaysHaveAltered reports whether a database may have altered a field all along, in a row that the
// first release wrote, which recorded no alterations. That is assumed if the row is sent as before,
// or has taken the rest of the update.
func (c *change) mayAlwaysHaveAltered(name string) bool {
	prior := c.step.Prior
	fromFirstRelease := prior != nil && prior.Filled == nil
	if c.step.Action != Write || !c.target.Transacts || !fromFirstRelease || !prior.Fields.Has(name) {
		return false
	}
	sentAsBefore := prior.Sent == c.step.Sent && !slices.Contains(c.edited, name)
	return sentAsBefore || slices.ContainsFunc(prior.Fields, func(field tracking.Field) bool {
		return tracking.FieldHash(c.request.Current, field.Name) != tracking.FieldHash(c.result.Record, field.Name)
	})
}

func (c *change) ignoredFailure(names []string) *item.Failure {
	name := names[0]
	sent, stored := coord.Preview(c.request.Record, name), coord.Preview(c.result.Record, name)
	switch {
	case c.step.Action == Retract:
		return item.Fail(item.Rejected, "record %s no longer gets %s, and the destination did not take it back: %s is still %s; "+
			"map it to the value that it should have, or set `keep_dropped: true`. If that is its default, --force accepts it", c.keyText(), listNames(names), name, stored)
	case c.request.Restore:
		return item.Fail(item.Rejected, "record %s did not get back %s, so the saved values are kept: %s should be %s and is %s; "+
			"remove what hinders that or put the value back by hand. --force accepts a value that was stored altered", c.keyText(), listNames(names), name, sent, stored)
	case c.target.Traits.Literal:
		return item.Fail(item.Rejected, "the destination ignored %s in record %s: %s was sent as %s and is %s; "+
			"look for a trigger or rule, or leave the field out of `map`", listNames(names), c.keyText(), name, sent, stored)
	}
	return item.Fail(item.Rejected, "the destination ignored %s in record %s: %s was sent as %s and is %s; check its name in `map`, "+
		"that it is spelt as the API stores it, and that `record` gives it as it is written. `write_only` names fields that cannot be read back", listNames(names), c.keyText(), name, sent, stored)
}
