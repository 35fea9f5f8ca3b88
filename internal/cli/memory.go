package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// spareBytes is how far the heap may always grow between collections. Nearly all that is allocated
	// lives for one batch, so a small heap would otherwise be collected very often.
	spareBytes = 160 << 20
	// sparePercent lets a large heap grow by this share of its memory that has pointers, which is what
	// a collection must scan. A share of the whole heap would keep rising, since the NATS server's
	// buffers count as live for several cycles after their use.
	sparePercent = 60
	maxGCPercent = 800
)

// paceCollector sets the garbage collector's target after each cycle, unless GOGC does.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	var pace func(struct{})
	pace = func(struct{}) {
		metrics.Read(heap)
		live, scanned := heap[0].Value.Uint64(), heap[1].Value.Uint64()
		debug.SetGCPercent(int(min(1+max(100*spareBytes, sparePercent*scanned)/max(live, 1), maxGCPercent)))
		// The next collection frees this object, and so calls pace again.
		runtime.AddCleanup(new([32]byte), pace, struct{}{})
	}
	pace(struct{}{})
}
