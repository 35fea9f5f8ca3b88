package kv

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/tracking"
)

func TestGroupedCommitsKeepTheirOwnOutcomes(t *testing.T) {
	const batches, size = 24, 300
	ctx, conn := t.Context(), connect(t, t.TempDir())
	large, err := conn.Large(ctx, "m")
	require.NoError(t, err)
	b, err := Open(ctx, conn, large, "m")
	require.NoError(t, err)
	stale, run := openRun(t, b, "a"), openRun(t, b, "b")

	want := map[string]int{}
	var group sync.WaitGroup
	for batch := 1; batch <= batches; batch++ {
		fenced := batch%6 == 0
		var items []*tracking.Item
		for i := range size {
			items = append(items, &tracking.Item{Identity: item.Identity(fmt.Sprintf(`"%d-%d"`, batch, i)), State: tracking.Migrated})
			if !fenced {
				want[items[i].Token()] = 1
			}
		}
		group.Go(func() {
			claim := &Claim{Run: run.Number, Batch: batch, Holder: &lease.Holder{ID: "x"}}
			if fenced {
				assert.ErrorIs(t, b.Intend(ctx, stale, claim, items), ErrConflict)
				return
			}
			assert.NoError(t, b.Intend(ctx, run, claim, items))
			intent, err := b.Intent(ctx, claim)
			assert.NoError(t, err)
			assert.Len(t, intent, size)
			assert.NoError(t, b.Settle(ctx, run, claim, items))
		})
	}
	group.Wait()

	// That is enough for the scan to use a consumer.
	got := map[string]int{}
	require.NoError(t, b.Skim(ctx, Revision{}, func(change Change) error {
		got[change.Token]++
		return nil
	}))
	assert.Equal(t, want, got)
}
