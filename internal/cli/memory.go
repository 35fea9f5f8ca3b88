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
	// What makes a heap large is an index without pointers, which is cheap to collect around.
	leastPercent = 35
	mostPercent  = 800
)

// paceCollector sets the garbage collector's target after each cycle, unless GOGC does.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var pace func(struct{})
	pace = func(struct{}) {
		metrics.Read(live)
		debug.SetGCPercent(int(min(max(100*spareBytes/max(live[0].Value.Uint64(), 1), leastPercent), mostPercent)))
		runtime.AddCleanup(new([32]byte), pace, struct{}{})
	}
	pace(struct{}{})
}
