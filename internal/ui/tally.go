package ui

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

const maxExamples = 6

// A tally is what a scan of a migration's tracking found.
type tally struct {
	Migrated int     `json:"migrated"`
	Skipped  int     `json:"skipped"`
	Failed   int     `json:"failed"`
	Pending  int     `json:"pending"`
	Causes   []cause `json:"causes"`

	revision revision
}

// A cause is a group of like failures, whichever runs they are from.
type cause struct {
	Category   item.Category `json:"category"`
	Message    string        `json:"message"`
	Remedy     string        `json:"remedy"`
	Count      int           `json:"count"`
	Replayable bool          `json:"replayable"`
	Examples   []reference   `json:"examples"`
}

func (d *Dashboard) count(ctx context.Context, m *migration) (*tally, error) {
	s, err := m.Status(ctx)
	t := &tally{Migrated: s.Migrated, Skipped: s.Skipped, Failed: s.Failed, Pending: s.Pending}
	if err != nil || s.Failed == 0 {
		return t, err
	}
	failed, err := m.Tracked(ctx, func(t *kv.Tracking) bool {
		t.Records, t.Refers = nil, nil // There may be millions.
		return t.State == kv.Failed && t.Error != nil
	})
	// A failed undo has another remedy than a failed write.
	for _, undo := range []bool{false, true} {
		var counts kv.Counts
		var causes []cause
		for _, f := range failed {
			if f.Error.Undo != undo {
				continue
			}
			// The engine does the grouping, and the group that grew is this failure's.
			counts.Fail("", &f.Error.Failure)
			for i, group := range counts.Causes {
				if i == len(causes) {
					causes = append(causes, cause{Category: group.Category, Message: group.Message, Remedy: d.remedy(s.Run, m, f.Error)})
				}
				if causes[i].Count < group.Count {
					causes[i].add(f)
				}
			}
		}
		t.Causes = append(t.Causes, causes...)
	}
	slices.SortStableFunc(t.Causes, func(a, b cause) int { return cmp.Compare(b.Count, a.Count) })
	return t, err
}

func (c *cause) add(t *kv.Tracking) {
	c.Count++
	c.Replayable = c.Replayable || t.Row == 0 && !t.Error.Undo && !t.Error.Partial
	if len(c.Examples) < maxExamples {
		c.Examples = append(c.Examples, referenceTo(t))
	}
}

func (d *Dashboard) remedy(latest *kv.Run, m *migration, failure *kv.Error) string {
	report := coord.Report{Name: m.Name, Kind: kv.Migrate}
	if failure.Undo {
		report.Kind, report.Blocked = kv.Rollback, latest.Counts.Blocked
	}
	return d.Remedy(report, failure.Category)
}
