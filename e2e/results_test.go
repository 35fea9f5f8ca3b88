package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type published struct {
	ID, Migration, Kind, State, Reason string
	Run, Created, Deleted, Pending     int
}

// awaitResults gives all results of the namespace, once there are at least n.
func (c client) awaitResults(n int) (list []published) {
	c.t.Helper()
	stream := must(c.Stream(c.t.Context(), "jetferry-results"))
	await(c.t, "results", func() bool { return must(stream.Info(c.t.Context())).State.Msgs >= uint64(n) })
	for seq := stream.CachedInfo().State.FirstSeq; seq <= stream.CachedInfo().State.LastSeq; seq++ {
		m := must(stream.GetMsg(c.t.Context(), seq))
		var result published
		require.NoError(c.t, json.Unmarshal(m.Data, &result))
		assert.Equal(c.t, "jetferry.results."+result.Migration, m.Subject)
		list = append(list, result)
	}
	return list
}

func TestEveryCommandGetsAResult(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2},{"id":3}]`)
	nats := r.onNATS()
	r.jetferry("run").exits(0)
	nats.command(`{"id":"x1","ids":["1"]}`)
	nats.command(`{"id":"x2","run":9}`)
	nats.command(`{"id":"x3","everything":true}`)
	must(nats.Publish(t.Context(), "jetferry.rollback.mm", []byte(`{"id":"x4","all":true}`)))
	status := r.status()
	assert.Equal(t, 3, status.Migrations[0].Waiting)
	assert.Equal(t, []string{"mm"}, status.Unknown)
	assert.Contains(t, r.text(0, "status"), "wait for a rollbacker: 3")

	r.serve("rollbacker")
	byID := map[string]published{}
	for _, result := range nats.awaitResults(5) {
		byID[result.ID] = result
	}
	assert.Equal(t, published{Migration: "m", Kind: "migrate", State: "done", Run: 1, Created: 3}, byID[""])
	assert.Equal(t, published{ID: "x1", Migration: "m", Kind: "rollback", State: "done", Run: 2, Deleted: 1}, byID["x1"])
	for id, reason := range map[string]string{"x2": "there is no run 9", "x3": "is no command", "x4": `there is no migration "mm"`} {
		assert.Equal(t, "refused", byID[id].State, id)
		assert.Contains(t, byID[id].Reason, reason)
	}
	await(t, "the commands to go", func() bool {
		status = r.status()
		return status.Migrations[0].Waiting == 0 && status.Unknown == nil
	})
	assert.Contains(t, status.Migrations[0].Refused.Reason, "is no command")
	assert.Len(t, r.api.all(), 2)
	assert.Len(t, nats.awaitResults(5), 5)
}

func TestACommandThatComesAgainGetsTheResultThatWasLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`)
	nats := r.onNATS()
	r.jetferry("run").exits(0)
	nats.command(`{"id":"x1","all":true}`)
	rollbacker := r.serve("rollbacker")
	want := nats.awaitResults(2)[1:]
	rollbacker.kill()

	// That is what a kill between the end of the run and its result leaves.
	require.NoError(t, nats.DeleteStream(t.Context(), "jetferry-results"))
	require.NoError(t, nats.DeleteConsumer(t.Context(), "jetferry-rollback", "rollback-m"))
	r.serve("rollbacker")
	await(t, "the command to go", func() bool { return r.status().Migrations[0].Waiting == 0 })
	assert.Equal(t, want, nats.awaitResults(1))
}

func TestEveryRunHasOneResultWhoeverEndsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`)
	nats := r.onNATS()
	r.discoverer("--no-wait").wait().exits(0)
	r.jetferry("stop").exits(0)
	assert.Len(t, nats.awaitResults(1), 1)

	killed := r.discoverer()
	killed.awaitLog("waiting for a processor")
	killed.kill()
	r.discoverer("--no-wait").wait().exits(0)
	r.serve("processor")
	nats.awaitResults(3)
	r.jetferry("run", "--plan").exits(0)
	r.discoverer().wait().exits(0)

	assert.Equal(t, []published{
		{Migration: "m", Kind: "migrate", Run: 1, State: "stopped", Pending: 2, Reason: "`jetferry stop` was given"},
		{Migration: "m", Kind: "migrate", Run: 2, State: "stopped", Pending: 2, Reason: "run 3 took over"},
		{Migration: "m", Kind: "migrate", Run: 3, State: "done", Created: 2},
		{Migration: "m", Kind: "migrate", Run: 4, State: "done"},
	}, nats.awaitResults(4))
}
