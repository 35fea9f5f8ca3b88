package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

var (
	seed        = flag.Uint64("seed", 1, "seed of the crash and fault tests")
	crashRounds = flag.Int("crash-rounds", 0, "rounds of each crash test, in place of its own number")
)

// A crashTarget is a destination under the crash test.
type crashTarget struct {
	// project has one migration, named m. Its source is the file source.jsonl, whose items are
	// {"id": 1 to items, "name": text}. The destination already holds records, some with those ids.
	*project
	items, rounds int
	// names reads the destination: the name in each record that has an id from 1 to items.
	// It fails the test if an id is there twice.
	names func() map[int]string
	// snapshot gives all that the destination holds, exactly.
	snapshot func() string
	// prepare, if set, is told the names that the source is about to have.
	prepare func(names map[int]string)
	// arm, if set, may choose the moment at which to call kill. Otherwise the clock does.
	arm func(random *rand.Rand, kill func()) (armed bool)
}

// crashTest kills runs, updates and rollbacks at seeded moments. After each, a run must make
// the destination equal the source, and a rollback must make it what it was.
func crashTest(t *testing.T, target crashTarget) {
	// The name gives each subtest other moments.
	random := rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
	original, want := target.snapshot(), map[int]string{}
	// Few names, so that items often go from A to B and back.
	change := func() {
		var lines strings.Builder
		for id := 1; id <= target.items; id++ {
			if want[id] == "" || random.IntN(3) > 0 {
				want[id] = fmt.Sprintf("%c%d", 'A'+random.IntN(3), id)
			}
			fmt.Fprintf(&lines, "{\"id\":%d,\"name\":%q}\n", id, want[id])
		}
		target.write("source.jsonl", lines.String())
		if target.prepare != nil {
			target.prepare(want)
		}
	}
	finish := map[string]func(){
		"run": func() {
			c := target.jetferry("run").exits(0).summary()[0]
			require.Equal(t, target.items, c["created"]+c["updated"]+c["unchanged"])
			require.Equal(t, want, target.names())
		},
		"rollback": func() {
			target.jetferry("rollback", "m").exits(0)
			require.Equal(t, original, target.snapshot())
			target.jetferry("status").is(0, counts{})
		},
	}
	// An undisturbed pass shows how long there is to aim at.
	change()
	start := time.Now()
	finish["run"]()
	span := time.Since(start)
	finish["rollback"]()

	kills := 0
	crash := func(args ...string) {
		proc := target.start("jetferry", args...)
		kill := func() { proc.signal(syscall.SIGKILL) }
		if delay := time.Duration(random.Float64() * float64(span)); target.arm == nil || !target.arm(random, kill) {
			defer time.AfterFunc(delay, kill).Stop()
		}
		if r := proc.wait(); r.code == -1 {
			kills++
		} else {
			r.exits(0)
			// It ended first, so aim earlier.
			span = span * 3 / 4
		}
	}
	if *crashRounds > 0 {
		target.rounds = *crashRounds
	}
	for round := range target.rounds {
		for range 1 + random.IntN(3) {
			if random.IntN(3) == 0 {
				crash("rollback", "m")
			} else {
				change()
				crash("run")
			}
		}
		finish[[]string{"run", "run", "rollback"}[(round+random.IntN(2))%3]]()
	}
	finish["rollback"]()
	t.Logf("seed %d: %d kills in %d rounds", *seed, kills, target.rounds)
}

func TestCrashOverHTTP(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		const items = 150
		r := newRig(t, "", "source: {file: {path: source.jsonl}}", "to concurrency: 4", "to retries: 20")
		for id := 3; id <= items+20; id += 3 {
			r.api.set(strconv.Itoa(id), fmt.Sprintf(`{"id":%d,"name":"theirs","price":1.50}`, id))
		}
		crashTest(t, crashTarget{
			project: r.with("TIMEOUT=1s"), items: items, rounds: 3,
			snapshot: func() string { return fmt.Sprint(r.api.all()) },
			names: func() map[int]string {
				names := map[int]string{}
				for _, text := range r.api.all() {
					var record struct {
						ID   int
						Name string
					}
					require.NoError(t, json.Unmarshal([]byte(text), &record))
					if record.ID <= items {
						names[record.ID] = record.Name
					}
				}
				return names
			},
			// Two kills in three come at a write: before it is applied, or before it is answered.
			arm: func(random *rand.Rand, kill func()) bool {
				r.api.on(nil)
				if random.IntN(3) == 0 {
					return false
				}
				var writes atomic.Int32
				fatal, applied := random.Int32N(items*2/3)+1, random.IntN(2) == 0
				r.api.on(func(c *call) {
					if c.Method != http.MethodGet && writes.Add(1) == fatal {
						kill()
						if !applied {
							c.refuse(http.StatusServiceUnavailable, "")
							return
						}
					}
					c.apply()
				})
				return true
			},
		})
	})
}
