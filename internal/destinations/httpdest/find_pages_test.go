package httpdest

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
)

// pagedRig answers find with the reply that is listed for its query, and else with an empty list.
func pagedRig(t *testing.T, find string, replies map[string]string, beside ...string) rig {
	r := newRig(t, restCreate+`, find: {url: "${API}/list", `+find+`}`, append(beside, byEmail)...)
	r.Set(`{"id":1,"email":"a@x.test"}`)
	r.On(func(c *call) {
		if c.URL.Path != "/list" {
			c.Apply()
			return
		}
		body, link, _ := strings.Cut(cmp.Or(replies[c.URL.RawQuery+c.Text], "[]"), " Link: ")
		c.Answer(http.StatusOK, body, "Link", link)
	})
	return r
}

const hit, miss, otherMiss = `[{"id":1,"email":"a@x.test"}]`, `[{"id":2,"email":"b@x.test"}]`, `[{"id":3,"email":"c@x.test"}]`

func TestFindReadsEveryPage(t *testing.T) {
	for find, replies := range map[string]map[string]string{
		"":                                     {"": miss + ` Link: <?p=2>; rel="next"`, "p=2": hit},
		"items: .rows":                         {"": `{"rows":` + miss + `,"links":{"next":"?p=2"}}`, "p=2": `{"rows":` + hit + `}`},
		"paginate: {type: page}":               {"": miss, "page=1": miss, "page=2": hit},
		"paginate: {type: page, param: from0}": {"": miss, "from0=1": hit},
		"paginate: {type: offset}, items: 'map(select(.id != 2))'": {"offset=0": miss, "offset=1": hit},
		"paginate: {type: cursor, next: .at}, items: .rows, body: '{at: $cursor}'": {
			`{"at":null}`: `{"rows":` + miss + `,"at":"x"}`, `{"at":"x"}`: `{"rows":` + hit + `}`,
		},
	} {
		r := pagedRig(t, find, replies)
		assert.Equal(t, object(`{"id":1,"email":"a@x.test"}`), r.read(person("a"))[0].Record, find)
		none := r.read(person("z"))[0]
		r.succeeds(none)
		assert.Nil(t, none.Record)
	}
}

func TestPagesThatWereNotAllReadProveNothing(t *testing.T) {
	r := pagedRig(t, "max_pages: 2, paginate: {type: offset}", map[string]string{"offset=0": miss, "offset=1": otherMiss, "offset=2": hit})
	r.fails(r.read(person("a"))[0], item.Rejected, false, "max_pages is 2")
	r = pagedRig(t, "paginate: {type: offset}", map[string]string{"offset=0": miss, "offset=1": miss})
	r.fails(r.read(person("a"))[0], item.Rejected, false, "came twice")
	r = pagedRig(t, "", map[string]string{"": miss + ` Link: <` + apitest.New(t).URL + `>; rel="next"`})
	r.fails(r.read(person("a"))[0], item.Rejected, false, "next link leads to")
}

func TestFindMayIgnoreCase(t *testing.T) {
	r := newRig(t, restFind, "ignore_case: true")
	r.Set(`{"id":1,"email":"U7@x.test"}`)
	assert.Equal(t, "U7@x.test", r.read(person("u7"))[0].Record["email"])
	names, err := r.d.Canonical(t.Context(), []item.Object{person("u7").Match, person("U7").Match})
	require.NoError(t, err)
	assert.Equal(t, names[0], names[1])
}

func TestAFieldInThePathOfFindOnlySaysWhereToLook(t *testing.T) {
	const comments = rest + `, create: {url: "${API}/issues/{issue}/comments"}, find: {url: "${API}/issues/{issue}/comments", consistent: true}`
	r := newRig(t, comments, byEmail)
	assert.Equal(t, []string{"issue"}, r.d.Traits().Unread)
	r.Set(`{"id":1,"email":"a@x.test"}`)
	r.Next("GET /issues/5/comments", answering(http.StatusOK, hit), answering(http.StatusOK, miss), answering(http.StatusOK, miss))
	sought := request{Match: object(`{"issue":5,"email":"a@x.test"}`)}
	assert.NotNil(t, r.read(sought)[0].Record)
	absent := r.trace(sought)
	r.succeeds(absent)
	assert.Nil(t, absent.Key)

	r = newRig(t, comments)
	r.On(answering(http.StatusOK, hit))
	r.fails(r.read(request{Match: object(`{"issue":5}`)})[0], item.Rejected, false, `has the field "issue"`)
}
