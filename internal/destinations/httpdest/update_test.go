package httpdest

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

func TestFormsNestWithBrackets(t *testing.T) {
	form, err := encodeForm(object(`{"a":"x&y=z é","n":12345678901234567.80,"ok":true,"none":null,"m":{"k":{"d":1},"e":{}},"l":[{"p":"1"},[]]}`))
	require.NoError(t, err)
	values, err := url.ParseQuery(string(form))
	require.NoError(t, err)
	assert.Equal(t, url.Values{
		"a": {"x&y=z é"}, "n": {"12345678901234567.80"}, "ok": {"true"}, "none": {""}, "m[k][d]": {"1"}, "m[e]": {""}, "l[0][p]": {"1"}, "l[1]": {""},
	}, values)

	_, err = encodeForm(object(`{"m":{"a][b":1}}`))
	require.ErrorContains(t, err, "would reach another field")
	_, err = encodeForm([]any{})
	require.ErrorContains(t, err, "needs an object")
}

func TestAWrappedPatchSendsOnlyOurFields(t *testing.T) {
	r := newRig(t, apitest.HubSpot)
	r.Set(`{"id":"1","name":"theirs","owner":"them"}`)
	got := r.write(r.current(`{"id":"1","name":"ours","note":"ours"}`))[0]
	assert.Equal(t, object(`{"id":"1","name":"ours","note":"ours","owner":"them"}`), got.Record)

	restore := r.current(`{"id":"1","name":"theirs"}`)
	restore.Restore, restore.Unset = true, []string{"note"}
	r.succeeds(r.write(restore)...)
	r.holds("1", `{"id":"1","name":"theirs","owner":"them"}`)
	patches := r.Calls("PATCH /contacts/1")
	assert.JSONEq(t, `{"properties":{"name":"ours","note":"ours"}}`, patches[0].Text)
	assert.JSONEq(t, `{"properties":{"name":"theirs","note":null}}`, patches[1].Text)
}

func TestARestoreClearsNestedFieldsThatWereMergedIn(t *testing.T) {
	for _, settings := range []string{stripe, rest + ", update: {method: PATCH}"} {
		r := newRig(t, settings)
		r.Set(`{"id":"1","metadata":{"theirs":"a","ours":"b"}}`)
		restore := r.current(`{"id":"1"}`)
		restore.Restore, restore.Record = true, object(`{"metadata":{"theirs":"a"}}`)
		r.succeeds(r.write(restore)...)
		r.holds("1", `{"id":"1","metadata":{"theirs":"a"}}`)
	}
}

func TestABodyThatFailsFailsItsItem(t *testing.T) {
	r := newRig(t, rest+`, body: 'error("no good")'`)
	r.fails(r.write(keyed(`{"id":1}`))[0], item.Mapping, false, "update.body: error: no good")
}

func TestOutcomeJudgesEachReply(t *testing.T) {
	r := newRig(t, rest+`, outcome: 'if $status == 403 and $method == "GET" then "missing" elif .busy then "retry" elif .problem then error(.problem) else null end'`)
	r.Next("GET /records/1", answering(403, ""))
	assert.Equal(t, []result{{Done: true, Absence: "403  "}}, r.read(keyed(`{"id":1}`)))
	r.Next("PUT /records/1", answering(200, `{"busy":true}`), answering(200, `{"problem":"too long"}`))
	r.fails(r.write(keyed(`{"id":1}`))[0], item.Rejected, false, "too long")
}

func TestAReadFromAListPicksItsOwnKey(t *testing.T) {
	r := newRig(t, rest+`, read: {url: "${API}/records?id={id}", items: .}`)
	r.Set(`{"id":1}`)
	r.Set(`{"id":2}`)
	assert.Equal(t, []result{{Done: true, Record: object(`{"id":2}`), Raw: object(`{"id":2}`)}, {Done: true}}, r.read(keyed(`{"id":2}`), keyed(`{"id":3}`)))
}

func TestASoftDelete(t *testing.T) {
	r := newRig(t, rest+`, delete: {method: POST, body: '{active: false}'}, record: 'select(.active != false)'`)
	r.Set(`{"id":1,"name":"a"}`)
	r.Next("POST /records/1", (*call).Lose)
	r.succeeds(r.remove(r.current(`{"id":1}`))...)
	r.holds("1", `{"id":1,"name":"a","active":false}`)
	assert.Equal(t, []result{{Done: true, Raw: r.All()["1"]}}, r.read(keyed(`{"id":1}`)))
}

func TestAnEditBetweenReadAndWriteIsAConflict(t *testing.T) {
	r := newRig(t, rest)
	for _, change := range []func(...request) []result{r.write, r.remove} {
		r.Set(`{"id":1,"name":"a"}`)
		q := r.current(`{"id":1,"name":"ours"}`)
		r.Set(`{"id":1,"name":"edited"}`)
		r.fails(change(q)[0], item.Conflict, false, "changed between our read and our write")
		r.holds("1", `{"id":1,"name":"edited"}`)
	}
}

func TestIfMatchAfterAnUnansweredAttempt(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r := newRig(t, rest)
		// write loses the first attempt, after which the API holds the given record.
		write := func(then string) result {
			r.Set(`{"id":1,"name":"a"}`)
			r.Next("PUT /records/1", func(c *call) { r.Set(then); c.Drop() })
			return r.write(r.current(`{"id":1,"name":"ours"}`))[0]
		}
		r.succeeds(write(`{"id":1,"name":"ours","version":2}`))
		r.fails(write(`{"id":1,"name":"OURS"}`), item.Unavailable, true, "may be the write itself")
		r.fails(write(`{"id":1,"name":"a","note":"edited"}`), item.Conflict, true, "changed between")

		r.Next("DELETE /records/1", (*call).Lose)
		r.succeeds(r.remove(r.current(`{"id":1}`))...)
		assert.Empty(t, r.All())
	})
}

func TestIfMatchNeedsAStrongTagOfTheSameResource(t *testing.T) {
	for settings, tag := range map[string]string{
		rest: `W/"1"`, rest + ", if_match: false": `"1"`, rest + `, read: {url: "${API}/view/{id}"}`: `"1"`,
	} {
		r := newRig(t, settings)
		r.On(answering(200, `{"id":1}`, "ETag", tag))
		r.succeeds(r.write(r.current(`{"id":1}`))...)
		assert.Empty(t, r.Calls("PUT /records/1")[0].Header.Get("If-Match"), settings)
	}
}

func TestTagsAreBounded(t *testing.T) {
	var tags etags
	for i := range 3 * maxTags {
		tags.keep(item.HashText(fmt.Sprint(i)), `"a"`)
	}
	assert.Equal(t, 2*maxTags, len(tags.newer)+len(tags.older))
	assert.Equal(t, `"a"`, tags.take(item.HashText(fmt.Sprint(maxTags))))
}
