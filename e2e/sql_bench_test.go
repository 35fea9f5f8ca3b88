package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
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

const personColumns = "name text, email text, balance numeric(12, 2), joined date, active boolean, note text"

func (p *project) peopleCSV(rows int, name string) {
	p.stream("people.csv", func(w *bufio.Writer) {
		fmt.Fprint(w, personHeader)
		for id := 1; id <= rows; id++ {
			personRow(w, id, name)
		}
	})
}

// rest lets a timed command start with no work left over in PostgreSQL.
func rest(db *sqltest.DB) { db.Exec("VACUUM ANALYZE", "CHECKPOINT") }

func requireSameRows(b *testing.B, db *sqltest.DB, one, other string) {
	require.Empty(b, db.Rows(fmt.Sprintf("(TABLE %s EXCEPT TABLE %s) UNION ALL (TABLE %[2]s EXCEPT TABLE %[1]s) LIMIT 3", one, other)))
}

// csvToPostgres is a migration, with default settings, of people.csv into the table ours.
func csvToPostgres(b *testing.B, rows int) (*project, *sqltest.DB) {
	db := sqltest.Postgres(b)
	db.Exec("CREATE TABLE ours (id bigint PRIMARY KEY, "+personColumns+")", "CHECKPOINT")
	p := newProject(b, `
migrations:
	m:
		source: {file: {path: people.csv}}
		identity: .id
		destinations: {db: {sql: {url: "${DB}", table: ours}}}
`, "DB="+db.URL)
	p.peopleCSV(rows, "Person")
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
	f, rows := newFigures(b), 200_000 / *shrink
	for b.Loop() {
		p, db := csvToPostgres(b, rows)
		db.Exec("CREATE TABLE theirs (LIKE ours INCLUDING ALL)", "CREATE TABLE loaded (LIKE ours INCLUDING ALL)")
		psql := f.time("psql", func() {
			p.tool("psql", "-X", "-v", "ON_ERROR_STOP=1", db.URL, "-c", "CREATE TEMP TABLE staged (LIKE theirs)", "-c", `\copy staged FROM people.csv CSV HEADER`,
				"-c", "INSERT INTO theirs SELECT * FROM staged ON CONFLICT (id) DO UPDATE SET (name, email, balance, joined, active, note) = "+
					"(excluded.name, excluded.email, excluded.balance, excluded.joined, excluded.active, excluded.note)")
		})
		rest(db)
		f.add("first-x-psql", f.run("first", p, counts{"created": rows}, "run")/psql)
		f.add("rerun-x-psql", f.run("rerun", p, counts{"unchanged": rows}, "run")/psql)
		requireSameRows(b, db, "ours", "theirs")
		rest(db)
		if _, err := exec.LookPath("pgloader"); err == nil {
			f.add("pgloader-x-psql", f.time("pgloader", func() {
				p.tool("pgloader", "-D", p.path("pgloader"), "--type", "csv", "--with", "skip header = 1", "--with", "fields terminated by ','", "people.csv", db.URL+"?tablename=loaded")
			})/psql)
			requireSameRows(b, db, "ours", "loaded")
			rest(db)
		}
		f.add("rollback-x-psql", f.run("rollback", p, counts{"deleted": rows}, "rollback", "m")/psql)
		require.Empty(b, db.Rows("TABLE ours LIMIT 1"))
	}
}

func mariaDBOrders(b *testing.B, rows int) *sqltest.DB {
	from := sqltest.MariaDB(b)
	from.Exec(`CREATE TABLE orders (code varchar(32) PRIMARY KEY, customer bigint, quantity int, total decimal(12, 2), weight double,
		paid boolean, placed datetime(6), due date, status varchar(20), note text)`,
		fmt.Sprintf(`INSERT INTO orders SELECT md5(seq), seq * 7919, seq %% 50, seq %% 99991 / 100, seq / 8, seq %% 3 > 0,
		'2020-01-01' + INTERVAL seq * 1000003 MICROSECOND, '2024-01-01' + INTERVAL seq %% 900 DAY, elt(1 + seq %% 3, 'new', 'paid', 'sent'),
		if(seq %% 5 = 0, NULL, concat('Leave it with Zoë at number ', seq)) FROM seq_1_to_%d ORDER BY 1`, rows))
	return from
}

// ordersToPostgres is a migration of mariaDBOrders into the new table ours.
func ordersToPostgres(b *testing.B, from, db *sqltest.DB) *project {
	db.Exec(`CREATE TABLE ours (code text PRIMARY KEY, customer bigint, quantity int, total numeric(12, 2), weight float8,
		paid boolean, placed timestamp, due date, status text, note text)`)
	return newProject(b, `
migrations:
	m:
		source: {sql: {url: "${FROM}", table: orders}}
		identity: .code
		destinations: {db: {key: [code], sql: {url: "${DB}", table: ours}}}
`, "FROM="+from.URL, "DB="+db.URL)
}

// BenchmarkMariaDBToPostgreSQL copies a table of mixed types with a text key, with jetferry and with pgloader.
// The rows are read in the order of their keys, which are hashes.
func BenchmarkMariaDBToPostgreSQL(b *testing.B) {
	if _, err := exec.LookPath("pgloader"); err != nil {
		b.Skip("pgloader is not installed")
	}
	f, rows := newFigures(b), 500_000 / *shrink
	from := mariaDBOrders(b, rows)
	for b.Loop() {
		db := sqltest.Postgres(b)
		// pgloader writes to the schema that has the name of the source's database.
		schema := path.Base(from.URL)
		p := ordersToPostgres(b, from, db)
		db.Exec("CREATE SCHEMA "+schema, "CREATE TABLE "+schema+".orders (LIKE ours INCLUDING ALL)")
		rest(db)
		pgloader := f.time("pgloader", func() { p.tool("pgloader", "-D", p.path("pgloader"), "--with", "data only", from.URL, db.URL) })
		rest(db)
		f.add("first-x-pgloader", f.run("first", p, counts{"created": rows}, "run")/pgloader)
		f.run("rerun", p, counts{"unchanged": rows}, "run")
		requireSameRows(b, db, "ours", schema+".orders")
	}
}

// BenchmarkTenChanges compares an incremental run of five updates and five new rows among many items with the same among few.
func BenchmarkTenChanges(b *testing.B) {
	f := newFigures(b)
	few, many := tenChanges(b, f, "few", 10_000), tenChanges(b, f, "many", 1_000_000 / *shrink)
	for b.Loop() {
		f.add("many-x-few", many()/few())
	}
}

// tenChanges migrates a table. The function that it returns changes ten rows, and times the run that follows.
func tenChanges(b *testing.B, f figures, name string, rows int) (round func() (seconds float64)) {
	db := sqltest.Postgres(b)
	// The rows are an hour apart, so that the overlap covers only those of the latest hour.
	const stamp = "timestamptz '1900-01-01 00:00Z' + interval '1 hour' * "
	insert := func(first, last int, hour string) {
		db.Exec(fmt.Sprintf("INSERT INTO theirs SELECT n, 'Person ' || n, %s%s FROM generate_series(%d, %d) n", stamp, hour, first, last))
	}
	db.Exec("CREATE TABLE theirs (id bigint PRIMARY KEY, name text, changed timestamptz)", "CREATE TABLE ours (LIKE theirs INCLUDING ALL)", "CREATE INDEX ON theirs (changed)")
	insert(1, rows, "n")
	p := newProject(b, `
migrations:
	m:
		source: {sql: {url: "${DB}", query: "SELECT * FROM theirs WHERE changed >= {since}"}}
		incremental: {by: .changed, start: "1900-01-01"}
		identity: .id
		destinations: {db: {sql: {url: "${DB}", table: ours}}}
`, "DB="+db.URL)
	p.jetferry("run").is(0, counts{"created": rows})
	rest(db)
	last := rows
	return func() float64 {
		// Five rows that are spread over the table, and that no earlier round has changed.
		db.Exec(fmt.Sprintf("UPDATE theirs SET name = 'Changed', changed = %s%d WHERE id IN (SELECT generate_series(%d, %d, %d))", stamp, last+1, last-rows+1, rows, rows/5))
		insert(last+1, last+5, "n")
		last += 5
		seconds := f.run(name, p, counts{"created": 5, "updated": 5, "unchanged": 1}, "run")
		requireSameRows(b, db, "ours", "theirs")
		return seconds
	}
}

// BenchmarkTwoMillionRows compares a load with one a tenth of its size, and then `status` and
// `items --id`, on a server that is running, with the same for 2,000 items.
func BenchmarkTwoMillionRows(b *testing.B) {
	f := newFigures(b)
	for b.Loop() {
		var load, status, lookup [3]float64
		for i, rows := range []int{2000, 200_000 / *shrink, 2_000_000 / *shrink} {
			p, db := csvToPostgres(b, rows)
			load[i] = f.run(fmt.Sprint(rows), p, counts{"created": rows}, "run")
			require.Equal(b, []string{fmt.Sprint(rows)}, db.Rows("SELECT count(*) FROM ours"))
			f.add(fmt.Sprint(rows, "-disk-MB"), p.stateMB())
			// A rollbacker that gets no command keeps the embedded server up.
			host, each := p.serve("rollbacker"), figures{}
			lookUp := func() { require.Len(b, p.items("m", "--id", "1000"), 1) }
			// The first lookup builds the index.
			f.time(fmt.Sprint(rows, "-first-items"), lookUp)
			for range 10 {
				status[i] += each.run("status", p, counts{"migrated": rows}, "status")
				lookup[i] += each.time("items", lookUp)
			}
			host.kill()
		}
		f.add("time-x-200000", load[2]/load[1])
		f.add("status-x-2000", status[2]/status[0])
		f.add("items-x-2000", lookup[2]/lookup[0])
	}
}
