package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// mongod is standalone. The connector's own tests use a replica set.
var mongod mongotest.Server

func init() { afterAll = append(afterAll, mongod.Stop) }

var doc = mongotest.D

func TestCrashIntoMongoDB(t *testing.T) {
	t.Parallel()
	const items = 1500
	db := mongod.NewDatabase(t)
	var theirs []bson.D
	for id := 3; id <= items+20; id += 3 {
		theirs = append(theirs, doc("_id", id, "price", mongotest.Decimal("1.50"), "name", doc("z", int64(1), "a", "theirs"), "at", bson.DateTime(id)))
	}
	db.Insert(t, "things", theirs...)
	p := newProject(t, `
migrations:
  m:
    source: {file: {path: source.jsonl}}
    identity: .id
    destinations:
      db:
        map: '{_id: .id, name, count: .id}'
        mongodb: {url: "${MONGO}", collection: things, timeout: 5s, types: {count: long}}
        retries: 20
`, "MONGO="+db.URL)
	crashTest(t, crashTarget{
		project: p, items: items, rounds: 3,
		snapshot: func() string { return fmt.Sprint(db.Dump(t, "things")) },
		names: func() map[int]string {
			names := map[int]string{}
			for _, document := range db.Dump(t, "things") {
				if id := int(document.Lookup("_id").Int32()); id <= items {
					names[id], _ = document.Lookup("name").StringValueOK()
				}
			}
			return names
		},
	})
}

func TestEveryTypeFromMongoDBToMongoDB(t *testing.T) {
	t.Parallel()
	db := mongod.NewDatabase(t)
	with := func(id any, fields bson.D) bson.D { return append(doc("_id", id), fields...) }
	all, changed := mongotest.EveryType(), mongotest.EveryType()
	// Each value moves to the next field, so that every type is written over by another.
	for i := range changed {
		changed[i].Value = all[(i+1)%len(all)].Value
	}
	ids := []any{int64(7), "text", doc("z", 1, "a", mongotest.ObjectID), bson.Binary{Subtype: 4, Data: make([]byte, 16)}, mongotest.ObjectID, bson.DateTime(1)}
	var first, second []bson.D
	for _, id := range ids {
		first, second = append(first, with(id, all)), append(second, with(id, changed))
	}
	db.Insert(t, "from", first...)
	theirs := with(mongotest.ObjectID, changed[:len(changed)/2])
	db.Insert(t, "to", theirs)
	p := newProject(t, `
migrations:
  m:
    source:
      mongodb: {url: "${MONGO}", collection: from}
    identity: '._id | tostring'
    destinations:
      db:
        mongodb: {url: "${MONGO}", collection: to}
`, "MONGO="+db.URL)

	p.jetferry("check").exits(0)
	p.jetferry("run", "--plan").exits(0)
	db.RequireHolds(t, "to", theirs)
	p.jetferry("run").is(0, counts{"read": 6, "created": 5, "updated": 1})
	db.RequireHolds(t, "to", first...)
	p.jetferry("verify").exits(0)

	db.Run(t, "drop", "from")
	p.jetferry("run", "--prune").exits(1).says(`collection "from": it does not exist`)
	db.Insert(t, "from", second[1:]...)
	p.jetferry("run", "--prune", "--force").is(0, counts{"read": 5, "updated": 5, "orphaned": 1, "pruned": 1})
	db.RequireHolds(t, "to", second[1:]...)

	p.jetferry("rollback", "m", "--run", fmt.Sprint(p.latestRun().Number)).exits(0)
	db.RequireHolds(t, "to", first...)
	p.jetferry("verify").exits(0)

	db.Run(t, "update", "to", "updates", bson.A{doc("q", doc("_id", "text"), "u", doc("$set", doc("long", 7.0)))})
	require.Contains(t, p.jetferry("verify").exits(3).stdout, `"long"`)
	p.jetferry("rollback", "m", "--force").exits(0)
	db.RequireHolds(t, "to", theirs)
}

func TestMongoDBToPostgresAndBack(t *testing.T) {
	t.Parallel()
	db, pg := mongod.NewDatabase(t), sqltest.Postgres(t)
	order := doc("_id", mongotest.ObjectID, "at", time.Date(2024, 7, 1, 9, 30, 0, 120e6, time.UTC), "big", int64(1<<53+1),
		"guid", bson.Binary{Subtype: 4, Data: []byte("0123456789abcdef")}, "lines", bson.A{doc("sku", "a")}, "scan", []byte{0, 255, 16}, "total", mongotest.Decimal("19.90"))
	db.Insert(t, "orders", order)
	pg.Exec("CREATE TABLE orders (_id text PRIMARY KEY, at timestamptz, big bigint, guid uuid, lines jsonb, scan bytea, total numeric)")
	p := newProject(t, `
migrations:
  out:
    source:
      mongodb: {url: "${MONGO}", collection: orders}
    identity: ._id
    destinations:
      pg: {key: _id, sql: {url: "${PG}", table: orders}}
      json: {file: {path: "out/{_id}.json"}}
  back:
    source:
      sql: {url: "${PG}", table: orders}
    identity: ._id
    destinations:
      db:
        mongodb: {url: "${MONGO}", collection: copies, types: {_id: objectId, total: decimal}}
`, "MONGO="+db.URL, "PG="+pg.URL)
	p.jetferry("run", "out").exits(0)
	require.Equal(t, `{"_id":"0102030405060708090a0b0c","at":"2024-07-01T09:30:00.12Z","big":9007199254740993,`+
		`"guid":"30313233-3435-3637-3839-616263646566","lines":[{"sku":"a"}],"scan":"AP8Q","total":19.90}`,
		strings.Join(strings.Fields(p.read("out/0102030405060708090a0b0c.json")), ""))
	p.jetferry("run", "back").exits(0)
	db.RequireHolds(t, "copies", order)
}

func TestMongoDBWithChildrenJoinsAndReferences(t *testing.T) {
	t.Parallel()
	db := mongod.NewDatabase(t)
	ann, team := bson.ObjectID{1}, bson.ObjectID{2}
	day := func(n int) time.Time { return time.Date(2024, 7, n, 0, 0, 0, 0, time.UTC) }
	db.Insert(t, "teams", doc("_id", team, "budget", mongotest.Decimal("1.50")))
	db.Insert(t, "users", doc("_id", ann, "team", team))
	db.Insert(t, "posts", doc("_id", 1, "by", ann, "at", day(1)), doc("_id", 2, "by", ann, "at", day(2)), doc("_id", 3, "by", team, "at", day(2)))
	p := newProject(t, `
migrations:
  users:
    source:
      mongodb: {url: "${MONGO}", collection: users}
    join:
      unit:
        mongodb: {url: "${MONGO}", collection: teams, filter: '{"_id": {"$in": {keys}}}'}
        by: .team
        key: ._id
    identity: ._id
    destinations:
      db:
        map: '{_id, budget: .unit.budget}'
        mongodb: {url: "${MONGO}", collection: people}
  posts:
    source:
      mongodb: {url: "${MONGO}", collection: users}
    children:
      mongodb: {url: "${MONGO}", collection: posts, filter: '{"by": {_id}, "at": {"$gte": {since}}}'}
    incremental: {by: .at, start: "1970-01-01"}
    identity: ._id
    destinations:
      db:
        map: '{_id, at, author: ref("users"; .by), team: .parent.team}'
        mongodb: {url: "${MONGO}", collection: articles, types: {author: objectId}}
      json:
        map: '{_id, author: ref("users"; .by)}'
        file: {path: "out/{author}/{_id}.json"}
`, "MONGO="+db.URL)
	p.jetferry("run").is(0, counts{"read": 1, "created": 1}, counts{"read": 2, "created": 2})
	db.RequireHolds(t, "people", doc("_id", ann, "budget", mongotest.Decimal("1.50")))
	db.Insert(t, "posts", doc("_id", 4, "by", ann, "at", day(3)))
	p.jetferry("run", "posts").is(0, counts{"read": 2, "unchanged": 1, "created": 1})
	article := func(id, at int) bson.D { return doc("_id", id, "at", day(at), "author", ann, "team", team) }
	db.RequireHolds(t, "articles", article(1, 1), article(2, 2), article(4, 3))
	require.JSONEq(t, fmt.Sprintf(`{"_id": 4, "author": %q}`, ann.Hex()), p.read("out/"+ann.Hex()+"/4.json"))
}

func TestEachKeepsTheTypesOfMongoDB(t *testing.T) {
	t.Parallel()
	db := mongod.NewDatabase(t)
	line := doc("_id", "a", "double", 7.0, "int", 7, "long", int64(7), "longs", bson.A{int64(7), int64(8)},
		"price", mongotest.Decimal("1.10"), "seven", mongotest.Decimal("7"), "size", doc("z", int64(1), "a", 1))
	every := append(doc("_id", "b"), mongotest.EveryType()...)
	db.Insert(t, "orders", doc("_id", int64(1), "lines", bson.A{line}, "every", every))
	p := newProject(t, `
migrations:
  m:
    source:
      mongodb: {url: "${MONGO}", collection: orders}
    each: '._id as $id | (.lines[] | . + {within: $id}), .every'
    identity: ._id
    destinations:
      db:
        mongodb: {url: "${MONGO}", collection: lines}
`, "MONGO="+db.URL)
	p.jetferry("run").exits(0)
	db.RequireHolds(t, "lines", append(line, doc("within", int64(1))...), every)
}

func TestAChangeOfTypeInMongoDBIsAChange(t *testing.T) {
	t.Parallel()
	db := mongod.NewDatabase(t)
	before := []any{mongotest.ObjectID.Hex(), "1970-01-01T00:00:00Z", 7, 7, 7.5, doc("a", 1, "b", 2), int64(7)}
	after := []any{mongotest.ObjectID, bson.DateTime(0), int64(7), 7.0, mongotest.Decimal("7.5"), doc("b", 2, "a", 1), int64(7)}
	fill := func(values []any) (documents []bson.D) {
		for id, v := range values {
			documents = append(documents, doc("_id", id, "v", v))
		}
		db.Run(t, "drop", "from")
		db.Insert(t, "from", documents...)
		return documents
	}
	p := newProject(t, `
migrations:
  m:
    source:
      mongodb: {url: "${MONGO}", collection: from}
    identity: ._id
    destinations:
      db:
        mongodb: {url: "${MONGO}", collection: to}
`, "MONGO="+db.URL)
	fill(before)
	p.jetferry("run").exits(0)
	changed := fill(after)
	p.jetferry("run").is(0, counts{"read": 7, "updated": 6, "unchanged": 1})
	db.RequireHolds(t, "to", changed...)
}
