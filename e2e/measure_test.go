package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// figures collects what each round of a benchmark measured, and reports the medians.
type figures map[string][]float64

func newFigures(b *testing.B) figures {
	// The largest runs take longer than any test may.
	patience = 2 * time.Hour
	f := figures{}
	b.Cleanup(func() {
		b.ReportMetric(0, "ns/op")
		for unit, values := range f {
			slices.Sort(values)
			b.ReportMetric((values[len(values)/2]+values[(len(values)-1)/2])/2, unit)
		}
	})
	return f
}

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

// time measures a baseline.
func (f figures) time(name string, work func()) (seconds float64) {
	start := time.Now()
	work()
	seconds = time.Since(start).Seconds()
	f.add(name+"-s", seconds)
	return seconds
}

// run measures a command from its start to its exit, with its peak memory where Linux tells it.
func (f figures) run(name string, p *project, want counts, args ...string) (seconds float64) {
	var proc *process
	var peakKB float64
	seconds = f.time(name, func() {
		proc = p.start("jetferry", append(args, "--json")...)
		for {
			// The figure that comes with the exit status may be the parent's.
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", proc.cmd.Process.Pid))
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(rest, &peakKB)
			}
			select {
			case <-proc.done:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	if r := proc.wait().exits(0); want != nil {
		r.is(0, want)
	}
	f.add(name+"-MB", peakKB/1000)
	return seconds
}
