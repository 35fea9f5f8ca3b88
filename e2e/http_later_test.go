package e2e

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
)

// things is a project that writes things.jsonl to an API with these settings.
func things(t *testing.T, api *apitest.API, http string) *project {
	return newProject(t, `
migrations:
  things:
    source: {file: {path: things.jsonl}}
    identity: .n
    destinations:
      api: {http: {url: "${API}/records/{id}", timeout: 2s, `+strings.Join(strings.Fields(http), " ")+`}}
`, "API="+api.URL)
}

func TestAKillWhileWaitingForATaskDoublesNothing(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	var polled atomic.Bool
	api.On(func(c *apitest.Call) {
		if strings.HasPrefix(c.URL.Path, "/tasks/") {
			polled.Store(true)
			c.Answer(http.StatusOK, `{"status":"queued"}`)
		} else {
			apitest.Later(c)
		}
	})
	p := things(t, api, "create: {}, "+apitest.Await)
	p.lines("things", `{"n":1,"name":"a"}`, `{"n":2,"name":"b"}`)
	run := p.start("jetferry", "run")
	await(t, "a poll", polled.Load)
	run.kill()

	api.On(apitest.Later)
	p.jetferry("run").exits(0)
	assert.Len(t, api.Calls("POST /records"), 2)
	assert.Len(t, api.All(), 2)
	p.jetferry("rollback", "things").is(0, counts{"deleted": 2})
	assert.Empty(t, api.All())
}

func TestAnUploadIsSentOnceAndAgainToUndoItsPrune(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	p := things(t, api, `update: {method: PATCH}, create: {url: "${API}/uploads", format: multipart}, content: {file: {path: "in/{path}"}}`)
	p.lines("things", `{"n":"1","path":"a"}`, `{"n":"2","path":"b"}`)
	require.NoError(t, os.Mkdir(p.path("in"), 0o700))
	p.write("in/a", "one")
	assert.Contains(t, p.jetferry("check").stdout, "1 of the first 2 files")
	p.jetferry("run", "--plan").is(3, counts{"read": 2, "created": 1, "failed": 1})
	assert.Empty(t, api.Calls("POST /uploads"))
	p.write("in/b", "two")
	p.jetferry("run").exits(0)

	p.lines("things", `{"n":"1","path":"a"}`)
	p.jetferry("run", "--prune", "--force").exits(0)
	assert.Len(t, api.Calls("POST /uploads"), 2)
	p.jetferry("rollback", "things", "--run", "2").is(0, counts{"restored": 1})
	var texts []string
	for _, id := range slices.Sorted(maps.Keys(api.All())) {
		texts = append(texts, api.File(id).Text)
	}
	assert.Equal(t, []string{"one", "two"}, texts)
}
