package httpclient

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// Calls start at random times under two parents, of which one is cancelled. Some end early, and the others wait for their context.
func TestASharedDeadlineActsLikeATimeoutOfItsOwn(t *testing.T) {
	const timeout, cancelledAfter = time.Second, 700 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		random, begin := rand.New(rand.NewPCG(1, 2)), time.Now()
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(cancelledAfter, cancel)
		var shared deadlines
		var calls sync.WaitGroup
		distinct := map[*deadline]bool{}
		for range 1000 {
			time.Sleep(time.Duration(random.IntN(400)) * time.Microsecond)
			parent, start := t.Context(), time.Now()
			if random.IntN(8) == 0 {
				parent = cancelled
			}
			d := shared.join(parent, timeout)
			distinct[d] = true
			takes, answered := time.Duration(random.IntN(2000))*time.Microsecond, random.IntN(3) > 0
			calls.Go(func() {
				defer shared.leave(d)
				if answered {
					time.Sleep(takes)
					assert.NoError(t, d.ctx.Err())
					return
				}
				<-d.ctx.Done()
				assert.Equal(t, parent != cancelled, TimedOut(d.ctx))
				if parent == cancelled {
					assert.Equal(t, cancelledAfter, time.Since(begin))
					return
				}
				assert.LessOrEqual(t, time.Since(start), timeout)
				assert.GreaterOrEqual(t, time.Since(start), timeout-timeout/timeoutParts)
			})
		}
		calls.Wait()
		assert.Less(t, len(distinct), 500)
		for d := range distinct {
			assert.Error(t, d.ctx.Err(), "a deadline ends with its last call")
		}
	})
}
