package connector

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// endsOfTwoBatches starts two batches of 20 requests together, at a concurrency of 2, and returns when each ended.
func endsOfTwoBatches(t *testing.T, latency time.Duration) []time.Duration {
	ended := make([]time.Duration, 2)
	synctest.Test(t, func(t *testing.T) {
		pool, start := NewPool(Standalone(Options{Concurrency: 2})), time.Now()
		var batches sync.WaitGroup
		for i := range ended {
			batches.Go(func() {
				_, err := pool.All(t.Context(), "write", func(context.Context, Request) (Object, error) {
					time.Sleep(latency)
					return nil, nil
				}, make([]Request, 20))
				assert.NoError(t, err)
				ended[i] = time.Since(start)
			})
		}
		batches.Wait()
	})
	slices.Sort(ended)
	return ended
}

func TestBatchesThatStartTogetherEndApart(t *testing.T) {
	assert.Equal(t, []time.Duration{10 * time.Millisecond, 20 * time.Millisecond}, endsOfTwoBatches(t, time.Millisecond))
}

func TestABusyBatchKeepsItsTurn(t *testing.T) {
	assert.Equal(t, []time.Duration{330 * time.Millisecond, 660 * time.Millisecond}, endsOfTwoBatches(t, 33*time.Millisecond))
}

func TestABatchThatLeavesSlotsUnusedLetsTheNextStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(Standalone(Options{Concurrency: 2}))
		var first sync.WaitGroup
		first.Go(func() {
			assert.NoError(t, pool.Times(t.Context(), 100, func(ctx context.Context, i int) error {
				if i == 0 {
					// As in the wait before a retry, this holds no slot.
					time.Sleep(time.Second)
				}
				_, err := pool.One(ctx, "write", func(context.Context, Request) (Object, error) {
					time.Sleep(7 * time.Millisecond)
					return nil, nil
				}, Request{})
				return err
			}))
		})
		synctest.Wait()
		start := time.Now()
		assert.NoError(t, pool.Times(t.Context(), 20, func(context.Context, int) error { return nil }))
		assert.Equal(t, maxTurn, time.Since(start))
		first.Wait()
	})
}

func TestABatchThatWaitsLetsTheNextStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, secondEnded := NewPool(Standalone(Options{Concurrency: 2})), make(chan struct{})
		var first sync.WaitGroup
		first.Go(func() {
			assert.NoError(t, pool.Times(t.Context(), 20, func(context.Context, int) error {
				<-secondEnded
				return nil
			}))
		})
		synctest.Wait()
		start := time.Now()
		assert.NoError(t, pool.Times(t.Context(), 20, func(context.Context, int) error { return nil }))
		assert.Equal(t, maxTurn, time.Since(start))
		close(secondEnded)
		first.Wait()
	})
}
