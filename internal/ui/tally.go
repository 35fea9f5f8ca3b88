package ui

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

const maxExamples = 6

// A tally is a migration's items by state, and its failures.
type tally struct {
	Migrated int     `json:"migrated"`
	Skipped  int     `json:"skipped"`
	Failed   int     `json:"failed"`
	Pending  int     `json:"pending"`
	Causes   []cause `json:"causes"`

	revision revision
}

// A cause is a group of similar failures, whichever runs they are from.
type cause struct {
	Category   item.Category `json:"category"`
	Message    string        `json:"message"`
	Remedy     string        `json:"remedy"`
	Count      int           `json:"count"`
	Replayable bool          `json:"replayable"`
	Examples   []reference   `json:"examples"`
}

func (m *migration) count(ctx context.Context) (*tally, error) {
	s, err := m.Status(ctx)
	t := &tally{Migrated: s.Migrated, Skipped: s.Skipped, Failed: s.Failed, Pending: s.Pending}
	if err != nil || s.Failed == 0 {
		return t, err
	}
	// A failed undo has another remedy than a failed write.
	var writes, undos grouping
	failed := func(f *tracking.Item) bool { return f.State == tracking.Failed && f.Error != nil }
	err = m.Each(ctx, failed, func(f *tracking.Item) error {
		g := &writes
		if f.Error.Undo {
			g = &undos
		}
		c := g.add(f)
		if c.Remedy == "" {
			c.Remedy = remedy(m, f.Error)
		}
		return nil
	})
	t.Causes = slices.Concat(writes.causes, undos.causes)
	slices.SortStableFunc(t.Causes, func(a, b cause) int { return cmp.Compare(b.Count, a.Count) })
	return t, err
}

// A grouping sorts failures into the same causes as a run's summary does, and keeps examples.
type grouping struct {
	counts kv.Counts
	causes []cause
}

// add counts a failure and gives its cause. kv.Counts picks the cause, so add looks for the one that grew.
func (g *grouping) add(t *tracking.Item) (c *cause) {
	g.counts.Fail("", &t.Error.Failure)
	for i, group := range g.counts.Causes {
		if i == len(g.causes) {
			g.causes = append(g.causes, cause{Category: group.Category, Message: group.Message})
		}
		if g.causes[i].Count < group.Count {
			c = &g.causes[i]
		}
	}
	c.Count++
	replayable := t.Row == 0 && !t.Error.Undo && !t.Error.Partial
	c.Replayable = c.Replayable || replayable
	if len(c.Examples) < maxExamples {
		c.Examples = append(c.Examples, referenceTo(t))
	}
	return c
}

func remedy(m *migration, failure *tracking.Error) string {
	return engine.RemedyFor(m.Name, failure.Failure, failure.Undo).Text
}
