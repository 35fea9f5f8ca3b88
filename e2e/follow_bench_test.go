package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

var followFor = flag.Duration("follow-for", time.Minute, "how long BenchmarkFollow keeps up each rate")

const (
	// beatEvery is the time between two transactions of the application.
	beatEvery = 10 * time.Millisecond
	idleFor   = 20 * time.Second
)

// A busyTable gets updates, inserts and deletes in the shares 8, 1 and 1. Row 0 has the time of the latest transaction.
type busyTable struct {
	db          *sqltest.DB
	random      *rand.Rand
	first, last int
}

func (t *busyTable) transact(changes int) time.Time {
	var updated, inserted []string
	for range changes * 8 / 10 {
		updated = append(updated, strconv.Itoa(t.first+t.random.IntN(t.last-t.first)))
	}
	for range changes / 10 {
		t.first, t.last = t.first+1, t.last+1
		inserted = append(inserted, fmt.Sprintf("(%d, 'person%[1]d@example.com', 'Zoë', 0)", t.last))
	}
	now := time.Now()
	t.db.Exec("BEGIN", "UPDATE people SET visits = visits + 1 WHERE id IN ("+strings.Join(updated, ", ")+")",
		"INSERT INTO people VALUES "+strings.Join(inserted, ", "), fmt.Sprintf("DELETE FROM people WHERE id BETWEEN %d AND %d", t.first-len(inserted), t.first-1),
		fmt.Sprintf("UPDATE people SET visits = %d WHERE id = 0", now.UnixMicro()), "COMMIT")
	return now
}

// keepBusy gives the lag of each transaction in seconds, sorted, and the changes a second that it reached.
// A transaction has arrived once the destination has its row 0 and lacks the rows that it deleted, which go last.
func (t *busyTable) keepBusy(to *sqltest.DB, rate int) (lags []float64, reached float64) {
	type sent struct {
		at    time.Time
		first int
	}
	var waiting []sent
	changes, began := rate*int(beatEvery)/int(time.Second), time.Now()
	for n := 0; time.Since(began) < *followFor || len(waiting) > 0; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n) * beatEvery)))
		if time.Since(began) < *followFor {
			waiting = append(waiting, sent{t.transact(changes), t.first})
			reached += float64(changes) / followFor.Seconds()
		}
		if n%2 > 0 {
			continue
		}
		var stamp int64
		var first int
		row := to.Rows(fmt.Sprintf("SELECT visits, (SELECT min(id) FROM people WHERE id > %d) FROM people WHERE id = 0", max(waiting[0].first-changes, 0)))
		_, _ = fmt.Sscanf(row[0], "%d|%d", &stamp, &first)
		for len(waiting) > 0 && waiting[0].at.UnixMicro() <= stamp && waiting[0].first <= first {
			lags, waiting = append(lags, time.Since(waiting[0].at).Seconds()), waiting[1:]
		}
	}
	slices.Sort(lags)
	return lags, reached
}

// usage gives a process's processor time in seconds, and its resident memory in MB, as Linux tells them.
func (p *process) usage() (seconds, megabytes float64) {
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid)))))
	number := func(i int) float64 { return must(strconv.ParseFloat(fields[i], 64)) }
	return (number(13) + number(14)) / 100, number(23) * float64(os.Getpagesize()) / 1e6
}

func megabytesIn(folder string) (sum float64) {
	_ = filepath.Walk(folder, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			sum += float64(info.Size()) / 1e6
		}
		return nil
	})
	return sum
}

// BenchmarkFollow follows a table of 1,000,000 rows into PostgreSQL, at two rates and at rest.
func BenchmarkFollow(b *testing.B) {
	for name, open := range map[string]func(testing.TB) *sqltest.DB{"PostgreSQL": sqltest.LogicalPostgres, "MariaDB": sqltest.LoggedMariaDB} {
		b.Run(name, func(b *testing.B) {
			f, rows := newFigures(b), 1_000_000 / *shrink
			for b.Loop() {
				from, to := open(b), sqltest.Postgres(b)
				from.Exec("CREATE TABLE people (id int PRIMARY KEY, email varchar(60) NOT NULL UNIQUE, name varchar(60), visits bigint NOT NULL)",
					fmt.Sprintf("INSERT INTO people SELECT seq, concat('person', seq, '@example.com'), md5(concat(seq)), 0 FROM "+from.Pick("generate_series(0, %d) seq", "seq_0_to_%d", ""), rows),
					from.Pick("VACUUM ANALYZE", "ANALYZE TABLE people", ""))
				p := copyOf(b, from, to)
				follower := p.follow("--prune")
				rest(to)
				table := &busyTable{db: from, random: rand.New(rand.NewPCG(1, 0)), first: 1, last: rows}
				for _, rate := range []int{2000, 10_000} {
					name := strconv.Itoa(rate)
					before, _ := follower.usage()
					lags, reached := table.keepBusy(to, rate)
					after, megabytes := follower.usage()
					f.add(name+"-reached/s", reached)
					f.add(name+"-p50-s", lags[len(lags)/2])
					f.add(name+"-p99-s", lags[len(lags)*99/100])
					f.add(name+"-max-s", lags[len(lags)-1])
					f.add(name+"-cores", (after-before)/followFor.Seconds())
					f.add(name+"-MB", megabytes)
					f.add(name+"-disk-MB", megabytesIn(p.path(".jetferry")))
				}
				f.run("wait", p, nil, "wait")
				f.run("compare", p, nil, "compare")
				// The index is still being compacted at first.
				time.Sleep(idleFor)
				before, _ := follower.usage()
				time.Sleep(idleFor)
				after, _ := follower.usage()
				f.add("idle-cores", (after-before)/idleFor.Seconds())
				require.Equal(b, from.Rows("SELECT count(*), sum(visits) FROM people"), to.Rows("SELECT count(*), sum(visits) FROM people"))
				p.jetferry("stop", "--release").exits(0)
				follower.wait().exits(0)
			}
		})
	}
}
