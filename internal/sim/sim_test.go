package sim

import (
	"cmp"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Int("seed", 1, "the seed of the first random schedule")
	schedules = flag.Int("schedules", 0, "the number of random schedules of each kind (default 150 plain and 60 with features, or fewer with -short)")
	shrinks   = flag.Int("shrink", 3, "how many failures to shrink and print in full")
	script    = flag.String("schedule", "", "play only the schedule in this file, and print its transcript")
)

func TestMain(m *testing.M) {
	// With one thread, goroutines run in nearly the same order each time.
	runtime.GOMAXPROCS(1)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func play(t *testing.T, dir string, schedule Schedule) (result Result) {
	var err error
	synctest.Test(t, func(*testing.T) { result, err = Play(schedule, dir) })
	// The NATS client pools timers, which belong to their bubble. Two collections empty a pool.
	runtime.GC()
	runtime.GC()
	require.NoError(t, err, "%s", result.Transcript)
	return result
}

func TestRandomSchedules(t *testing.T) {
	t.Run("plain", func(t *testing.T) { playRandom(t, false, map[bool]int{false: 150, true: 60}[testing.Short()]) })
	t.Run("features", func(t *testing.T) { playRandom(t, true, map[bool]int{false: 60, true: 20}[testing.Short()]) })
}

func playRandom(t *testing.T, features bool, byDefault int) {
	count := cmp.Or(*schedules, byDefault)
	dir, failures, exceptions := t.TempDir(), 0, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		schedule := Generate(seed, features)
		result := play(t, dir, schedule)
		if result.Exception != "" {
			exceptions[result.Exception]++
		}
		if result.Violation == nil {
			continue
		}
		failures++
		if failures > *shrinks {
			t.Errorf("seed %d (%s): %v", seed, schedule[0], result.Violation)
			continue
		}
		schedule = Shrink(schedule, func(candidate Schedule) bool {
			again := play(t, dir, candidate)
			fails := again.Violation != nil && again.Violation.Kind == result.Violation.Kind
			if fails {
				result = again
			}
			return fails
		})
		t.Errorf("seed %d: %v\nreplay: go test ./internal/sim -run %s -schedules 1 -seed %[1]d\n\n%[4]s\n%s", seed, result.Violation, t.Name(), schedule, result.Transcript)
	}
	t.Logf("%d schedules from seed %d; ended early by an exception: %v", count, *firstSeed, exceptions)
}

func TestNamedSchedules(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	if *script != "" {
		paths = []string{*script}
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			schedule, err := Parse(string(text))
			require.NoError(t, err)
			result := play(t, t.TempDir(), schedule)
			if result.Violation != nil || result.Exception != "" {
				t.Errorf("%v %s\n%s", result.Violation, result.Exception, result.Transcript)
			} else if *script != "" {
				fmt.Print(result.Transcript)
			}
		})
	}
}
