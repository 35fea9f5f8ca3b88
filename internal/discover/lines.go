package discover

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/tracking"
)

// lines holds the items of an `ordered` migration until the source is read, in one line for each group.
// waves.go then writes them.
type lines struct {
	entries entrySpool
	// all has the places in the order in which they are to be written.
	all []*place
	// left holds, by id, the places whose items are not written yet.
	left map[item.Hash]*place
	// unplaced is the first failure whose group is not known, and which therefore holds back all after it.
	unplaced *place
	// changed counts the items that are sure to need a write, and uncertain those that depend on other items.
	changed, uncertain int
	// sent holds, by token, the places of the present wave.
	sent map[string]*place
	// patient says that an item may wait for another's turn to free its key. That ends when no line can move.
	patient bool
	// blockers lists the items that have held others back.
	blockers map[item.Identity]bool
}

// A place is one item's turn.
type place struct {
	id, group item.Hash
	entry     spool.Ref
	position  int
	rowOnly   bool
	// leftOut says that the run is not about the item, which is not written either.
	leftOut bool
	// failedIn is the run of its failure, held says that this only held it back, and optional that nobody asked for it. All are for a replay.
	failedIn       int
	held, optional bool
	// tracked says that a wave has left it tracking, as when it was written and an item before it then failed.
	tracked bool
	// line is set once the source is read.
	line *line
	// attempt is what the present wave does with it.
	attempt attempt
}

// A line is the places of one group that are not done yet.
type line struct {
	number int
	places []*place
	// blocker is the place that has failed, if any.
	blocker *place
	// entries is what the present wave queues of it, and closed says that it takes no more.
	entries []events.Entry
	closed  bool
}

// lineUp puts an item in its line, unless it is known to need no work.
func (d *discovery) lineUp(ctx context.Context, c *candidate) error {
	ls := &d.lines
	resolved := *c
	awaits, err := d.resolveAsRead(&resolved)
	switch {
	case err != nil:
		return err
	case awaits.any():
		ls.uncertain++
	case resolved.entry.Error != nil:
	case !d.isUnchanged(&resolved):
		ls.changed++
	case !d.rechecksContent():
		_, err := d.sendIfChanged(ctx, &resolved)
		return err
	}
	if _, err := d.addPlace(c); err != nil {
		return err
	}
	if d.opts.Limit > 0 && ls.changed >= d.opts.Limit && ls.uncertain == 0 {
		return errLimitReached
	}
	return nil
}

// leaveOut notes an item that the run is not about. Unless it is written as it is now, it holds back what follows it.
func (d *discovery) leaveOut(c *candidate) error {
	if d.def.Ordered == nil || c.skipped {
		return nil
	}
	c.entry.Version = d.versionOf(c)
	resolved := *c
	awaits, err := d.resolveAsRead(&resolved)
	if err != nil || !awaits.any() && d.isWritten(&resolved) {
		return err
	}
	p, err := d.addPlace(c)
	if err == nil {
		p.leftOut = true
	}
	return err
}

// isWritten reports whether an item whose references are answered was migrated in its present version.
func (d *discovery) isWritten(c *candidate) bool {
	return c.entry.Error == nil && !c.rowOnly && d.census.isCurrent(c)
}

func (d *discovery) addPlace(c *candidate) (p *place, err error) {
	ls := &d.lines
	p = &place{id: c.id, position: len(ls.all), rowOnly: c.rowOnly}
	group, groupErr := d.def.Ordered.One(c.value)
	if groupErr != nil && c.entry.Error == nil {
		c.entry.Error = item.Fail(item.Mapping, "%s: ordered: %v", c.at, groupErr)
	}
	if ls.unplaced == nil && (groupErr != nil || group == nil && c.rowOnly) {
		ls.unplaced = p
	}
	p.group = groupID(group)
	if err := c.encodePayload(); err != nil && c.entry.Error == nil {
		c.entry.Error = item.Fail(item.Invalid, "%s: %v", c.at, err)
	}
	p.entry, err = ls.entries.put(c.entry)
	ls.all = append(ls.all, p)
	if !c.rowOnly {
		ls.left[c.id] = p
	}
	return p, err
}

// groupID is the same for 7 and "7", as an identity is.
func groupID(group any) item.Hash {
	if identity, err := item.NewIdentity(group); err == nil {
		return idOf(identity)
	}
	id, _ := item.HashOf(group) // What cannot be hashed is one group.
	return id
}

// sortFailures brings the places of a replay into the order of the source. A run fails a line from its
// front, so what a later run has failed comes before the rest, and the failure before what it held back.
func (ls *lines) sortFailures() {
	rank := func(p *place) int {
		if p.held {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(ls.all, func(a, b *place) int { return cmp.Or(b.failedIn-a.failedIn, rank(a)-rank(b)) })
	for i, p := range ls.all {
		p.position = i
	}
}

// form gives the lines, in the order of their first items.
func (ls *lines) form() (formed []*line) {
	byGroup := map[item.Hash]*line{}
	for _, p := range ls.all {
		if byGroup[p.group] == nil {
			byGroup[p.group] = &line{number: len(formed) + 1}
			formed = append(formed, byGroup[p.group])
		}
		p.line = byGroup[p.group]
		p.line.places = append(p.line.places, p)
	}
	ls.all = nil
	return formed
}

// blockerOf gives the place that holds another back, or nil.
func (ls *lines) blockerOf(p *place) *place {
	if p.line.blocker == nil && ls.unplaced != nil && ls.unplaced.position < p.position {
		return ls.unplaced
	}
	return p.line.blocker
}

// holdBack gives the failure of an item that comes after a blocker.
func (ls *lines) holdBack(blocker *place) (*item.Failure, error) {
	entry, err := ls.entries.get(blocker.entry)
	if err != nil {
		return nil, err
	}
	name := "item " + item.Shorten(entry.Identity.String(), 100)
	switch {
	case blocker.leftOut:
		return item.Fail(item.Held, "it comes after %s, which is not written yet, and which this run leaves out", name), nil
	case blocker.rowOnly:
		name = "row " + strconv.Itoa(entry.Row)
	default:
		ls.blockers[entry.Identity] = true
	}
	return item.Fail(item.Held, "it comes after %s, which has failed", name), nil
}

// freedLines reports whether an item that held others back was written later in the run, as when it had been blocked.
func (d *discovery) freedLines(ctx context.Context) (bool, error) {
	if len(d.lines.blockers) == 0 {
		return false, nil
	}
	blockers, err := d.m.Lookup(ctx, slices.Collect(maps.Keys(d.lines.blockers))...)
	return slices.ContainsFunc(blockers, func(t *tracking.Item) bool { return t.State == tracking.Migrated }), err
}
