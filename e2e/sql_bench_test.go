package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// stream writes a file that may be too large to build in memory.
func (p *project) stream(name string, write func(*bufio.Writer)) {
	file, err := os.Create(p.path(name))
	require.NoError(p.t, err)
	w := bufio.NewWriterSize(file, 1<<20)
	write(w)
	require.NoError(p.t, w.Flush())
	require.NoError(p.t, file.Close())
}

func personRow(w *bufio.Writer, id int, name string) {
	fmt.Fprintf(w, "%d,%s %[1]d,person%[1]d@example.com,%[3]d.%02d,2024-%02d-%02d,%t,\"Flat %d, Main Street\"\n",
		id, name, id%9973, id%100, 1+id%12, 1+id%28, id%3 > 0, id%500)
}

const personHeader = "id,name,email,balance,joined,active,note\n"

// csvToPostgres is a migration, with default settings, of people.csv into the table ours.
func csvToPostgres(b *testing.B, rows int) (*project, *sqltest.DB) {
	db := sqltest.Postgres(b)
	db.Exec("CREATE TABLE ours (id bigint PRIMARY KEY, name text, email text, balance numeric(12, 2), joined date, active boolean, note text)", "CHECKPOINT")
	p := newProject(b, `
migrations:
	m:
		source: {file: {path: people.csv}}
		identity: .id
		destinations: {db: {sql: {url: "${DB}", table: ours}}}
`, "DB="+db.URL)
	p.stream("people.csv", func(w *bufio.Writer) {
		fmt.Fprint(w, personHeader)
		for id := 1; id <= rows; id++ {
			personRow(w, id, "Person")
		}
	})
	return p, db
}

func (p *project) tool(program string, args ...string) {
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	require.NoError(p.t, err, string(out))
}

func (p *project) stateMB() (mb float64) {
	require.NoError(p.t, filepath.WalkDir(p.path(".jetferry"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				mb += float64(info.Size()) / 1e6
			}
		}
		return err
	}))
	return mb
}

// BenchmarkCSVToPostgreSQL loads one file with jetferry, with psql through a staging table, and with pgloader if it is installed.
func BenchmarkCSVToPostgreSQL(b *testing.B) {
	const rows = 200_000
	f := newFigures(b)
	for b.Loop() {
		p, db := csvToPostgres(b, rows)
		same := func(table string) {
			require.Empty(b, db.Rows(fmt.Sprintf("(TABLE %s EXCEPT TABLE ours) UNION ALL (TABLE ours EXCEPT TABLE %[1]s)", table)))
		}
		db.Exec("CREATE TABLE theirs (LIKE ours INCLUDING ALL)", "CREATE TABLE loaded (LIKE ours INCLUDING ALL)")
		psql := f.time("psql", func() {
			p.tool("psql", "-X", "-v", "ON_ERROR_STOP=1", db.URL, "-c", "CREATE TEMP TABLE staged (LIKE theirs)", "-c", `\copy staged FROM people.csv CSV HEADER`,
				"-c", "INSERT INTO theirs SELECT * FROM staged ON CONFLICT (id) DO UPDATE SET (name, email, balance, joined, active, note) = "+
					"(excluded.name, excluded.email, excluded.balance, excluded.joined, excluded.active, excluded.note)")
		})
		// Each load starts with the server at rest.
		rest := func() { db.Exec("VACUUM ANALYZE", "CHECKPOINT") }
		rest()
		f.add("first-x-psql", f.run("first", p, counts{"created": rows}, "run")/psql)
		f.add("rerun-x-psql", f.run("rerun", p, counts{"unchanged": rows}, "run")/psql)
		same("theirs")
		rest()
		if _, err := exec.LookPath("pgloader"); err == nil {
			f.add("pgloader-x-psql", f.time("pgloader", func() {
				p.tool("pgloader", "-D", p.path("pgloader"), "--type", "csv", "--with", "skip header = 1", "--with", "fields terminated by ','", "people.csv", db.URL+"?tablename=loaded")
			})/psql)
			same("loaded")
			rest()
		}
	}
}

// BenchmarkTwoMillionRows compares a load with one a tenth of its size, and then `status` and
// `items --id`, on a server that is running, with the same for 2,000 items.
func BenchmarkTwoMillionRows(b *testing.B) {
	f := newFigures(b)
	for b.Loop() {
		var load, status, lookup [3]float64
		for i, rows := range []int{2000, 200_000, 2_000_000} {
			p, db := csvToPostgres(b, rows)
			load[i] = f.run(fmt.Sprint(rows), p, counts{"created": rows}, "run")
			require.Equal(b, []string{fmt.Sprint(rows)}, db.Rows("SELECT count(*) FROM ours"))
			f.add(fmt.Sprint(rows, "-disk-MB"), p.stateMB())
			// A rollbacker that gets no command keeps the embedded server up.
			host, each := p.serve("rollbacker"), figures{}
			for range 10 {
				status[i] += each.run("status", p, counts{"migrated": rows}, "status")
				lookup[i] += each.time("items", func() { require.Len(b, p.items("m", "--id", "1000"), 1) })
			}
			host.kill()
		}
		f.add("time-x-200000", load[2]/load[1])
		f.add("status-x-2000", status[2]/status[0])
		f.add("items-x-2000", lookup[2]/lookup[0])
	}
}
