package compare_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/jetferry/jetferry/internal/compare"
	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
	"github.com/jetferry/jetferry/internal/s3/s3test"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestOnlyFilesThatThePathCouldNameAreExtra(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", `
	m:
		source: {file: {path: m.jsonl}}
		identity: .id
		destinations:
			d: {file: {path: "out/{id}.json"}}
			copy: {owned: true, file: {path: "out/copy-{id}.json"}}`)
	long := strings.Repeat("x", 300)
	p.write("m.jsonl", `{"id":"a/b","n":1}`, `{"id":"`+long+`"}`, `{"id":"c","n":null}`, `{"id":"d"}`, `{"id":"e"}`, `{"id":"f"}`, `{"id":"g"}`)
	p.run()
	p.expect("m", 7)

	p.write("out/a%2Fb.json", `{"n":1.0,"id":"a/b"}`)
	p.write("out/c.json", `{"id":"c"}`)
	p.write("out/d.json", `not JSON`)
	p.remove("out/copy-d.json")
	p.write("out/e.json", `{"id":"e","more":1}`)
	p.write("out/copy-f.json", `{"id":"f","more":1}`)
	p.write("out/copy-g.json", `{"id":"g","more":null}`)
	for _, name := range []string{"z.json", "notes.txt", "below/y.json", ".jetferry-files/x.json"} {
		p.write("out/"+name, "{}")
	}
	r := p.expect("m", 3, `different c n=null/`, `different d`, `missing d`, `different f more=/1`, `different g more=/null`, `extra {"id":"z"}`)
	assert.Equal(t, []int{3, 1}, []int{r.Different, r.Missing})
	assert.Equal(t, []string{"more"}, r.NotCompared["d"])
}

func TestContentIsComparedByItsBytes(t *testing.T) {
	bucket := s3test.Start(t)
	for _, pair := range bucket.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	p := newProject(t, bucket.URL("out/{+id}"), single(`file: {path: "URL", content: {file: {path: "in/{+id}"}}}`))
	p.write("m.jsonl", `{"id":"a/1"}`, `{"id":"b"}`, `{"id":"c"}`, `{"id":"d"}`)
	for _, name := range []string{"a/1", "b", "c"} {
		p.write("in/"+name, "one")
	}
	for name, text := range map[string]string{"out/a/1": "one\n", "out/b": "two\n", "out/d": "one\n", "out/y/z": "", "out/y/": "", "other": ""} {
		bucket.Put(name, []byte(text))
	}
	p.expect("m", 1, `missing c`, `unchecked d`, `extra {"id":"y/z"}`, `different b sha256=`+
		`"2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806"/"27dd8ed44a83ff94d557f9fd0412ed5a8cbca69ea04922d88c01184a07300a5a"`)
}

func TestADiffHidesSecretsAndShowsWhereLongValuesPart(t *testing.T) {
	t.Parallel()
	secret.Add("hunter2-token")
	p := newProject(t, "", single(`file: {path: "out/{id}.json"}`))
	same := strings.Repeat("é", 200)
	p.write("m.jsonl", `{"id":1,"a":["hunter2-token"],"password":"one","text":"`+same+`OLD`+same+`"}`)
	p.write("out/1.json", `{"id":1,"a":"is hunter2-token","password":"two","text":"`+same+`NEW`+same+`"}`)
	reports, err := p.try(compare.Options{Show: 1})
	require.NoError(t, err)
	fields := reports[0].Differences[0].Fields
	require.Len(t, fields, 3)
	assert.NotContains(t, string(fields[0].Source)+string(fields[0].Stored), "hunter2")
	assert.Equal(t, `"(not shown)""(not shown)"`, string(fields[1].Source)+string(fields[1].Stored))
	assert.Regexp(t, `^"…é+OLDé+…"$`, string(fields[2].Source))
	assert.Regexp(t, `^"…é+NEWé+…"$`, string(fields[2].Stored))
}

func TestPasswordsAtAnyDepthAndSecretsInNamesAreHidden(t *testing.T) {
	t.Parallel()
	secret.Add("hunter3-token")
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (name text, password text)", "INSERT INTO t VALUES ('Bob', 'hunter3-extra')")
	p := newProject(t, db.URL, single(`map: "{name, password}", sql: {url: "URL", table: t, keyless: true}`)+`
	files: {source: {file: {path: m.jsonl}}, identity: .id, destinations: {d: {file: {path: "out/{id}.json"}}}}`)
	p.write("m.jsonl", `{"id":1,"name":"Ann","password":"hunter3-one","logins":[{"user":"ann","password":"hunter3-two"}],"a hunter3-token":1}`)
	p.write("out/1.json", `{"id":1,"logins":[{"user":"ANN","password":"hunter3-three"}],"b hunter3-token":1}`)
	reports, err := p.try(compare.Options{Show: 9})
	require.NoError(t, err)
	text, err := json.Marshal(reports)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hunter3")
	for _, shown := range []string{"Ann", "Bob", "ANN"} {
		assert.Contains(t, string(text), shown)
	}
}

func TestDocumentsAreComparedByTheirBSONTypes(t *testing.T) {
	t.Parallel()
	db, doc := mongod.NewDatabase(t), mongotest.D
	price, err := bson.ParseDecimal128("7.50")
	require.NoError(t, err)
	_, err = db.Collection("c").InsertMany(t.Context(), []bson.D{
		doc("_id", int64(1), "price", price, "inner", doc("b", 2.0, "a", int64(1))), doc("_id", 2, "price", "7.5"), doc("_id", 3), doc("_id", "1"),
	})
	require.NoError(t, err)
	p := newProject(t, db.URL, single(`map: "{_id: .id} + del(.id)", mongodb: {url: "URL", collection: c}`))
	p.write("m.jsonl", `{"id":1,"price":7.5,"inner":{"a":1,"b":2}}`, `{"id":2,"price":7.5}`, `{"id":3,"price":null}`, `{"id":4}`)
	p.expect("m", 1, `different 2 price=7.5/"7.5"`, `different 3 price=null/`, "missing 4", `extra {"_id":"1"}`)
}

func TestDocumentsThatASiblingNamesByTheirIDAreNoExtras(t *testing.T) {
	t.Parallel()
	db, doc := mongod.NewDatabase(t), mongotest.D
	db.Run(t, "createIndexes", "c", "indexes", bson.A{doc("key", doc("code", 1), "name", "code", "unique", true)})
	db.Insert(t, "c", doc("_id", 1, "code", "a"), doc("_id", 2, "code", "b"), doc("_id", 3, "code", "c"))
	p := newProject(t, db.URL, single(`map: "{code: .id}", key: code, mongodb: {url: "URL", collection: c}`)+`
	other: {source: {file: {path: other.jsonl}}, identity: ._id, destinations: {d: {mongodb: {url: "URL", collection: c}}}}`)
	p.write("m.jsonl", `{"id":"a"}`)
	p.write("other.jsonl", `{"_id":2}`)
	assert.Empty(t, p.expect("m", 1, `extra {"code":"c"}`).NotCompared)
}
