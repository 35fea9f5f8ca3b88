package compare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// baseOf is empty unless the destination is connector.Nested.
func baseOf(t *coord.Target) string {
	if nested, ok := t.Connector.(connector.Nested); ok {
		return nested.Base()
	}
	return ""
}

// neighbours lists the other destinations of the definition that may write to the records of t.
func (c *command) neighbours(t *target) (found []*target) {
	for _, m := range c.migrations {
		for _, other := range m.targets {
			nested := t.base != "" && other.base != "" && (strings.HasPrefix(t.base, other.base) || strings.HasPrefix(other.base, t.base))
			if other != t && (nested || other.Traits.Address == t.Traits.Address) {
				found = append(found, other)
			}
		}
	}
	return found
}

// firstAt gives the first of the compared destinations that have the address of t. Its report has the extra records of them all.
func (c *command) firstAt(t *target) *target {
	for _, m := range c.migrations {
		for _, other := range m.targets {
			if m.selected && other.Traits.Address == t.Traits.Address {
				return other
			}
		}
	}
	return t
}

func (t *target) list(ctx context.Context, each func(item.Object) error) error {
	lister, ok := t.Connector.(connector.Lister)
	if !ok {
		return connector.NotListable("its connector cannot list records")
	}
	return lister.List(ctx, each)
}

// findExtras adds to a migration's report the records that no item has.
func (c *command) findExtras(ctx context.Context, m *migration) error {
	r, listed := &m.report, true
	for _, t := range m.targets {
		if t.Traits.Uploads {
			r.note(t, "the uploaded files were not read back")
		}
		var err error
		switch first := c.firstAt(t); {
		case t.Def.Info.Schema:
			// A schema has many objects that no statement of the definition makes.
		case c.IgnoreExtra:
			err = connector.NotListable("--ignore-extra is set")
		case first != t:
			r.note(t, "its extra records are those of destination %s of %s", first.Name, first.of.def.Name)
			listed = listed && (t.isEmpty(ctx) || t.probe.first != nil)
		default:
			err = c.findExtrasAt(ctx, t)
		}
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			r.note(t, "extra records were not looked for: %v", err)
			listed = false
		case errors.Is(err, fs.ErrNotExist) && r.Missing > 0 && t.isEmpty(ctx):
			r.note(t, "%v", err)
		case err != nil:
			return err
		}
	}
	r.Listed = listed
	return nil
}

func (c *command) findExtrasAt(ctx context.Context, t *target) error {
	x, err := t.listStrays(ctx)
	if err != nil {
		return err
	}
	unplaced := t.unplaced
	for _, other := range c.neighbours(t) {
		if x.left == 0 {
			return nil
		}
		if err := other.of.scan(); err != nil {
			return fmt.Errorf("%s writes to destination %s too, so no record is known to be extra until that can be read: %w", other.of.def.Name, t.Name, err)
		}
		if err := t.dropClaimed(ctx, x, other); err != nil {
			return err
		}
		unplaced += other.unplaced
	}
	r := &t.of.report
	switch {
	case x.left == 0:
		return nil
	case x.left <= t.unplaced:
		r.note(t, "%d of its records have no known item; they are not counted as extra, since they may be those of unchecked items", x.left)
		return nil
	case unplaced > 0:
		r.note(t, "up to %d of the extra records may be those of items whose key is not known", min(unplaced, x.left))
	}
	c.noteUnopened(t)
	for i := range x.list.Len() {
		if s := x.list.At(i); s.key != (compact.Text{}) {
			r.count(Extra)
			if r.hasRoom() {
				r.Differences = append(r.Differences, Difference{Verdict: Extra, Destination: t.Name, Key: show(x.key(s))})
			}
		}
	}
	return nil
}

// noteUnopened names the migrations of which it is not known where they write.
func (c *command) noteUnopened(t *target) {
	for _, m := range c.migrations {
		if m.openErr != nil {
			t.of.report.note(t, "some extra records may be those of %s, whose destinations could not be built: %v", m.def.Name, m.openErr)
		}
	}
}
