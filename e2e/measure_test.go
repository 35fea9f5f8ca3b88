package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var shrink = flag.Int("shrink", 1, "divide the sizes of the benchmarks by this, to try them")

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

// run is runEach for one migration. With no counts, the command only has to succeed.
func (f figures) run(name string, p *project, want counts, args ...string) (seconds float64) {
	if want == nil {
		return f.runEach(name, p, nil, args...)
	}
	return f.runEach(name, p, []counts{want}, args...)
}

// runEach measures a command from its start to its exit, with its processor time, and its peak memory where Linux tells it.
func (f figures) runEach(name string, p *project, want []counts, args ...string) (seconds float64) {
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
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	if r := proc.wait().exits(0); want != nil {
		r.is(0, want...)
	}
	f.add(name+"-cpu-s", (proc.cmd.ProcessState.UserTime() + proc.cmd.ProcessState.SystemTime()).Seconds())
	f.add(name+"-MB", peakKB/1000)
	return seconds
}
