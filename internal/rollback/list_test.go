package rollback

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

func TestOnlyTheLatestTrackingOfAKeyIsUndone(t *testing.T) {
	stale, other := coord.Undo{Identity: `"1"`, Tracking: []byte(`{"n":1}`)}, coord.Undo{Identity: `"2"`, Refers: []item.Identity{`"1"`}}
	row, latest := coord.Undo{Row: 1, Drop: true}, coord.Undo{Identity: `"1"`, Tracking: []byte(`{"n":2}`), Stays: true}
	list := newUndoList()
	list.add(stale)
	list.add(other)
	list.add(row)
	list.withdraw(stale.Identity.Token())
	list.add(latest)
	require.Equal(t, []coord.Undo{latest, row, other}, slices.Collect(list.newestFirst))
}

func TestUndosPastTheBudgetCarryNoTracking(t *testing.T) {
	first := coord.Undo{Identity: `"1"`, Tracking: []byte("{}")}
	list := newUndoList()
	list.add(first)
	list.add(coord.Undo{Identity: `"2"`, Tracking: make([]byte, carriedBytes)})
	require.Equal(t, []coord.Undo{{Identity: `"2"`}, first}, slices.Collect(list.newestFirst))
}
