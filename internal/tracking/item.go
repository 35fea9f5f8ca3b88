// Package tracking is what jetferry knows of an item and its records, and the rules by which that changes. It does no I/O.
//
// Start with [Item] and [Record], and the table of a record's states in state.go. evidence.go has the rules
// for what a destination shows, which rest on two comparisons: equivalent.go and the looser similar.go.
package tracking

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// State is the state of an item as a whole.
type State string

// The states of a tracked item.
const (
	Migrated State = "migrated"
	Failed   State = "failed"
	// Pending items were in the middle of a write or an undo when their run ended.
	Pending State = "pending"
	// Pruned items have no record any more. They are kept only to undo the run that pruned them.
	Pruned State = "pruned"
)

// An Item is what is known of one item, or of one failed row.
type Item struct {
	V        format.Version `json:"v"`
	Identity item.Identity  `json:"identity,omitzero"`
	// Row numbers a source row that has no identity of its own.
	Row int `json:"row,omitzero"`
	// State is empty where there is no tracking.
	State State `json:"state,omitzero"`
	// Version covers the item's version and the mapping of the latest attempt.
	Version item.Hash `json:"version,omitzero"`
	// New says that the item has never arrived in full.
	New     bool      `json:"new,omitzero"`
	Records []*Record `json:"records,omitempty"`
	Error   *Error    `json:"error,omitzero"`
	// Refers lists the items of the same migration that its records may refer to.
	Refers []item.Identity `json:"refers,omitempty"`
	// Uses names the items of other migrations that they may refer to, as Use does.
	Uses []string `json:"uses,omitempty"`
	// Stored says that the item has an Entry already, which its next one replaces. Decoding one sets it.
	Stored bool `json:"-"`
}

// An Error is an item's failure, and where its message is.
type Error struct {
	item.Failure
	// Seq is the sequence of its message in the failed stream.
	Seq uint64 `json:"seq"`
	// Undo says that a rollback failed, so that there is nothing to replay.
	Undo bool `json:"undo,omitzero"`
	// Partial says that the payload lacks what a join did not find, so that it is not replayed.
	Partial bool `json:"partial,omitzero"`
	// Existing is set where the run's leader is to adopt that record for the item.
	Existing *Existing `json:"existing,omitzero"`
}

// Use names an item of a migration, given its token.
func Use(migration, token string) string { return migration + "." + token }

// Union joins two sorted lists of references. It changes neither.
func Union[T cmp.Ordered](a, b []T) []T {
	if len(b) == 0 {
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

const rowPrefix = "row."

// Token names the item or row, among all those of its migration. It is fit for a NATS subject.
func (t *Item) Token() string {
	if t.Row > 0 {
		return rowPrefix + strconv.Itoa(t.Row)
	}
	return t.Identity.Token()
}

// RowOf gives the number of the row that a token names, or 0 if it names an item.
func RowOf(token string) int {
	number, isRow := strings.CutPrefix(token, rowPrefix)
	if !isRow {
		return 0
	}
	row, _ := strconv.Atoi(number)
	return row
}

// Held lists the records whose key the item still holds.
func (t *Item) Held() []*Record {
	givenUp := func(r *Record) bool { return !r.State.Held() }
	if !slices.ContainsFunc(t.Records, givenUp) {
		return t.Records
	}
	return slices.DeleteFunc(slices.Clone(t.Records), givenUp)
}

// Replace swaps one record for another. Either may be nil.
func (t *Item) Replace(old, replacement *Record) {
	t.Records = slices.DeleteFunc(slices.Clone(t.Records), func(r *Record) bool { return r == old })
	if replacement != nil {
		t.Records = append(t.Records, replacement)
	}
}

// Merge makes one record of two that have turned out to be the same at the destination, and gives it.
// The values in the newer one's Before were written by the older, and are not someone else's.
func (t *Item) Merge(older, newer *Record) *Record {
	merged := *newer
	switch {
	case newer.Linked:
		merged = *older
		merged.Key, merged.Matches = newer.Key, newer.Matches
	case older.Linked:
	case newer.Before != nil:
		merged.Before, merged.Previous, merged.Filled = older.Before, newer.Before, older.Filled
		merged.Runs = slices.Compact(slices.Concat(older.Runs, newer.Runs))
		if older.Before != nil {
			merged.Before = older.Before.WithImage(newer.Before)
		}
	}
	t.Replace(older, nil)
	t.Replace(newer, &merged)
	return &merged
}
