package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Nearly all that is allocated lives for one batch, so a small heap is collected seldom.
	spareBytes = 160 << 20
	// A collection costs only what has pointers, so the heap may grow by a share of that. A share of
	// all would feed on itself, since the server's buffers count as live for cycles after their use.
	sparePercent = 60
	mostPercent  = 800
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
		debug.SetGCPercent(int(min(1+max(100*spareBytes, sparePercent*scanned)/max(live, 1), mostPercent)))
		runtime.AddCleanup(new([32]byte), pace, struct{}{})
	}
	pace(struct{}{})
}
