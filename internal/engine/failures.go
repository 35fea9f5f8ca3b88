package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const (
	maxExamples = 6
	// maxGroups is how many causes of one category and remedy get a group of their own. The rest share one.
	maxGroups = 20
)

// A FailureGroup is the failed items of a migration that share a cause and a remedy, whichever runs they failed in.
type FailureGroup struct {
	// ID is the same each time that the failures are grouped.
	ID       item.Hash
	Category item.Category
	// Message is that of the first item.
	Message string
	Remedy  Remedy
	Count   int
	// Examples are the first items.
	Examples []FailedItem
}

// A FailedItem has an identity, or else the number of a row.
type FailedItem struct {
	Identity item.Identity
	Row      int
	Message  string
}

// RemedyOf says what to do about a tracked item that has failed.
func RemedyOf(migration string, t *tracking.Item) Remedy {
	failure := t.Error.Failure
	// Format 1 has no such mark.
	failure.NoReplay = t.Row > 0 || t.Error.Partial
	return RemedyFor(migration, failure, t.Error.Undo)
}

// GroupFailures scans a migration's tracking for its failed items. The largest group comes first.
func GroupFailures(ctx context.Context, m *coord.Migration) (groups []*FailureGroup, err error) {
	err = eachFailure(ctx, m, func(g *FailureGroup, failed FailedItem) error {
		if g.Count == 1 {
			groups = append(groups, g)
		}
		if g.Count <= maxExamples {
			g.Examples = append(g.Examples, failed)
		}
		return nil
	})
	slices.SortStableFunc(groups, func(a, b *FailureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups, err
}

// FailedItems gives up to limit items of a group, oldest first, after the first skip. more says that others follow.
func FailedItems(ctx context.Context, m *coord.Migration, group item.Hash, skip, limit int) (items []FailedItem, more bool, err error) {
	errFull := errors.New("the page is full")
	err = eachFailure(ctx, m, func(g *FailureGroup, failed FailedItem) error {
		if g.ID != group || g.Count <= skip {
			return nil
		}
		if len(items) == limit {
			return errFull
		}
		items = append(items, failed)
		return nil
	})
	if errors.Is(err, errFull) {
		return items, true, nil
	}
	return items, false, err
}

// A failureKind is what all failures of a group share, even where their causes differ.
type failureKind struct {
	category item.Category
	remedy   Remedy
}

type groupKey struct {
	kind  failureKind
	cause item.Cause
}

// eachFailure passes on each failed item with its group, in which it is already counted.
func eachFailure(ctx context.Context, m *coord.Migration, each func(*FailureGroup, FailedItem) error) error {
	groups, groupsOfKind := map[groupKey]*FailureGroup{}, map[failureKind]int{}
	failed := func(t *tracking.Item) bool { return t.State == tracking.Failed && t.Error != nil }
	return m.Each(ctx, failed, func(t *tracking.Item) error {
		kind := failureKind{t.Error.Category, RemedyOf(m.Name, t)}
		key, message := groupKey{kind, t.Error.Cause()}, t.Error.Message
		if groups[key] == nil && groupsOfKind[kind] >= maxGroups {
			key, message = groupKey{kind: kind}, "other causes"
		}
		if groups[key] == nil {
			groups[key] = &FailureGroup{ID: item.HashText(fmt.Sprint(key)), Category: kind.category, Message: message, Remedy: kind.remedy}
			groupsOfKind[kind]++
		}
		groups[key].Count++
		return each(groups[key], FailedItem{t.Identity, t.Row, t.Error.Message})
	})
}
