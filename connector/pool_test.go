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

func TestBatchesThatStartTogetherEndApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, start := NewPool(Standalone(Options{Concurrency: 2})), time.Now()
		ended := make([]time.Duration, 2)
		var batches sync.WaitGroup
		for i := range ended {
			batches.Go(func() {
				_, err := pool.All(t.Context(), "write", func(context.Context, Request) (Object, error) {
					time.Sleep(time.Millisecond)
					return nil, nil
				}, make([]Request, 20))
				assert.NoError(t, err)
				ended[i] = time.Since(start)
			})
		}
		batches.Wait()
		slices.Sort(ended)
		assert.Equal(t, []time.Duration{10 * time.Millisecond, 20 * time.Millisecond}, ended)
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
