package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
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

// firstAlike gives the first compared destination that lists the same records as t, which may be t. Only that one is listed.
// The address alone does not tell, since each destination at one API may filter its list in another way.
func (c *command) firstAlike(t *target) *target {
	for _, m := range c.migrations {
		for _, other := range m.targets {
			if m.selected && other.Traits.Address == t.Traits.Address && reflect.DeepEqual(other.Def.Connector.Config, t.Def.Connector.Config) {
				return other
			}
		}
	}
	return t
}

// findExtras adds to a migration's report the records that no item has.
func (c *command) findExtras(ctx context.Context, m *migration) error {
	r, listed := &m.report, true
	for _, t := range m.targets {
		if t.Traits.Uploads {
			r.note(t, "the uploaded files were not read back")
		}
		var err error
		switch first := c.firstAlike(t); {
		case t.Def.Info.Schema:
			// A schema has many objects that no statement of the definition makes.
		case c.IgnoreExtra:
			err = connector.NotListable("--ignore-extra is set")
		case first != t:
			r.note(t, "its extra records are those of destination %s of %s", first.Name, first.of.def.Name)
			listed = listed && t.canBeListed(ctx)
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

// findExtrasAt lists one destination. It reads the sources of its neighbours only if some record is not its own.
func (c *command) findExtrasAt(ctx context.Context, t *target) error {
	neighbours := c.neighbours(t)
	l := &listing{t: t, show: c.Show, stopsAtExtra: len(neighbours) > 0}
	err := l.run(ctx)
	if l.stopsAtExtra && l.extra > 0 {
		unread := scanNeighbours(t, neighbours)
		l = &listing{t: t, show: c.Show, neighbours: neighbours}
		err = l.run(ctx)
		if l.extra > 0 {
			err = cmp.Or(unread, err)
		}
	}
	if err != nil {
		return err
	}
	c.reportExtras(l)
	if unlisted := t.countFound() - l.found; unlisted > 0 {
		return t.WrapError(fmt.Errorf("its list lacks %d of the records that were just read, so it may lack extra ones too; "+
			"check the list's filter and pages, compare again if records are being deleted, or add --ignore-extra", unlisted))
	}
	return nil
}

// scanNeighbours fills in their claims. Its error wraps nothing, so that it is not taken for one of the destination.
func scanNeighbours(t *target, neighbours []*target) (first error) {
	for _, other := range neighbours {
		if err := other.of.scan(); err != nil && first == nil {
			first = fmt.Errorf("%s writes to destination %s too, so no record is known to be extra until that can be read: %s", other.of.def.Name, t.Name, err.Error())
		}
	}
	return first
}

func (c *command) reportExtras(l *listing) {
	t, r := l.t, &l.t.of.report
	if l.extra == 0 {
		return
	}
	if l.extra <= t.unplaced {
		r.note(t, "%d of its records have no known item; they are not counted as extra, since they may be those of unchecked items", l.extra)
		return
	}
	unplaced := t.unplaced
	for _, other := range l.neighbours {
		unplaced += other.unplaced
	}
	if unplaced > 0 {
		r.note(t, "up to %d of the extra records may be those of items whose key is not known", min(unplaced, l.extra))
	}
	for _, m := range c.migrations {
		if m.openErr != nil {
			r.note(t, "some extra records may be those of %s, whose destinations could not be built: %v", m.def.Name, m.openErr)
		}
	}
	r.Extra += l.extra
	r.Unnamed += l.extra - len(l.shown)
	for _, key := range l.shown {
		r.name(func() Difference { return Difference{Verdict: Extra, Destination: t.Name, Key: key} })
	}
}
