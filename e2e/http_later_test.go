package e2e

import (
	"fmt"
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

func TestAFailedTaskThatAppliedAPartOfItsBatchIsUndone(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	for id := range 3 {
		api.Set(fmt.Sprintf(`{"id":%d,"n":%[1]d,"name":"theirs"}`, id+1))
	}
	before := api.All()
	api.On(func(c *apitest.Call) {
		switch {
		case c.Method == http.MethodPost && strings.Contains(c.Text, apitest.Bad):
			c.Quietly()
			c.Answer(http.StatusAccepted, "", "Location", "/failed")
		case c.URL.Path == "/failed":
			c.Answer(http.StatusOK, `{"status":"failed","result":{"error":"name is not allowed"}}`)
		default:
			c.Apply()
		}
	})
	p := things(t, api, `batch: {update: {url: "${API}/batch/upsert", body: '{inputs: .}', items: .results}}, `+apitest.Await)
	p.lines("things", `{"id":1,"n":1,"name":"a"}`, `{"id":2,"n":2,"name":"b"}`, `{"id":3,"n":3,"name":"bad"}`)
	p.jetferry("run").is(3, counts{"updated": 2, "failed": 1})
	p.jetferry("rollback", "things").exits(0)
	assert.Equal(t, before, api.All())
}

func TestResolveDoesNotDropATaskThatIsRunning(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	api.On(func(c *apitest.Call) {
		if strings.HasPrefix(c.URL.Path, "/tasks/") {
			c.Answer(http.StatusOK, `{"status":"queued"}`)
		} else {
			apitest.Later(c)
		}
	})
	p := things(t, api, "create: {}, "+strings.Replace(apitest.Await, "{key", "{timeout: 100ms, key", 1))
	p.lines("things", `{"n":1,"name":"a"}`)
	p.jetferry("run").is(3, counts{"failed": 1})
	p.jetferry("resolve", "things", "--id", "1", "--absent").exits(1).says("still running")
}

func TestAnOldUploadStaysUntilTheNewOneIsThere(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	p := things(t, api, `update: {method: PATCH}, create: {url: "${API}/uploads", format: multipart}, content: {file: {path: "in/{path}"}},
		find: {url: "${API}/records?email={email}", consistent: true, exact: true}`)
	p.lines("things", `{"n":"1","path":"a","email":"a"}`)
	files := func() (texts []string) {
		for id := range api.All() {
			texts = append(texts, api.File(id).Text)
		}
		return texts
	}
	refuse := func(status int) func(*apitest.Call) { return func(c *apitest.Call) { c.Answer(status, "no") } }
	p.write("in/a", "1")
	p.jetferry("run").is(0, counts{"created": 1})

	p.write("in/a", "22")
	api.Next("POST /uploads", refuse(http.StatusRequestEntityTooLarge))
	p.jetferry("run").is(3, counts{"failed": 1})
	assert.Equal(t, []string{"1"}, files())
	// The new record is told from the old, which has the same match.
	api.Next("POST /uploads", (*apitest.Call).Lose)
	p.jetferry("run").is(0, counts{"updated": 1})
	assert.Equal(t, []string{"22"}, files())

	p.write("in/a", "333")
	api.Next("POST /uploads", refuse(http.StatusConflict))
	p.jetferry("run").is(0, counts{"updated": 1})
	assert.Equal(t, []string{"333"}, files())
}
