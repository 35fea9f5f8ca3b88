package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// BenchmarkCSVToPostgreSQL loads one file with jetferry, and with psql through a staging table.
func BenchmarkCSVToPostgreSQL(b *testing.B) {
	const rows = 200_000
	var csv strings.Builder
	csv.WriteString("id,name,email,balance,joined,active,note\n")
	for id := 1; id <= rows; id++ {
		fmt.Fprintf(&csv, "%d,Person %[1]d,person%[1]d@example.com,%d.%02d,2024-%02d-%02d,%t,\"Flat %d, Main Street\"\n",
			id, id%9973, id%100, 1+id%12, 1+id%28, id%3 > 0, id%500)
	}
	var psql, first, again time.Duration
	clock := func(total *time.Duration, work func()) {
		start := time.Now()
		work()
		*total += time.Since(start)
	}
	for b.Loop() {
		db := sqltest.Postgres(b)
		db.Exec("CREATE TABLE ours (id bigint PRIMARY KEY, name text, email text, balance numeric(12, 2), joined date, active boolean, note text)",
			"CREATE TABLE theirs (LIKE ours INCLUDING ALL)")
		p := newProject(b, `
migrations:
	m:
		source: {file: {path: people.csv}}
		identity: .id
		destinations: {db: {sql: {url: "${DB}", table: ours}}}
`, "DB="+db.URL)
		p.write("people.csv", csv.String())
		clock(&psql, func() {
			cmd := exec.Command("psql", "-X", "-v", "ON_ERROR_STOP=1", db.URL, "-c", "CREATE TEMP TABLE staged (LIKE theirs)", "-c", `\copy staged FROM people.csv CSV HEADER`,
				"-c", "INSERT INTO theirs SELECT * FROM staged ON CONFLICT (id) DO UPDATE SET (name, email, balance, joined, active, note) = "+
					"(excluded.name, excluded.email, excluded.balance, excluded.joined, excluded.active, excluded.note)")
			cmd.Dir = p.dir
			out, err := cmd.CombinedOutput()
			require.NoError(b, err, string(out))
		})
		clock(&first, func() { p.jetferry("run").is(0, counts{"created": rows}) })
		clock(&again, func() { p.jetferry("run").is(0, counts{"unchanged": rows}) })
		require.Empty(b, db.Rows("TABLE theirs EXCEPT TABLE ours"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(psql.Seconds()/float64(b.N), "psql-s")
	b.ReportMetric(first.Seconds()/float64(b.N), "jetferry-s")
	b.ReportMetric(again.Seconds()/float64(b.N), "unchanged-s")
	b.ReportMetric(first.Seconds()/psql.Seconds(), "x-psql")
}
