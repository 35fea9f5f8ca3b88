package mapping

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// heapInterval is the time between checks of the heap. Ordinary evaluations end before the first.
	heapInterval = time.Millisecond
	// suspectGrowth is how far the heap may grow before garbage is collected, to measure what is live.
	suspectGrowth = 64 << 20
)

// soloLock is held by a long evaluation during which the heap grows, and pauses the other long ones.
// The heap is shared, so only then can its growth be attributed to one evaluation.
var soloLock sync.RWMutex

// A heapWatch catches an evaluation whose memory grows in small steps, in its values or in the stacks of gojq.
type heapWatch struct {
	lastCheck time.Duration
	// baseline is the smallest heap seen, or 0 before the first check. At collectAt bytes, garbage is collected.
	baseline, collectAt int
	// solo says that this evaluation holds soloLock.
	solo bool
}

func heapBytes() int {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// check reports whether allows accepts what the evaluation has added to the heap.
func (w *heapWatch) check(allows func(bytes int) bool) bool {
	if !w.solo {
		soloLock.RLock()
		soloLock.RUnlock() //nolint:staticcheck // It only waits for the holder.
	}
	heap := heapBytes()
	if w.baseline == 0 || heap < w.baseline {
		w.baseline, w.collectAt = heap, heap+suspectGrowth
	}
	if heap < w.collectAt || (w.solo && allows(heap-w.baseline)) {
		return true
	}
	if !w.solo {
		soloLock.Lock()
	}
	runtime.GC()
	live := heapBytes()
	w.collectAt = live + suspectGrowth
	switch {
	case w.solo:
		w.collectAt = live + suspectGrowth/4
		return allows(live - w.baseline)
	case live-w.baseline > suspectGrowth/2:
		w.solo, w.baseline = true, live
	default:
		soloLock.Unlock()
	}
	return true
}

// end releases soloLock. It first collects what a failed evaluation held, so that the others are not blamed for it.
func (w *heapWatch) end(failed bool) {
	if !w.solo {
		return
	}
	if failed {
		runtime.GC()
	}
	soloLock.Unlock()
}
