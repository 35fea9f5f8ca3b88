package kv

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/tracking"
)

func TestTheWindowsOfASeriesShareOneEntryOfHistory(t *testing.T) {
	r := newRig(t)
	// Whoever opens the next run archives one, which may be tried again or come late.
	for _, number := range []int{1, 2, 3, 3, 4, 2, 5, 6} {
		series := map[int]int{2: 2, 3: 2, 4: 2, 6: 6}[number]
		require.NoError(t, r.Archive(r.ctx, &Run{Number: number, Series: series, Counts: Counts{Read: 11, Created: 10, Failed: 1}}))
	}
	history, err := r.History(r.ctx)
	require.NoError(t, err)
	got := map[int]Counts{}
	for _, run := range history {
		got[run.Number] = run.Counts
	}
	single := Counts{Read: 11, Created: 10, Failed: 1}
	assert.Equal(t, map[int]Counts{1: single, 4: {Read: 31, Created: 30, Failed: 1}, 5: single, 6: single}, got)
}

func TestASeriesCompactsSeldom(t *testing.T) {
	const tracked = 10_000
	wasteful := func(segments, entries int) bool {
		run := &Run{Series: 5, ClaimCounts: &Counts{States: Tally{Migrated: tracked}}}
		run.Ledger.Settled, run.Ledger.Entries, run.Ledger.Live = segments, entries, tracked
		require.True(t, run.Ledger.wasteful(), "any other run would compact")
		return run.windowsAreWasteful()
	}
	assert.False(t, wasteful(200, 3*tracked))
	assert.True(t, wasteful(200, 4*tracked))
	assert.True(t, wasteful(1000, tracked))
}

func TestASeriesDropsOnlyTheOldestOfWhatItHasPruned(t *testing.T) {
	r := newRig(t)
	const earlier, tracked, excess = 0, 1, 3
	all := 2 + excess + keptPruned - 1
	run := r.open()
	var items []*tracking.Item
	for n := range all {
		it := numbered(n, 1)
		it.State, it.Records = tracking.Pruned, []*tracking.Record{{Destination: "d", Key: []byte("1"), State: tracking.Removed, Runs: []int{5}}}
		switch n {
		case earlier:
			it.Records[0].Runs = []int{4}
		case tracked:
			it.State, it.Records[0].State = tracking.Migrated, tracking.Written
		}
		if items = append(items, it); len(items) == MaxItems || n == all-1 {
			require.NoError(t, r.Put(r.ctx, run, items))
			items = nil
		}
	}
	window := r.latest()
	window.Series, window.ClaimCounts = 5, &Counts{States: Tally{Migrated: 1}}
	compacted, err := r.compactWindows(r.ctx, window)
	require.NoError(t, err)
	assert.Equal(t, 1+keptPruned, compacted.Ledger.Entries)
	left, err := r.Find(r.ctx, compacted, Position{}, []string{"0", "1", "2", "3", "4", "5"})
	require.NoError(t, err)
	for n := range 2 + excess + 1 {
		assert.Equal(t, n < 2 || n == 2+excess, left[strconv.Itoa(n)] != nil, n)
	}
}
