package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/apptest"
)

// A searchRig is the recipe, between the demo API and a real Meilisearch.
type searchRig struct {
	recipe
	client apptest.Client
}

// send changes a record of the demo API.
func (r searchRig) send(method, path, body string) {
	reply, err := http.DefaultClient.Do(must(http.NewRequest(method, r.url+"/"+path, strings.NewReader(body))))
	require.NoError(r.t, err)
	defer reply.Body.Close()
	require.Less(r.t, reply.StatusCode, 300)
}

func (r searchRig) addShop(id int) {
	r.send("PUT", fmt.Sprint("old/shops/", id), fmt.Sprintf(`{"id": %d, "code": "K%[1]d", "name": "Kiosk %d"}`, id, id%7))
	r.send("PUT", fmt.Sprint("old/places/", id), fmt.Sprintf(`{"id": %d, "shop": "K%[1]d", "city": "Lisbon", "lat": 38.%[1]d1, "lng": -9.14}`, id))
}

// documents gives the whole index, once Meilisearch has no task left.
func (r searchRig) documents() []map[string]any {
	var list struct{ Results []map[string]any }
	await(r.t, "Meilisearch's tasks", func() bool {
		var tasks struct{ Results []json.RawMessage }
		r.client.JSON("GET", "/tasks?statuses=enqueued,processing", "", &tasks)
		return len(tasks.Results) == 0
	})
	r.client.JSON("GET", "/indexes/shops/documents?limit=1000", "", &list)
	return list.Results
}

// holdsShops checks that the store has each shop once, and the index the documents from before and each shop
// but the rejected one, under its id at the store.
func (r searchRig) holdsShops(before []map[string]any, rejected string) {
	r.t.Helper()
	all, places, ids := r.collections(), map[any]map[string]any{}, map[any]any{}
	for _, place := range all["old/places"] {
		places[place["shop"]] = place
	}
	for _, stored := range all["new/shops"] {
		ids[stored["code"]] = stored["id"]
	}
	var records, documents []map[string]any
	for _, shop := range all["old/shops"] {
		code, place := shop["code"], places[shop["code"]]
		records = append(records, map[string]any{"id": ids[code], "code": code, "name": shop["name"], "city": place["city"]})
		if code != rejected {
			documents = append(documents, map[string]any{"id": ids[code], "name": shop["name"], "_geo": map[string]any{"lat": place["lat"], "lng": place["lng"]}})
		}
	}
	require.ElementsMatch(r.t, records, all["new/shops"])
	require.ElementsMatch(r.t, append(documents, before...), r.documents())
}

func TestAppMeilisearch(t *testing.T) {
	needsApps(t)
	require.NoError(t, build("../examples/demoapi"))
	meili, k := apptest.StartMeilisearch(t), newKiller(t)
	p := appProject(t, "meilisearch", "MEILI="+k.proxy(meili.URL), "MEILI_KEY="+meili.Key)
	demo := p.serve("demoapi", "-port", "0")
	api := regexp.MustCompile(`http://\S+`).FindString(demo.stderr.String())
	p = p.with("API=" + k.proxy(api))
	r := searchRig{recipe{p, demo, api}, meili.Client(t)}
	for id := 101; id <= 242; id++ {
		r.addShop(id)
	}
	// Meilisearch looks at _geo only where it can filter or sort by it.
	r.client.JSON("PATCH", "/indexes/shops/settings", `{"sortableAttributes": ["_geo"]}`, nil)
	r.client.JSON("POST", "/indexes/shops/documents", `[{"id": "theirs", "name": "Head office"}]`, nil)
	storeBefore, before := r.destinations(), r.documents()

	assert.Empty(t, k.during(writeRequests, func() {
		p.jetferry("check").exits(0)
		p.jetferry("run", "--plan").is(0, counts{"created": 150})
	}))

	k.kill(p, killPoint{"POST /new/shops", 30, true}, "run")
	k.kill(p, killPoint{"POST /new/shops", 30, false}, "run")
	k.kill(p, killPoint{"POST /indexes/", 2, true}, "run")
	k.kill(p, killPoint{"GET /tasks/", 3, false}, "run")
	k.kill(p, killPoint{"GET /tasks/", 6, true}, "run")
	p.jetferry("run").exits(3)
	r.holdsShops(before, "OSL")
	failure := p.failure("shops")
	assert.Equal(t, "OSL", failure.Identity)
	assert.Equal(t, "rejected", failure.Error.Category)
	assert.Contains(t, failure.Error.Message, "Could not parse latitude")

	// Only the rejected document is tried again.
	assert.Equal(t, []string{"POST /indexes/shops/documents?primaryKey=id"}, k.during(writeRequests, func() {
		p.jetferry("run").is(3, counts{"unchanged": 149, "failed": 1})
	}))
	r.patch("old/places/23", `{"lat": 59.91}`)
	p.jetferry("run").exits(0)
	r.holdsShops(before, "")
	assert.Empty(t, k.during(writeRequests, func() { p.jetferry("run").is(0, counts{"unchanged": 150}) }))

	for id := 101; id <= 110; id++ {
		r.patch(fmt.Sprint("old/shops/", id), `{"name": "Café"}`)
		r.patch(fmt.Sprint("old/places/", id+10), `{"city": "Porto", "lat": 41.15}`)
		r.send("DELETE", fmt.Sprint("old/shops/", id+20), "")
		r.addShop(id + 200)
	}
	k.kill(p, killPoint{"GET /tasks/", 1, true}, "run", "--prune", "--full")
	k.kill(p, killPoint{"POST .*/delete-batch", 1, true}, "run", "--prune", "--full")
	p.jetferry("run", "--prune", "--full").exits(0)
	r.holdsShops(before, "")
	p.jetferry("verify").exits(0)

	k.kill(p, killPoint{"GET /tasks/", 1, false}, "rollback", "--all")
	k.kill(p, killPoint{"DELETE /new/shops/", 100, true}, "rollback", "--all")
	p.jetferry("rollback", "--all").exits(0)
	assert.Equal(t, storeBefore, r.destinations())
	assert.Equal(t, before, r.documents())
}
