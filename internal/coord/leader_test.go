package coord

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/tracking"
)

// killedRun gives a migration whose run has stored one item twice, and whose owner is gone.
func killedRun(t *testing.T) (*Migration, *kv.Run) {
	ctx := t.Context()
	node, err := Join(ctx, broker.Options{StateDir: t.TempDir(), Scratch: true, Namespace: "test"}, "v", time.Second)
	require.NoError(t, err)
	t.Cleanup(node.Close)
	m, err := node.Open(ctx, &definition.Migration{Name: "m", File: &definition.File{}})
	require.NoError(t, err)
	run := &kv.Run{Number: 1, ID: "1", Kind: kv.Migrate, Phase: kv.Discovering, Owner: lease.Holder{ID: "gone"}}
	require.NoError(t, m.Store.Open(ctx, &kv.Run{}, run))
	for _, stored := range []bool{false, true} {
		require.NoError(t, m.Store.Put(ctx, run, []*tracking.Item{{Identity: `"a"`, State: tracking.Migrated, Stored: stored}}))
	}
	run, err = m.Store.Run(ctx)
	require.NoError(t, err)
	return m, run
}

func discarding(work func(context.Context, *Leader) error) Plan {
	return Plan{Run: kv.Run{Kind: kv.Forget}, Discards: true, Tracked: func(kv.Change) error { return nil }, Work: work}
}

func doNothing(context.Context, *Leader) error { return nil }

func TestARunThatDiscardsTrackingIsNotFailedByItsCompaction(t *testing.T) {
	m, _ := killedRun(t)
	values := kv.Values(m.Store)
	require.NoError(t, values.Purge(t.Context(), values.Subject("seg.0.1"), math.MaxInt32))
	_, err := m.Lead(t.Context(), discarding(doNothing))
	assert.NoError(t, err)
}

func TestAReservedSlotThatHoldsNoSegmentCanBeDiscarded(t *testing.T) {
	for _, phase := range []kv.Phase{kv.Sealed, kv.Stopped} {
		ctx := t.Context()
		m, run := killedRun(t)
		require.NoError(t, m.Store.Reserve(ctx, run, 1))
		_, err := m.Store.Update(ctx, run.ID, func(run *kv.Run) { run.Phase, run.Batches = phase, 1 })
		require.NoError(t, err)
		values := kv.Values(m.Store)
		_, err = values.Commit(ctx, values.DeleteMsg("seg.0.3"))
		require.NoError(t, err)

		supervised := make(chan struct{}, 1)
		plan := discarding(func(ctx context.Context, l *Leader) error {
			select {
			case <-supervised:
			case <-ctx.Done():
			}
			return l.ReplaceTracking(ctx, func(func(tracking.Entry) error) error { return nil })
		})
		plan.Progress = func(Report) {
			select {
			case supervised <- struct{}{}:
			default:
			}
		}
		_, err = m.Lead(ctx, plan)
		require.NoError(t, err, phase)
		assert.NoError(t, m.Store.Scan(ctx, func(kv.Change) error { return assert.AnError }), phase)
	}
}

// falselyEnded answers one Update as if the run had ended.
type falselyEnded struct {
	kv.Store
	answered atomic.Bool
}

func (s *falselyEnded) Update(ctx context.Context, id string, change func(*kv.Run)) (*kv.Run, error) {
	if !s.answered.Swap(true) {
		return nil, kv.ErrEnded
	}
	return s.Store.Update(ctx, id, change)
}

func TestALeaderThatTakesItsRunForEndedStopsIt(t *testing.T) {
	m, _ := killedRun(t)
	m.Store = &falselyEnded{Store: m.Store}
	_, err := m.Lead(t.Context(), discarding(doNothing))
	assert.ErrorContains(t, err, "the run was stopped")
}
