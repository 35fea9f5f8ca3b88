package compare

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// referred gives the target of a `ref`, once its migration is known to be open.
func (c *command) referred(ref definition.Ref) *target {
	for _, t := range c.migration(ref.Migration).targets {
		if t.Def == ref.Destination {
			return t
		}
	}
	return nil
}

// loadReferred gets the keys that `ref` gives: from tracking, or else by mapping the source that it refers to.
func (c *command) loadReferred(ctx context.Context, ref definition.Ref) error {
	m := c.migration(ref.Migration)
	if m.openErr != nil {
		return m.openErr
	}
	if err := c.readTracking(ctx, m); err != nil {
		return err
	}
	t := c.referred(ref)
	if t.tracked != nil || t.derived != nil {
		return nil
	}
	// This stays if the source cannot be read twice. It also ends the recursion where a key is mapped from a `ref` to its own migration.
	t.derived = &keyTable{unknown: fmt.Sprintf("it refers to %s, whose keys only tracking can tell; use the --state of the run that wrote them", m.def.Name)}
	if !m.def.CanReadTwice() {
		return nil
	}
	table, err := c.deriveKeys(ctx, t)
	if err != nil {
		return fmt.Errorf("find the keys of %s, to which it refers: %w", m.def.Name, err)
	}
	t.derived = table
	return nil
}

func (c *command) deriveKeys(ctx context.Context, t *target) (*keyTable, error) {
	s := &scan{command: c, m: t.of, targets: []*target{t}, keysOnly: true, remembers: len(t.Def.Remember) > 0}
	source, err := c.Source(t.of.def)
	if err != nil {
		return nil, err
	}
	if err := s.loadKeys(ctx); err != nil {
		return nil, err
	}
	table := &keyTable{}
	return table, s.run(ctx, source, func(c *chunk) error {
		for i, e := range c.items {
			if e.Failure == nil {
				table.set(e.Identity.Token(), knownFromFinding(t, &c.checks[0].findings[i]))
			}
		}
		return nil
	})
}

func knownFromFinding(t *target, f *finding) known {
	if f.verdict == Unchecked || f.absence != "" {
		return known{inDoubt: true}
	}
	if f.key == nil || f.verdict == Missing {
		return known{}
	}
	var k known
	k.key, _ = item.Encode(f.key) // What cannot be encoded is no key.
	if len(t.Def.Remember) > 0 {
		fields := item.Object{}
		for _, name := range t.Def.Remember {
			fields[name] = f.stored[name]
		}
		k.remembered, _ = item.Encode(fields) // They were read as JSON values.
	}
	return k
}

// answers answers one item's calls of `ref` and `stored`.
type answers struct {
	scan *scan
	// doubt says why some answer is not known. The record is then of no use, even if the call has a default.
	doubt string
}

func (a *answers) answer(name string, id item.Identity) (any, bool) {
	ref := a.scan.m.def.Refs[name]
	t := a.scan.referred(ref)
	table := t.tracked
	if table == nil {
		table = t.derived
	}
	k := table.get(id)
	switch {
	case table == nil:
		// The map of the key now has a `ref` that it did not have when loadKeys looked at it.
		a.doubt = "its table was altered during the comparison; compare again"
	case table.unknown != "":
		a.doubt = table.unknown
	case k.inDoubt:
		a.doubt = fmt.Sprintf("the key of item %s of %s, to which it refers, is not known", item.Shorten(string(id), 100), ref.Migration.Name)
	}
	if k.key == nil {
		return nil, false
	}
	encoded, _ := coord.RefValue(ref, &tracking.Record{Key: k.key, Remembered: k.remembered}) // After an error, Decode fails too.
	value, err := item.Decode(encoded)
	return value, err == nil
}
