package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
)

const (
	createByToken = apitest.Stripe + ", create: {idempotency_header: Idempotency-Key}"
	createAndFind = `url: "${API}/records/{id}", update: {method: PATCH}, create: {}, find: {url: "${API}/records?email={email}", consistent: true}`
	createInBatch = apitest.HubSpot + ", " + apitest.HubSpotFind + ", consistent: true}, " + apitest.HubSpotBatch
)

// A createRig is a migration named m from source.jsonl to an API that assigns keys.
type createRig struct {
	*project
	api *apitest.API
}

func newCreateRig(t *testing.T, items int, http string, settings ...string) createRig {
	r := createRig{api: apitest.New(t)}
	r.project = newProject(t, createDefinition(http, settings...), "API="+r.api.URL)
	var lines strings.Builder
	for id := 1; id <= items; id++ {
		fmt.Fprintf(&lines, "{\"id\":%d,\"name\":\"A%[1]d\"}\n", id)
	}
	r.write("source.jsonl", lines.String())
	return r
}

// createDefinition maps a number, which a form turns into text, and a field that no record had before.
func createDefinition(http string, settings ...string) string {
	return rigDefinition(append([]string{
		"source: {file: {path: source.jsonl}}", "to concurrency: 2", `to map: '{name, email: "\(.id)@x.test", number: .id}'`,
		`to http: {timeout: "${TIMEOUT:-10s}", ` + strings.Join(strings.Fields(http), " ") + "}",
	}, settings...)...)
}

// names gives the name in the record of each item, and fails if an item has two.
func (r createRig) names() map[int]string {
	names := map[int]string{}
	for _, record := range r.api.All() {
		var id int
		if _, err := fmt.Sscanf(record["email"].(string), "%d@", &id); err == nil {
			require.NotContains(r.t, names, id, "the item has two records")
			names[id] = record["name"].(string)
		}
	}
	return names
}

func changes(c *apitest.Call) bool {
	return c.Method != http.MethodGet && !strings.HasSuffix(c.URL.Path, "/read") && !strings.HasSuffix(c.URL.Path, "/search")
}

func TestCrashWithAssignedKeys(t *testing.T) {
	t.Parallel()
	const items = 30
	for name, c := range map[string]struct {
		http     string
		settings []string
		writes   int32
	}{
		// A name ends in the protocol of its server.
		"token/https": {createByToken, nil, items / 2},
		"find/h2":     {createAndFind, []string{"to match: [email]"}, items / 2},
		"batch/http":  {createInBatch, []string{"to match: [email]"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCreateRig(t, 0, c.http, append(c.settings, "to retries: 20")...)
			r.api.Set(`{"id":"900","email":"other@x.test","name":"theirs"}`)
			for id := 5; id <= items && c.settings != nil; id += 5 {
				r.api.Set(fmt.Sprintf(`{"id":"%d","email":"%[1]d@x.test","name":"theirs","price":1.50}`, id))
			}
			crashTest(t, crashTarget{
				project: r.with("TIMEOUT=1s"), items: items, rounds: 3, names: r.names,
				snapshot: func() string { return fmt.Sprint(r.api.All()) },
				arm: func(random *rand.Rand, kill func()) bool {
					var writes atomic.Int32
					fatal, applied := random.Int32N(c.writes)+1, random.IntN(3) > 0
					r.api.On(func(call *apitest.Call) {
						if changes(call) && writes.Add(1) == fatal {
							if kill(); !applied {
								call.Answer(http.StatusTooManyRequests, "")
								return
							}
						}
						call.Apply()
					})
					return true
				},
			})
		})
	}
}

func TestRunRollBackRunCreatesAgainDespiteCachedReplies(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 3, createByToken)
	for range 2 {
		r.jetferry("run").is(0, counts{"created": 3})
		require.Equal(t, map[int]string{1: "A1", 2: "A2", 3: "A3"}, r.names())
		r.jetferry("rollback", "m").is(0, counts{"deleted": 3})
		require.Empty(t, r.api.All())
	}
}

func TestRollbackAfterALostReply(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{createByToken, createAndFind} {
		r := newCreateRig(t, 1, settings, "to retries: 0")
		// After the create, the API cannot be asked what became of it.
		r.api.On(func(c *apitest.Call) {
			if len(r.api.All()) == 0 && !changes(c) {
				c.Apply()
				return
			}
			c.Quietly()
			c.Answer(http.StatusServiceUnavailable, "")
		})
		r.jetferry("run").is(3, counts{"failed": 1})
		require.Equal(t, "ambiguous", r.failure("m").Error.Category)
		require.Len(t, r.api.All(), 1)

		r.api.On(nil)
		r.jetferry("rollback", "m").is(0, counts{"deleted": 1})
		assert.Empty(t, r.api.All())
	}
}

func TestATokenThatWasNeverSentIsNotTrusted(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 1, apitest.Stripe+", create: {}")
	r.api.Next("POST /v1/customers", func(c *apitest.Call) {
		c.Quietly()
		c.Answer(http.StatusInternalServerError, "")
	})
	r.jetferry("run").is(3, counts{"failed": 1})
	r.define(createDefinition(createByToken))
	r.jetferry("run").is(3, counts{"failed": 1})
	assert.Len(t, r.api.All(), 1)
}

func TestAKillWithNoWayToFindACreate(t *testing.T) {
	t.Parallel()
	const items = 14
	r := newCreateRig(t, items, `url: "${API}/records/{id}", create: {}`)
	// killAt kills a run at its nth create, which is stored or not. Later ones never are.
	killAt := func(n int32, stored bool) {
		var posts atomic.Int32
		started := make(chan *process, 1)
		r.api.On(func(c *apitest.Call) {
			if !changes(c) {
				c.Apply()
				return
			}
			switch post := posts.Add(1); {
			case post < n:
				c.Apply()
			case post == n:
				if (<-started).signal(syscall.SIGKILL); stored {
					c.Quietly()
				}
				fallthrough
			default:
				<-c.Context().Done()
			}
		})
		proc := r.with("TIMEOUT=1s").start("jetferry", "run")
		started <- proc
		proc.wait().exits(-1)
	}
	killAt(5, true)
	killAt(1, false)
	r.api.On(nil)

	r.jetferry("run").exits(3)
	ambiguous := r.items("m", "--only", "failed")
	require.LessOrEqual(t, len(ambiguous), 4, "two kills, with two creates in flight")
	require.Less(t, len(r.names()), items)
	for _, it := range ambiguous {
		require.Equal(t, "ambiguous", it.Error.Category)
		require.Contains(t, it.Error.Message, "jetferry resolve")
		finding := []string{"--absent"}
		for key, record := range r.api.All() {
			if record["email"] == fmt.Sprint(it.Identity, "@x.test") {
				finding = []string{"--key", key}
			}
		}
		r.jetferry(append([]string{"resolve", "m", "--id", fmt.Sprint(it.Identity)}, finding...)...).exits(0)
	}
	r.jetferry("run").exits(0)
	require.Len(t, r.names(), items)
	r.jetferry("rollback", "m").is(0, counts{"deleted": items})
	assert.Empty(t, r.api.All())
}

func TestARecordMadeUnderAnotherKeyIsRolledBack(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 5, apitest.HubSpot+", create: {}", "to map: .")
	r.jetferry("run").exits(1).says("leave id out of `map`")
	require.Len(t, r.api.All(), 1)
	r.jetferry("rollback", "m").exits(0)
	assert.Empty(t, r.api.All())
}
