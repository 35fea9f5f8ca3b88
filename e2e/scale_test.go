package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

var scale = flag.Int("scale", 0, "items of the scale benchmarks, which run only with this flag")

func scaleFigures(b *testing.B) figures {
	if *scale == 0 {
		b.Skip("add -scale 10000000")
	}
	return newFigures(b)
}

// BenchmarkScaleLifeCycle takes one table through a first run, a rerun, an update, a killed update and a rollback.
func BenchmarkScaleLifeCycle(b *testing.B) {
	f, rows := scaleFigures(b), *scale
	for b.Loop() {
		p, db := csvToPostgres(b, rows)
		count := func(where string) string { return db.Rows("SELECT count(*) FROM ours WHERE " + where)[0] }
		f.run("first", p, counts{"created": rows}, "run")
		f.add("disk-MB", p.stateMB())
		f.run("rerun", p, counts{"unchanged": rows}, "run")

		change := func(name string) {
			p.stream("people.csv", func(w *bufio.Writer) {
				fmt.Fprint(w, personHeader)
				for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(rows) {
					personRow(w, i+1, map[bool]string{true: name, false: "Person"}[(i+1)%100 == 0])
				}
			})
		}
		change("Changed")
		f.run("changed", p, counts{"updated": rows / 100, "unchanged": rows - rows/100}, "run")
		require.Equal(b, fmt.Sprint(rows/100), count("name LIKE 'Changed%'"))

		change("Again")
		killed := p.start("jetferry", "run")
		for count("id <= 100000 AND name LIKE 'Again%'") == "0" && !killed.exited() {
			time.Sleep(200 * time.Millisecond)
		}
		killed.kill()
		require.Equal(b, -1, killed.wait().code)
		f.run("restart", p, nil, "run")
		require.Equal(b, fmt.Sprint(rows/100), count("name LIKE 'Again%'"))
		require.Equal(b, fmt.Sprint(rows), count("true"))

		f.run("rollback", p, counts{"deleted": rows}, "rollback", "m")
		require.Equal(b, "0", count("true"))
	}
}

// BenchmarkScaleDocument reads one JSON document of 100 bytes for each of -scale.
func BenchmarkScaleDocument(b *testing.B) {
	f, items := scaleFigures(b), *scale/50
	for b.Loop() {
		db := sqltest.Postgres(b)
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, size int)")
		p := intoTable(b, db, "r", "", "map: '{id, size: (.text | length)}'")
		p.define(strings.Replace(p.read("jetferry.yaml"), "path: source.jsonl", "path: source.json, items: .data", 1))
		p.stream("source.json", func(w *bufio.Writer) {
			fmt.Fprint(w, `{"data":[`)
			for id := 1; id <= items; id++ {
				fmt.Fprintf(w, `{"id":%d,"text":"%s"}%s`, id, strings.Repeat("lorem ipsum ", 415), map[bool]string{true: "]}", false: ","}[id == items])
			}
		})
		f.run("document", p, counts{"created": items}, "run")
		require.Equal(b, []string{fmt.Sprint(items)}, db.Rows("SELECT count(*) FROM r WHERE size = 4980"))
	}
}

// BenchmarkScaleJoinAndRef joins a tenth of -scale rows with as many, and then refers to each.
func BenchmarkScaleJoinAndRef(b *testing.B) {
	f, rows := scaleFigures(b), *scale/10
	for b.Loop() {
		joinAndRef(b, f, rows)
	}
}

func joinAndRef(b *testing.B, f figures, rows int) {
	db := sqltest.Postgres(b)
	db.Exec("CREATE TABLE parents (id bigint PRIMARY KEY, bio text)", "CREATE TABLE children (id bigint PRIMARY KEY, parent bigint)")
	p := newProject(b, `
migrations:
	parents:
		source: {file: {path: ids.csv}}
		join: {profile: {file: {path: profiles.csv}, by: .id, key: .owner}}
		identity: .id
		destinations: {db: {map: '{id: "9\(.id)", bio: .profile.bio}', sql: {url: "${DB}", table: parents}}}
	children:
		source: {file: {path: ids.csv}}
		identity: .id
		destinations: {db: {map: '{id, parent: ref("parents"; .other)}', sql: {url: "${DB}", table: children}}}
`, "DB="+db.URL)
	for name, format := range map[string][2]string{"ids.csv": {"id,other", "%d,%d\n"}, "profiles.csv": {"bio,owner", "Bio of %[2]d,%[2]d\n"}} {
		p.stream(name, func(w *bufio.Writer) {
			fmt.Fprintln(w, format[0])
			for id := 1; id <= rows; id++ {
				fmt.Fprintf(w, format[1], id, rows+1-id)
			}
		})
	}
	f.run("join", p, counts{"created": rows}, "run", "parents")
	f.run("ref", p, counts{"created": rows}, "run", "children")
	require.Equal(b, []string{fmt.Sprint(rows)},
		db.Rows(fmt.Sprintf("SELECT count(*) FROM children c JOIN parents p ON p.id = c.parent AND p.bio = 'Bio of ' || (%d - c.id)", rows+1)))
}
