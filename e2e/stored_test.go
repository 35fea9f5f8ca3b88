package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestCreateOnlyFieldsAreSentOnce(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, bio text, password text NOT NULL)")
	db.Exec("INSERT INTO t VALUES (2, 'old', 'theirs')")
	p := intoTable(t, db, "t", "", "create_only: [password]")
	p.sourceLines(`{"id":1,"bio":"a","password":"first"}`, `{"id":2,"bio":"a","password":"first"}`)
	p.predicted("run").is(0, counts{"created": 1, "updated": 1})
	assert.Equal(t, []string{"a|first", "a|theirs"}, db.Rows("SELECT bio, password FROM t ORDER BY id"))
	db.Exec("UPDATE t SET password = 'chosen' WHERE id = 1")
	p.sourceLines(`{"id":1,"bio":"b","password":"second"}`, `{"id":2,"bio":"a","password":"second"}`)
	p.predicted("run").is(0, counts{"updated": 1, "unchanged": 1})
	assert.Equal(t, []string{"b|chosen", "a|theirs"}, db.Rows("SELECT bio, password FROM t ORDER BY id"))
	p.jetferry("verify").is(0, counts{"matching": 2})
	p.jetferry("rollback", "m").is(0, counts{"deleted": 1, "restored": 1})
	assert.Equal(t, []string{"old|theirs"}, db.Rows("SELECT bio, password FROM t"))
}

func TestStoredAndAnItemsOwnKey(t *testing.T) {
	t.Parallel()
	db, index := sqltest.Postgres(t), newAPI(t)
	db.Exec("CREATE TABLE media (id serial PRIMARY KEY, name text, url text GENERATED ALWAYS AS ('/' || id || '/' || name) STORED)")
	db.Exec("CREATE TABLE posts (id int PRIMARY KEY, html text)")
	const definition = `
migrations:
  media:
    source: {file: {path: source.jsonl}}
    identity: .id
    destinations:
      db: {map: '{name}', remember: [url], sql: {url: "${DB}", table: media, generated: true}}
      index: {map: '{id: (ref("media.db"; .id) + 100), url: stored("media.db"; .id).url}', http: {url: "${API}/records/{id}"}}
  posts:
    source: {file: {path: posts.jsonl}}
    identity: .id
    destinations:
      db: {map: '{id, html: (stored("media.db"; .image) | "\(.id) \(.url)")}', sql: {url: "${DB}", table: posts}}
`
	p := newProject(t, definition, "DB="+db.URL, "API="+index.URL)
	p.sourceLines(`{"id":"a","name":"a.png"}`, `{"id":"b","name":"b.png"}`)
	p.write("posts.jsonl", `{"id":1,"image":"b"}`)
	p.jetferry("check").exits(0)
	p.predicted("run").is(0, counts{"created": 2}, counts{"created": 1})
	assert.Equal(t, records{"101": `{"id":101,"url":"/1/a.png"}`, "102": `{"id":102,"url":"/2/b.png"}`}, index.all())
	assert.Equal(t, 2, index.count(http.MethodPut))
	assert.Equal(t, []string{"2 /2/b.png"}, db.Rows("SELECT html FROM posts"))
	p.jetferry("run").is(0, counts{"unchanged": 2}, counts{"unchanged": 1})

	p.sourceLines(`{"id":"a","name":"a.png"}`, `{"id":"b","name":"c.png"}`)
	p.jetferry("run").is(0, counts{"updated": 1, "unchanged": 1}, counts{"updated": 1})
	assert.Equal(t, `{"id":102,"url":"/2/c.png"}`, index.all()["102"])
	assert.Equal(t, []string{"2 /2/c.png"}, db.Rows("SELECT html FROM posts"))
	p.jetferry("rollback", "--all").is(0, counts{"deleted": 1}, counts{"deleted": 2})
	assert.Equal(t, 3, index.count(http.MethodPut))
	assert.Empty(t, index.all())
}

func TestAReferenceThatTheDestinationClearsIsNoEdit(t *testing.T) {
	t.Parallel()
	site := newAPI(t)
	p := newProject(t, `
migrations:
  media:
    source: {file: {path: source.jsonl}}
    identity: .n
    destinations: {site: {map: '{id}', http: {url: "${API}/records/{id}"}}}
  posts:
    source: {file: {path: posts.jsonl}}
    identity: .id
    destinations: {site: {map: '{id, image: ref("media"; .image)}', http: {url: "${API}/records/{id}"}}}
`, "API="+site.URL)
	p.sourceLines(`{"n":1,"id":11}`, `{"n":2,"id":12}`)
	p.lines("posts", `{"id":"a","image":1}`, `{"id":"b","image":2}`)
	p.jetferry("run").is(0, counts{"created": 2}, counts{"created": 2})

	// The image of a is replaced. That of b stays, so only an editor can have cleared it.
	p.sourceLines(`{"n":1,"id":13}`, `{"n":2,"id":12}`)
	p.lines("posts", `{"id":"a","image":1}`, `{"id":"b","image":1}`)
	site.set("a", `{"id":"a","image":0}`)
	site.set("b", `{"id":"b","image":0}`)
	p.jetferry("run").is(3, counts{"updated": 1, "unchanged": 1}, counts{"updated": 1, "failed": 1})
	assert.JSONEq(t, `{"id":"a","image":13}`, site.all()["a"])
	assert.JSONEq(t, `{"id":"b","image":0}`, site.all()["b"])
}

func TestTheIntentOfACreateHoldsNoPassword(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 1, `url: "${API}/records/{id}", create: {}`, `to map: '{name, password: ("hunter" + "2000")}'`)
	r.api.Next("POST /records", (*apitest.Call).Lose)
	r.jetferry("run").is(3, counts{"failed": 1})
	exported := r.start("jetferry", "export", "m").wait().exits(0).stdout
	assert.Contains(t, exported, `"record":{"name":"A1"}`)
	assert.NotContains(t, exported, "hunter2000")
}

func TestAPutDoesNotEraseACreateOnlyField(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1,"bio":"a","password":"first"}]`, "to create_only: [password]")
	r.jetferry("run").is(0, counts{"created": 1})
	// As at most APIs, no read shows the password.
	r.api.set("1", `{"id":1,"bio":"a"}`)
	r.feed.set(`[{"id":1,"bio":"b","password":"first"}]`)
	r.predicted("run").is(3, counts{"failed": 1}).says("a PUT would erase password")
	assert.Equal(t, 1, r.api.count(http.MethodPut))
}

func TestTheUpdateThatFinishesACreateHasItsCreateOnlyFields(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 1, `url: "${API}/records/{id}", update: {method: PATCH}, create: {then_update: true, body: 'del(.number)'}`, "to create_only: [number]")
	r.api.Next("PATCH /records/1001", func(c *apitest.Call) { c.Answer(http.StatusUnprocessableEntity, "no") })
	r.jetferry("run").is(3, counts{"failed": 1})
	r.jetferry("resolve", "m", "--id", "1", "--key", "1001").exits(1).says("has a record at api already")
	r.jetferry("run").is(0, counts{"created": 1})
	assert.Contains(t, r.api.All()["1001"], "number")
}
