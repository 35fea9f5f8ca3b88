package httpdest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
)

func TestAnOperationHasItsOwnHeaders(t *testing.T) {
	r := newRig(t, rest+`, headers: {X-A: all}, read: {headers: {X-A: "read {id}"}}, delete: {headers: {X-Name: "{name}"}},
		create: {headers: {Content-Disposition: "attachment; filename={file}", X-As: 'user="{user}"'}}`)
	r.succeeds(r.write(request{Record: item.Object{"name": "n", "file": oddName, "user": `a", admin="1`}})...)
	r.holds("1001", `{"id":1001,"name":"n"}`)
	sent := r.Calls("POST /records")[0].Header
	assert.Equal(t, `attachment; filename="Grüße \"aus\" Köln; 1.png"; filename*=UTF-8''Gr%C3%BC%C3%9Fe%20%22aus%22%20K%C3%B6ln%3B%201.png`, sent.Get("Content-Disposition"))
	assert.Equal(t, `user="a\", admin=\"1"`, sent.Get("X-As"))
	assert.Equal(t, "all", sent.Get("X-A"))
	assert.Equal(t, "read 1001", r.Calls("GET /records/1001")[0].Header.Get("X-A"))
	r.succeeds(r.remove(r.current(`{"id":1001}`))...)
	assert.Equal(t, "n", r.Calls("DELETE /records/1001")[0].Header.Get("X-Name"))

	r.fails(r.write(request{Record: item.Object{"file": "a\r\nX-B: 1", "user": "u"}})[0], item.Mapping, false, "line break")
	assert.Len(t, r.Calls("POST /records"), 1)
}

func TestAnOperationsHeadersStayAtTheOrigin(t *testing.T) {
	r, other := newRig(t, rest+`, read: {headers: {X-Key: read-only-secret}}`), apitest.New(t)
	r.On(answering(http.StatusFound, "", "Location", other.URL+"/records/1"))
	r.read(keyed(`{"id":1}`))
	assert.Empty(t, other.Calls("GET /records/1")[0].Header.Get("X-Key"))
	r.On(answering(http.StatusBadRequest, "bad read-only-secret"))
	assert.NotContains(t, r.read(keyed(`{"id":1}`))[0].Failure.Message, "read-only-secret")
}

func TestAFieldThatTheBodyNamesIsCompared(t *testing.T) {
	r := newRig(t, rest+`, create: {headers: {Slug: "{slug}", X-B: "{b}"}, body: '. + {slug} | del(.b)'}`)
	assert.Equal(t, []string{"b"}, r.d.Traits().Unread)
}

func TestAnUpdateThatMovesNothingFails(t *testing.T) {
	r := newRig(t, rest+`, if_match: false, update: {method: PATCH, body: '{name}'}, create: {url: "${API}/records?issue={issue}", body: '{name}'}`)
	made := r.write(request{Record: object(`{"issue":1,"name":"a"}`)})[0]
	update := func(record string) result {
		q := r.current(record)
		q.Receipt = made.Receipt
		return r.write(q)[0]
	}
	r.succeeds(update(`{"id":1001,"issue":1,"name":"b"}`))
	r.fails(update(`{"id":1001,"issue":2,"name":"b"}`), item.Rejected, true, "was created with issue 1")

	r.Next("PATCH /records/1001", func(c *call) {
		r.Set(`{"id":1001,"parent":{"id":2}}`)
		c.Apply()
	})
	r.succeeds(update(`{"id":1001,"issue":2,"name":"b"}`))

	r.succeeds(r.write(request{Restore: true, Record: object(`{"name":"a"}`), Receipt: made.Receipt})...)
	assert.Equal(t, "issue=1", r.Calls("POST /records")[1].URL.RawQuery)
}
