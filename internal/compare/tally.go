package compare

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// A claim says how an item holds a record. Each is stronger than those before it.
type claim uint8

const (
	unclaimed claim = iota
	// mentioned is the key of an item that could not be mapped. Its record is no extra, and another item may have it.
	mentioned
	// reserved is the record of a postponed item.
	reserved
	// taken is the record of one item.
	taken
	// found is a taken record that has been read, so a list of the destination must have it.
	found
)

func (t *target) countFound() (n int) {
	for state := range t.claims.Values() {
		if state == found {
			n++
		}
	}
	return n
}

// A tally counts the checked items of a migration, in the order of the source.
type tally struct {
	*scan
	report *Report
	// postponed has the items with a "not found" that no witness has confirmed. They are checked again
	// at the end, when more is known. final says that this is that second check.
	postponed    sources.Buffer
	anyPostponed bool
	final        bool
}

func (c *command) scanMigration(ctx context.Context, m *migration) error {
	s := &scan{command: c, m: m, targets: m.targets, keysOnly: !m.selected}
	source, err := c.Source(m.def)
	if err != nil {
		return err
	}
	c.preparing.Lock()
	err = s.loadKeys(ctx)
	c.preparing.Unlock()
	if err != nil {
		return err
	}
	y := &tally{scan: s, report: &m.report}
	defer y.postponed.Close()
	if err := s.run(ctx, source, y.add); err != nil || !y.anyPostponed {
		return err
	}
	for _, t := range m.targets {
		if err := c.seekWitness(ctx, t); err != nil {
			return err
		}
	}
	y.final = true
	return s.run(ctx, sources.ReaderFunc(y.postponed.Flush), y.add)
}

func (y *tally) add(c *chunk) error {
	y.report.Skipped += c.skipped
	y.report.Repeats += c.repeats
	for i := range c.items {
		for _, k := range c.checks {
			y.claim(k.t, &k.findings[i])
		}
		if err := y.count(c, i); err != nil {
			return err
		}
	}
	if y.keysOnly {
		return nil
	}
	for _, k := range c.checks {
		y.report.noteNotCompared(k.t, k.notCompared)
	}
	y.progress(y.report)
	return nil
}

// claim notes that an item has a record, and fails the finding if an earlier item has the record too.
func (y *tally) claim(t *target, f *finding) {
	if f.name == (item.Hash{}) {
		if f.verdict == Unchecked && !y.final {
			t.unplaced++
		}
		return
	}
	state := t.claims.At(f.name)
	switch {
	case f.record == nil:
		*state = max(*state, mentioned)
	case t.Def.Existing != definition.Keep && (*state >= taken || *state == reserved && !y.final):
		f.fail("an earlier item has this record too")
	case f.stored != nil && !f.linked:
		// A list may leave out the records of others, to which items only link.
		*state = found
	default:
		*state = max(*state, taken)
	}
}

// count counts an item by its worst finding, and names those that are not equal.
func (y *tally) count(c *chunk, i int) error {
	if y.keysOnly {
		return nil
	}
	e := c.items[i]
	if e.Failure != nil {
		y.report.count(Unchecked)
		y.report.name(func() Difference {
			return Difference{Verdict: Unchecked, Identity: showIdentity(e.Identity), Reason: e.Failure.Message}
		})
		return nil
	}
	if y.postpones(c, i) {
		return y.postpone(c, i)
	}
	worst, linked := Equal, false
	for _, k := range c.checks {
		f := &k.findings[i]
		if f.absence != "" && !k.t.probe.trusts(f.absence) {
			f.fail(`it was not found, but neither was any other record, so the destination may be down`)
		}
		worst, linked = worse(worst, f.verdict), linked || f.linked
		if f.verdict != Equal {
			y.report.name(func() Difference { return f.difference(k.t, e.Identity) })
		}
	}
	y.report.count(worst)
	if worst == Equal && linked {
		y.report.Linked++
	}
	return nil
}

func (y *tally) postpone(c *chunk, i int) error {
	for _, k := range c.checks {
		if name := k.findings[i].name; name != (item.Hash{}) {
			*k.t.claims.At(name) = reserved
		}
	}
	y.anyPostponed = true
	return y.postponed.Add(c.items[i].Row)
}

// postpones reports whether an item's verdict must wait. One that is unchecked anyway does not, since its second check would miss a collision.
func (y *tally) postpones(c *chunk, i int) bool {
	unconfirmed := slices.ContainsFunc(c.checks, func(k *check) bool { return k.findings[i].absence != "" })
	return unconfirmed && !y.final && !slices.ContainsFunc(c.checks, func(k *check) bool { return k.findings[i].verdict == Unchecked })
}
