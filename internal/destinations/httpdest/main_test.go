package httpdest

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/filesource"
)

const (
	rest       = `url: "${API}/records/{id}"`
	restCreate = rest + `, create: {}`
	restFind   = restCreate + `, find: {url: "${API}/records?email={email}"}`
	restSure   = restCreate + `, find: {url: "${API}/records?email={email}", consistent: true}`
	restBatch  = rest + `, batch: {size: 10,
		read: {url: "${API}/batch/read", body: '{inputs: .}', items: .results},
		update: {url: "${API}/batch/upsert", body: '{inputs: .}', items: .results},
		delete: {url: "${API}/batch/delete", body: '{inputs: .}', items: .results}}`
	stripe       = apitest.Stripe + `, create: {idempotency_header: Idempotency-Key}`
	stripeSure   = stripe + `, find: {url: "${API}/v1/customers?email={email}", items: .data, consistent: true}`
	hubSpot      = apitest.HubSpot + `, create: {}, ` + apitest.HubSpotFind + `, consistent: true}`
	hubSpotBatch = hubSpot + ", " + apitest.HubSpotBatch
	hubSpotLags  = apitest.HubSpot + ", " + apitest.HubSpotFind + "}, " + apitest.HubSpotBatch
	byEmail      = "match: [email]"
)

type (
	request = connector.Request
	result  = connector.Result
	call    = apitest.Call
)

// build makes a destination from the settings under `http`, and any beside it.
func build(t *testing.T, address, http string, beside ...string) *destination {
	t.Helper()
	settings := strings.Join(append(beside, "concurrency: 4", "retries: 2", "http: {"+strings.Join(strings.Fields(http), " ")+"}"), ", ")
	text := "vars: {api: '${API}'}\nmigrations: {m: {source: {file: {path: a.json}}, identity: .id, destinations: {d: {" + settings + "}}}}"
	file, err := registry.Parse("jetferry.yaml", []byte(text), func(string) (string, bool) { return address, true })
	require.NoError(t, err)
	def := file.Migrations[0].Destinations[0]
	built, err := def.Open(connector.Standalone(def.Options()))
	require.NoError(t, err)
	d := built.(*destination)
	// The wait for a request that was cut off is short here, though the timeout is not.
	d.traits.WriteTimeout = time.Millisecond
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// A rig is a destination at an API of its own.
type rig struct {
	*apitest.API
	t *testing.T
	d *destination
}

func newRig(t *testing.T, http string, beside ...string) rig {
	t.Helper()
	api := apitest.New(t)
	return rig{api, t, build(t, api.URL, http, beside...)}
}

func object(text string) item.Object {
	v, err := item.Decode([]byte(text))
	if err != nil {
		panic(err)
	}
	return v.(item.Object)
}

// person is the create of a record whose address is made of its name.
func person(name string) request {
	match := item.Object{"email": name + "@x.test"}
	return request{Record: overlay(match, item.Object{"name": name}), Match: match, Token: rand.Text(), Sent: time.Now()}
}

func people(n int) (list []request) {
	for i := range n {
		list = append(list, person(fmt.Sprint("p", i)))
	}
	return list
}

func keyed(record string) request {
	return request{Key: pick(object(record), []string{"id"}), Record: object(record)}
}

func (r rig) must(results []result, err error) []result {
	r.t.Helper()
	require.NoError(r.t, err)
	return results
}

func (r rig) read(requests ...request) []result {
	r.t.Helper()
	return r.must(r.d.Read(r.t.Context(), requests))
}

func (r rig) write(requests ...request) []result {
	r.t.Helper()
	return r.must(r.d.Write(r.t.Context(), requests))
}

func (r rig) remove(requests ...request) []result {
	r.t.Helper()
	return r.must(r.d.Delete(r.t.Context(), requests))
}

func (r rig) trace(create request) result {
	r.t.Helper()
	return r.must(r.d.Trace(r.t.Context(), []request{create}))[0]
}

// current reads a record first, as the engine does.
func (r rig) current(record string) request {
	r.t.Helper()
	q := keyed(record)
	q.Current = r.read(q)[0].Record
	return q
}

func (r rig) holds(id, record string) {
	r.t.Helper()
	require.Equal(r.t, object(record), r.All()[id])
}

func (r rig) succeeds(results ...result) {
	r.t.Helper()
	for _, got := range results {
		require.Nil(r.t, got.Failure)
		require.False(r.t, got.Unfinished())
	}
}

// made checks that a create succeeded, and that its key names its own record.
func (r rig) made(create request, got result) {
	r.t.Helper()
	r.succeeds(got)
	require.Equal(r.t, create.Record["name"], r.All()[text(got.Key["id"])]["name"])
}

func (r rig) fails(got result, category item.Category, unsure bool, says string) {
	r.t.Helper()
	require.NotNil(r.t, got.Failure)
	require.Contains(r.t, got.Failure.Message, says)
	require.Equal(r.t, category, got.Failure.Category, got.Failure.Message)
	require.Equal(r.t, unsure, got.Unsure, "whether it is in doubt")
}

func answering(status int, body string, header ...string) func(*call) {
	return func(c *call) { c.Answer(status, body, header...) }
}

// masking carries a call out, but gives another reply.
func masking(status int, body string, header ...string) func(*call) {
	return func(c *call) {
		c.Quietly()
		c.Answer(status, body, header...)
	}
}

// editing carries a call out, and changes its JSON reply.
func editing(edit func(reply item.Object)) func(*call) {
	return func(c *call) {
		recorded := c.Quietly()
		reply := object(recorded.Body.String())
		edit(reply)
		body, _ := item.Encode(reply)
		c.Answer(recorded.Code, string(body))
	}
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("file", filesource.New)},
	Destinations: []definition.Kind{definition.DestinationKind("http", New)},
}
