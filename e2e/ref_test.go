package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// intoTables migrates NAME.jsonl into the table NAME, with generated keys, for each pair of a name and a map.
func intoTables(t testing.TB, db *sqltest.DB, pairs ...string) *project {
	definition := "migrations:\n"
	for i := 0; i < len(pairs); i += 2 {
		definition += fmt.Sprintf(`
	%s:
		source: {file: {path: %[1]s.jsonl}}
		identity: .id
		destinations: {db: {map: '%s', sql: {url: "${DB}", table: %[1]s, generated: true}}}`, pairs[i], pairs[i+1])
	}
	return newProject(t, definition, "DB="+db.URL)
}

func (p *project) lines(name string, lines ...string) {
	p.write(name+".jsonl", strings.Join(lines, "\n")+"\n")
}

func TestRefFollowsTheKeysOfAnotherMigration(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE authors (id "+db.Serial()+", name text CHECK (name <> 'bad'))", "INSERT INTO authors (name) VALUES ('theirs')",
		"CREATE TABLE books (id "+db.Serial()+", title text, author bigint, editor bigint)")
	p := intoTables(t, db, "books", `{title, author: ref("authors"; .author), editor: ref("authors.db"; .editor; 1)}`, "authors", "{name}")
	p.lines("authors", `{"id":"a","name":"Ann"}`, `{"id":7,"name":"bad"}`)
	p.lines("books", `{"id":1,"title":"x","author":"a","editor":"nobody"}`, `{"id":2,"title":"y","author":"7"}`, `{"id":3,"title":"z"}`)
	books := func() []string {
		return db.Rows("SELECT title, a.name, e.name FROM books LEFT JOIN authors a ON a.id = author LEFT JOIN authors e ON e.id = editor ORDER BY 1")
	}

	p.jetferry("run", "books").exits(1).says("authors, which has never finished a scan")
	p.jetferry("run").is(3, counts{"created": 1, "failed": 1}, counts{"created": 2, "failed": 1})
	assert.Equal(t, "reference", p.failure("books").Error.Category)
	assert.Equal(t, []string{"x|Ann|theirs", "z|NULL|NULL"}, books())

	p.lines("authors", `{"id":"a","name":"Ann"}`, `{"id":7,"name":"Bo"}`)
	p.jetferry("run", "authors").is(0, counts{"created": 1, "unchanged": 1})
	p.jetferry("replay", "books").is(0, counts{"created": 1})
	want := []string{"x|Ann|theirs", "y|Bo|NULL", "z|NULL|NULL"}
	assert.Equal(t, want, books())

	p.jetferry("rollback", "authors").exits(1).says("books depends on authors")
	p.jetferry("rollback", "authors", "--ignore-dependents").is(0, counts{"deleted": 2})
	p.jetferry("run").is(0, counts{"created": 2}, counts{"updated": 2, "unchanged": 1})
	assert.Equal(t, want, books(), "the children follow their parents' new keys")
	p.jetferry("rollback", "authors", "books").is(0, counts{"deleted": 3}, counts{"deleted": 2})
}

func TestSelfReferencesResolveInPasses(t *testing.T) {
	t.Parallel()
	// A child before its parent, two that refer to each other, one that refers to itself, and a
	// chain that is deeper than the passes go and longer than a batch.
	ups := map[int]int{1: 2, 2: 3, 3: 0, 4: 5, 5: 4, 6: 6, 7: 4, 1100: 0}
	for id := 100; id < 1100; id++ {
		ups[id] = id + 1
	}
	var lines, want []string
	for id := 1; id <= 1100; id++ {
		if up, ok := ups[id]; ok && up == 0 {
			lines, want = append(lines, fmt.Sprintf(`{"id":%d}`, id)), append(want, fmt.Sprintf("%d|NULL", id))
		} else if ok {
			lines, want = append(lines, fmt.Sprintf(`{"id":%d,"up":%d}`, id, up)), append(want, fmt.Sprintf("%d|%d", id, up))
		}
	}
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE staff (id "+db.Serial()+", number int, up bigint, FOREIGN KEY (up) REFERENCES staff (id))", "CREATE INDEX ups ON staff (up)")
		p := intoTables(t, db, "staff", `{number: .id, up: ref("staff"; .up)}`)
		p.lines("staff", append(lines, `{"id":8,"up":"nobody"}`)...)
		p.jetferry("run").is(3, counts{"created": len(lines), "failed": 1})
		assert.Equal(t, want, db.Rows("SELECT s.number, u.number FROM staff s LEFT JOIN staff u ON u.id = s.up ORDER BY 1"))
		assert.Equal(t, "reference", p.failure("staff").Error.Category)
		p.jetferry("run").is(3, counts{"unchanged": len(lines), "failed": 1})
		p.jetferry("rollback", "staff").is(0, counts{"deleted": len(lines), "run": 3})
		assert.Empty(t, db.Dump("staff"))
	})
}

func TestAReferenceThatMayNotBeNullIsWrittenInOrder(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE staff (id "+db.Serial()+", number int, up bigint NOT NULL REFERENCES staff)", "INSERT INTO staff (up) VALUES (1)")
	p := intoTables(t, db, "staff", `{number: .id, up: ref("staff"; .up; 1)}`)
	var lines []string
	for id := 1; id <= 40; id++ {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"up":%d}`, id, id+1))
	}
	p.lines("staff", lines...)
	p.jetferry("run").is(0, counts{"created": 40})
	assert.Equal(t, []string{"39"}, db.Rows("SELECT count(*) FROM staff s JOIN staff u ON u.id = s.up AND u.number = s.number + 1"))
	p.jetferry("rollback", "staff").is(0, counts{"deleted": 40, "run": 2})
}

func TestMigrationsThatReferToEachOther(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE teams (id "+db.Serial()+", name text, lead bigint)", "CREATE TABLE staff (id "+db.Serial()+", name text, team bigint NOT NULL REFERENCES teams)",
		"ALTER TABLE teams ADD FOREIGN KEY (lead) REFERENCES staff")
	p := intoTables(t, db, "teams", `{name, lead: ref("staff"; .lead)}`, "staff", `{name, team: ref("teams"; .team)}`)
	p.lines("teams", `{"id":1,"name":"red","lead":2}`, `{"id":2,"name":"blue"}`)
	p.lines("staff", `{"id":1,"name":"Ann","team":2}`, `{"id":2,"name":"Bo","team":1}`)
	p.jetferry("run").is(0, counts{"created": 2}, counts{"created": 2})
	assert.Equal(t, []string{"red|Bo"}, db.Rows("SELECT t.name, s.name FROM teams t JOIN staff s ON s.id = t.lead AND s.team = t.id"))
	p.jetferry("run").is(0, counts{"unchanged": 2}, counts{"unchanged": 2})

	p.jetferry("rollback", "staff").exits(1).says("teams depends on staff")
	p.jetferry("rollback", "--all").is(0, counts{"deleted": 2}, counts{"deleted": 2})
	assert.Empty(t, db.Dump("teams"))
}

// enforceSpouses makes an api refuse a reference to no record, and the delete of a record that has one to it.
func enforceSpouses(a *api) {
	spouse := func(record string) string {
		var r struct{ Spouse string }
		_ = json.Unmarshal([]byte(record), &r)
		return r.Spouse
	}
	a.on(func(c *call) {
		all := a.all()
		broken := c.Method == http.MethodPut && spouse(c.body) != "" && all[spouse(c.body)] == ""
		for _, record := range all {
			broken = broken || c.Method == http.MethodDelete && spouse(record) == c.id
		}
		if broken {
			c.refuse(http.StatusConflict, "foreign key")
		} else {
			c.apply()
		}
	})
}

func TestACycleRollsBackUnderAnAPIsForeignKeys(t *testing.T) {
	t.Parallel()
	for _, owned := range []string{"false", "true"} {
		r := newRig(t, `[{"id":1,"spouse":2},{"id":2,"spouse":1},{"id":3,"spouse":4},{"id":4,"spouse":3}]`,
			`to map: '{id: "p\(.id)", spouse: ref("m"; .spouse)}'`, "to owned: "+owned)
		enforceSpouses(r.api)
		r.jetferry("run", "--limit", "1").is(0, counts{"created": 2})
		assert.Equal(t, records{"p1": `{"id":"p1","spouse":"p2"}`, "p2": `{"id":"p2","spouse":"p1"}`}, r.api.all(), "a cycle is not split")
		r.jetferry("run").is(0, counts{"created": 2, "unchanged": 2})

		r.feed.set(`[{"id":3,"spouse":4},{"id":4,"spouse":3}]`)
		r.jetferry("run", "--prune").is(0, counts{"unchanged": 2, "orphaned": 2, "pruned": 2})
		r.jetferry("rollback", "m").is(0, counts{"deleted": 2})
		assert.Empty(t, r.api.all())
		r.start("discoverer", "--no-wait").wait().exits(2).says("--no-wait cannot queue m")
	}
}

func TestCrashWithReferencesInCycles(t *testing.T) {
	t.Parallel()
	const items = 60
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE r (id "+db.Serial()+", number int, name text, up bigint REFERENCES r)", "INSERT INTO r (number) VALUES (0)")
	p := intoTable(t, db, "r", "generated: true", `map: '{number: .id, name, up: ref("m"; (.id * 7) % 60 + 1)}'`)
	crashTest(t, crashTarget{
		project: p, items: items, rounds: 4,
		snapshot: func() string { return fmt.Sprint(db.Dump("r")) },
		names: func() map[int]string {
			names := map[int]string{}
			for _, line := range db.Rows("SELECT s.number, u.number, s.name FROM r s LEFT JOIN r u ON u.id = s.up WHERE s.number > 0") {
				var number, up int
				var name string
				_, err := fmt.Sscanf(line, "%d|%d|%s", &number, &up, &name)
				require.NoError(t, err, line)
				require.Equal(t, number*7%items+1, up)
				require.Empty(t, names[number], "number %d is there twice", number)
				names[number] = name
			}
			return names
		},
	})
}

func TestIndependentMigrationsRunSideBySide(t *testing.T) {
	t.Parallel()
	r, other := newRig(t, `[{"id":1}]`), newAPI(t)
	second := strings.Replace(strings.TrimPrefix(rigDefinition(), "migrations:\n"), "\tm:", "\tn:", 1)
	r.define(rigDefinition() + strings.Replace(second, "${API}", other.URL, 1))
	arrived := make(chan struct{})
	other.onPut(func(c *call) { c.apply(); close(arrived) })
	r.api.onPut(func(c *call) { <-arrived; c.apply() })
	r.with("TIMEOUT=3m").jetferry("run").is(0, counts{"created": 1}, counts{"created": 1})
	r.jetferry("rollback", "n").is(0, counts{"deleted": 1})

	r.define(rigDefinition() + second)
	r.jetferry("run").is(3, counts{"unchanged": 1}, counts{"failed": 1}).says("migration m holds the key", "depends_on")
	r.define(rigDefinition() + second + "\t\tdepends_on: [m]\n")
	r.jetferry("run").is(0, counts{"unchanged": 1}, counts{"updated": 1})
}

func TestAKeyMadeOfAReferenceIsNeverDrafted(t *testing.T) {
	t.Parallel()
	var list []string
	for id := 1; id <= 36; id++ {
		list = append(list, fmt.Sprintf(`{"id":%d,"up":%d}`, id, id-1))
	}
	r := newRig(t, "["+strings.Join(list, ",")+"]", `to map: '{id: (ref("m"; .up; "") + "x"), up: ref("m"; .up; "")}'`)
	r.jetferry("run").is(0, counts{"created": 36})
	r.jetferry("run").is(0, counts{"unchanged": 36})
	assert.Equal(t, 36, r.api.count(http.MethodPut))
}
