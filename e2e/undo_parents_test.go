package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// authorsAndPosts has migrated three authors with a post each. Its tables have no foreign keys.
func authorsAndPosts(t *testing.T, prepare ...func(*project)) (*project, *sqltest.DB) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE authors (id "+db.Serial()+", name text, mentor int)", "CREATE TABLE posts (id "+db.Serial()+", title text, author int)")
	p := intoTables(t, db, "authors", `{name, mentor: ref("authors"; .mentor)}`, "posts", `{title, author: ref("authors"; .author)}`)
	p.lines("authors", `{"id":1,"name":"Ann"}`, `{"id":2,"name":"Bo"}`, `{"id":3,"name":"Cy"}`)
	p.lines("posts", `{"id":1,"title":"a","author":1}`, `{"id":2,"title":"b","author":2}`, `{"id":3,"title":"c","author":3}`)
	for _, change := range prepare {
		change(p)
	}
	p.jetferry("run").exits(0)
	return p, db
}

func namesIn(db *sqltest.DB, table string) string {
	return strings.Join(db.Rows("SELECT name FROM "+table+" ORDER BY 1"), " ")
}

// teamsAndStaff has migrated two teams, each led by its one member.
func teamsAndStaff(t *testing.T, prepare ...func(*project)) (*project, *sqltest.DB) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE teams (id "+db.Serial()+", name text, lead int)", "CREATE TABLE staff (id "+db.Serial()+", name text, team int)")
	p := intoTables(t, db, "teams", `{name, lead: ref("staff"; .lead)}`, "staff", `{name, team: ref("teams"; .team)}`)
	p.lines("teams", `{"id":1,"name":"red","lead":1}`, `{"id":2,"name":"blue","lead":2}`)
	p.lines("staff", `{"id":1,"name":"Ann","team":1}`, `{"id":2,"name":"Bo","team":2}`)
	for _, change := range prepare {
		change(p)
	}
	p.jetferry("run").exits(0)
	return p, db
}

func TestAParentsRunIsUndoneExceptForWhatIsReferredTo(t *testing.T) {
	p, db := authorsAndPosts(t)
	p.lines("authors", `{"id":1,"name":"Anna"}`, `{"id":2,"name":"Bo"}`, `{"id":3,"name":"Cy"}`, `{"id":4,"name":"Di"}`, `{"id":5,"name":"Ed"}`)
	p.lines("posts", `{"id":1,"title":"a","author":1}`, `{"id":2,"title":"b","author":4}`, `{"id":3,"title":"c","author":3}`)
	p.jetferry("run").is(0, counts{"run": 2, "updated": 1, "unchanged": 2, "created": 2}, counts{"updated": 1, "unchanged": 2})

	want := counts{"restored": 1, "deleted": 1, "failed": 1}
	p.jetferry("rollback", "authors", "--run", "2", "--plan").is(3, want)
	p.jetferry("rollback", "authors", "--run", "2", "--force").is(3, want).says("records of posts still refer to it", "--ignore-dependents")
	assert.Equal(t, "Ann Bo Cy Di", namesIn(db, "authors"))
	assert.Empty(t, p.items("authors", "--only", "failed"))

	// The post refers to Bo again, and no longer to Di.
	p.jetferry("rollback", "posts", "--run", "2").is(0, counts{"restored": 1})
	p.jetferry("rollback", "authors", "--id", "2").is(3, counts{"failed": 1})
	p.jetferry("rollback", "authors", "--run", "2").is(0, counts{"deleted": 1})
	assert.Equal(t, "Ann Bo Cy", namesIn(db, "authors"))
	p.jetferry("rollback", "authors", "--id", "2", "--ignore-dependents").is(0, counts{"deleted": 1})
}

func TestAnEditedChildKeepsOnlyWhatItNeeds(t *testing.T) {
	p, db := authorsAndPosts(t, func(p *project) {
		p.lines("authors", `{"id":1,"name":"Ann"}`, `{"id":2,"name":"Bo","mentor":4}`, `{"id":3,"name":"Cy","mentor":2}`, `{"id":4,"name":"Di"}`)
	})
	p.jetferry("rollback", "authors").exits(1).says("posts depends on authors")
	db.Exec("UPDATE posts SET title = 'edited' WHERE title = 'b'")
	p.jetferry("rollback", "--all", "--plan").is(3, counts{"deleted": 2, "failed": 1}, counts{"deleted": 2, "failed": 2})
	p.jetferry("rollback", "--all").is(3, counts{"deleted": 2, "failed": 1}, counts{"deleted": 2, "failed": 2})
	assert.Equal(t, "Bo Di", namesIn(db, "authors"))
	failed := p.items("authors", "--only", "failed")
	require.Len(t, failed, 2)
	assert.Contains(t, failed[0].Error.Message, `records of posts still refer to it, such as that of item "2"`)
	assert.Contains(t, failed[1].Error.Message, `records of authors still refer to it, such as that of item "2"`)

	// An item of the same migration keeps others too, though its edit shows only during the rollback.
	db.Exec("UPDATE posts SET title = 'b'", "UPDATE authors SET name = 'Bob' WHERE name = 'Bo'")
	p.jetferry("rollback", "--all").is(3, counts{"deleted": 1}, counts{"failed": 2})
	assert.Equal(t, "Bob Di", namesIn(db, "authors"))
	p.jetferry("rollback", "--all", "--force").is(0, counts{}, counts{"deleted": 2})
	assert.Empty(t, db.Dump("authors"))
}

func TestMigrationsThatReferToEachOtherAreUndoneInPart(t *testing.T) {
	p, db := teamsAndStaff(t)
	p.lines("teams", `{"id":1,"name":"pink","lead":1}`, `{"id":2,"name":"blue","lead":2}`)
	p.lines("staff", `{"id":1,"name":"Anna","team":1}`, `{"id":2,"name":"Bo","team":2}`)
	p.jetferry("run").is(0, counts{"run": 2, "updated": 1, "unchanged": 1}, counts{"run": 2, "updated": 1, "unchanged": 1})
	p.jetferry("rollback", "teams", "--run", "2").is(0, counts{"restored": 1})
	p.jetferry("rollback", "staff", "--run", "2").is(0, counts{"restored": 1})
	const leads = "SELECT t.name, s.name FROM teams t LEFT JOIN staff s ON s.id = t.lead ORDER BY 1"
	assert.Equal(t, []string{"blue|Bo", "red|Ann"}, db.Rows(leads))

	db.Exec("UPDATE teams SET name = 'edited' WHERE name = 'red'")
	p.jetferry("rollback", "teams", "staff").is(3, counts{"deleted": 1, "failed": 1}, counts{"deleted": 1, "failed": 1})
	assert.Equal(t, []string{"edited|Ann"}, db.Rows(leads))
	p.jetferry("rollback", "staff", "teams", "--force").is(0, counts{"deleted": 1}, counts{"deleted": 1})
	assert.Empty(t, namesIn(db, "teams")+namesIn(db, "staff"))
}

func TestABlockedUndoKeepsWhatItRefersTo(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"rollback", "staff"}, {"rollback", "staff", "--run", "1"}, {"run", "--prune"}} {
		t.Run(strings.Join(command, " "), func(t *testing.T) {
			t.Parallel()
			db := sqltest.SQLite(t)
			db.Exec("CREATE TABLE staff (id INTEGER PRIMARY KEY, name text, up int)", "CREATE TABLE badges (owner int REFERENCES staff (id))")
			p := intoTables(t, db, "staff", `{name: .id, up: ref("staff"; .up)}`)
			p.lines("staff", `{"id":"a"}`, `{"id":"b","up":"a"}`, `{"id":"c","up":"b"}`)
			p.jetferry("run").exits(0)
			p.lines("staff", `{"id":"new"}`)
			db.Exec("INSERT INTO badges SELECT id FROM staff WHERE name = 'c'")
			p.jetferry(command...).exits(3)
			p.jetferry(command...).exits(3).says("records of staff still refer to it")
			assert.Equal(t, []string{"b|a", "c|b"}, db.Rows("SELECT s.name, up.name FROM staff s JOIN staff up ON up.id = s.up ORDER BY 1"))
			db.Exec("DELETE FROM badges")
			p.jetferry(command...).exits(0)
			assert.Empty(t, db.Rows("SELECT name FROM staff WHERE name <> 'new'"))
		})
	}
}

func TestWhatABlockedUndoRefersToGoesOnceThatHas(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE staff (id INTEGER PRIMARY KEY, name text UNIQUE, up int, buddy text REFERENCES staff (name))")
	p := intoTables(t, db, "staff", `{name: .id, up: ref("staff"; .up), buddy}`)
	staff := []string{`{"id":"a"}`, `{"id":"b","up":"a"}`, `{"id":"c","up":"b"}`, `{"id":"e","up":"d"}`}
	p.lines("staff", append(staff, `{"id":"d"}`)...)
	p.jetferry("run").exits(0)
	// d goes a pass after c, which it blocks until then.
	p.lines("staff", append(staff, `{"id":"d","buddy":"c"}`)...)
	p.jetferry("run").exits(0)
	p.jetferry("rollback", "staff").is(0, counts{"deleted": 5})
}

func TestAReferenceThatCannotBeClearedKeepsARecordIfItsOwnStays(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE teams (id "+db.Serial()+", name text, lead int)", "CREATE TABLE staff (id "+db.Serial()+", name text, team int)")
	p := intoTables(t, db, "teams", `{name, lead: (if .lead then ref("staff"; .lead) // error("no lead") else null end)}`, "staff", `{name, team: ref("teams"; .team)}`)
	p.lines("teams", `{"id":1,"name":"red"}`, `{"id":2,"name":"blue"}`, `{"id":3,"name":"green"}`)
	p.lines("staff", `{"id":1,"name":"Ann","team":1}`, `{"id":2,"name":"Bo","team":2}`, `{"id":3,"name":"Cy","team":3}`, `{"id":4,"name":"Di","team":2}`)
	p.jetferry("run").exits(0)
	p.lines("teams", `{"id":1,"name":"red","lead":1}`, `{"id":2,"name":"blue","lead":2}`, `{"id":3,"name":"green","lead":3}`)
	p.jetferry("run").exits(0)

	// One team stays for its own edit, and one for that of a member.
	db.Exec("UPDATE teams SET name = 'edited' WHERE name = 'red'", "UPDATE staff SET name = 'Dee' WHERE name = 'Di'")
	p.jetferry("rollback", "--all", "--plan").is(3, counts{"deleted": 1, "failed": 3}, counts{"deleted": 1, "failed": 2})
	p.jetferry("rollback", "--all").is(3, counts{"deleted": 1, "failed": 3}, counts{"deleted": 1, "failed": 2})
	assert.Equal(t, []string{"blue|Bo", "edited|Ann"}, db.Rows("SELECT t.name, s.name FROM teams t LEFT JOIN staff s ON s.id = t.lead ORDER BY 1"))
	p.jetferry("rollback", "--all", "--force").is(0, counts{"deleted": 3}, counts{"deleted": 2})
}

func TestPlainDependsOnNeedsAForeignKey(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"without": "", "with": " REFERENCES authors"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := sqltest.SQLite(t)
			db.Exec("CREATE TABLE authors (id int PRIMARY KEY, name text)", "CREATE TABLE posts (id int PRIMARY KEY, author int"+key+")")
			p := newProject(t, `
migrations:
	authors: {source: {file: {path: authors.jsonl}}, identity: .id, destinations: {db: {sql: {url: "${DB}", table: authors}}}}
	posts: {depends_on: [authors], source: {file: {path: posts.jsonl}}, identity: .id, destinations: {db: {sql: {url: "${DB}", table: posts}}}}
`, "DB="+db.URL)
			p.lines("authors", `{"id":1,"name":"Ann"}`, `{"id":2,"name":"Bo"}`)
			p.lines("posts", `{"id":1,"author":1}`)
			p.jetferry("run").exits(0)
			p.lines("authors", `{"id":1,"name":"Anna"}`, `{"id":2,"name":"Bo"}`)
			p.jetferry("run").exits(0)
			p.jetferry("rollback", "authors", "--run", "2").is(0, counts{"restored": 1})

			undone := p.jetferry("rollback", "authors", "--run", "1")
			if key == "" {
				undone.exits(1).says("posts depends on authors", "neither `ref` nor a foreign key")
				db.Exec("UPDATE posts SET author = 2")
				p.jetferry("rollback", "--all").exits(1).says("posts depends on authors")
				assert.Equal(t, "Ann Bo", namesIn(db, "authors"))
				return
			}
			undone.is(3, counts{"deleted": 1, "failed": 1})
			assert.Equal(t, "Ann", namesIn(db, "authors"))
			p.jetferry("status").is(0, counts{"migrated": 1}, counts{"migrated": 1})
		})
	}
}

func TestARunThatCannotBeUndoneLeavesItsItemsMigrated(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, name := range []string{"a", "b", "c"} {
		document, _ := people(40, name)
		r.feed.set(document)
		r.jetferry("run").exits(0)
	}
	for _, flags := range [][]string{{"--plan"}, nil} {
		r.jetferry(append([]string{"rollback", "m", "--run", "2"}, flags...)...).is(3, counts{"failed": 40}).says("run 3 wrote it again")
	}
	r.jetferry("status").is(0, counts{"migrated": 40})
	assert.Equal(t, 3, r.latestRun().Number)

	r.api.set("1", `{"id":1,"name":"by hand"}`)
	r.jetferry("rollback", "m", "--run", "3").is(3, counts{"restored": 39, "failed": 1}).says("edited")
	assert.Regexp(t, "(?s)nothing was changed.*are not kept", r.start("jetferry", "rollback", "m", "--run", "2").wait().exits(3).stdout)
	r.jetferry("status").is(0, counts{"migrated": 40})
	r.jetferry("replay").is(0, counts{})
	r.jetferry("run").is(0, counts{"updated": 39, "unchanged": 1})
}

// undoAll publishes a command for each migration in turn. flags holds further members of its body.
func (c client) undoAll(flags string, names ...string) {
	for _, name := range names {
		_, err := c.Publish(c.t.Context(), "jetferry.rollback."+name, fmt.Appendf(nil, `{"all":true%s}`, flags))
		require.NoError(c.t, err)
	}
}

// awaitRollbacks waits until a rollbacker has served so many commands in all, and has refused none.
func (p *process) awaitRollbacks(n int) {
	p.t.Helper()
	await(p.t, "the rollbacks", func() bool {
		log := p.stderr.String()
		return strings.Count(log, "phase=done") >= n || strings.Contains(log, "refused") || p.exited()
	})
	require.NotContains(p.t, p.stderr.String(), "refused")
}

func TestCommandsAreServedChildrenFirst(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"authors", "posts"}, {"posts", "authors"}} {
		t.Run(order[0], func(t *testing.T) {
			var nats client
			p, db := authorsAndPosts(t, func(p *project) { nats = p.onNATS() })
			db.Exec("UPDATE posts SET title = 'edited' WHERE title = 'b'")
			nats.undoAll("", order...)
			p.serve("rollbacker", "authors")
			p.serve("rollbacker", "posts")
			await(t, "the authors to go", func() bool { return len(p.items("authors")) == 1 })
			assert.Equal(t, []string{"edited|Bo"}, db.Rows("SELECT title, name FROM posts LEFT JOIN authors ON authors.id = author"))
		})
	}
	t.Run("parent alone", func(t *testing.T) {
		var nats client
		p, db := authorsAndPosts(t, func(p *project) { nats = p.onNATS() })
		nats.undoAll("", "authors")
		p.serve("rollbacker").awaitLog("posts depends on authors")
		assert.Equal(t, "Ann Bo Cy", namesIn(db, "authors"))
	})
}

func TestCommandsUndoMigrationsThatReferToEachOther(t *testing.T) {
	var nats client
	p, db := teamsAndStaff(t, func(p *project) { nats = p.onNATS() })
	db.Exec("UPDATE teams SET name = 'edited' WHERE name = 'red'")
	nats.undoAll("", "teams", "staff")
	rollbacker := p.serve("rollbacker")
	rollbacker.awaitRollbacks(2)
	assert.Equal(t, "edited/Ann", namesIn(db, "teams")+"/"+namesIn(db, "staff"))
	nats.undoAll(`,"force":true`, "staff", "teams")
	rollbacker.awaitRollbacks(4)
	assert.Empty(t, namesIn(db, "teams")+namesIn(db, "staff"))
}

func TestCommandsUndoACycleOfForeignKeys(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	p, _ := shops(t, db, 2, "NO ACTION")
	nats := p.onNATS()
	p.jetferry("run").exits(0)
	nats.undoAll("", "store", "staff")
	rollbacker := p.serve("rollbacker")
	rollbacker.awaitRollbacks(2)
	assert.Equal(t, "/", shopRows(db))
	assert.NotContains(t, rollbacker.stderr.String(), "broken foreign keys")
}
