package httpdest

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
)

const awaited = ", " + apitest.Await

func awaitRig(t *testing.T, http string, beside ...string) rig {
	r := newRig(t, http, beside...)
	r.On(apitest.Later)
	return r
}

// await waits for the tasks of some results, as the engine does.
func (r rig) await(requests []request, accepted []result) []result {
	r.t.Helper()
	for i, got := range accepted {
		require.True(r.t, got.Unfinished() && got.Task != "", "%+v", got)
		requests[i].Task = got.Task
	}
	return r.must(r.d.Await(r.t.Context(), requests))
}

func (r rig) writeAndAwait(requests ...request) []result {
	r.t.Helper()
	return r.await(requests, r.write(requests...))
}

func TestATaskDecidesItsWrite(t *testing.T) {
	for _, beside := range []string{"owned: false", "owned: true"} {
		r := awaitRig(t, restCreate+awaited, beside)
		creates := []request{person("a"), person(apitest.Bad)}
		accepted := r.write(creates...)
		assert.Empty(t, r.All())
		// Another process takes over.
		r.d = build(t, r.URL, restCreate+awaited, beside)
		got := r.await(creates, accepted)
		r.made(creates[0], got[0])
		r.fails(got[1], item.Rejected, false, "its task failed: name is not allowed")
		assert.Empty(t, got[1].Task)

		deletes := []request{{Key: got[0].Key}}
		r.succeeds(r.await(deletes, r.remove(deletes...))...)
		assert.Empty(t, r.All())
	}
}

func TestTheRecordsOfABatchShareTheirPolls(t *testing.T) {
	r := awaitRig(t, restBatch+`, await: {url: "${API}/tasks/{id}", outcome: '"ok"'}`, "owned: true")
	r.succeeds(r.writeAndAwait(keyed(`{"id":1}`), keyed(`{"id":2}`), keyed(`{"id":3}`))...)
	assert.Len(t, r.All(), 3)
	assert.Len(t, r.Calls("GET /tasks/1"), 1)
}

func TestABatchOfCreatesGetsItsKeysFromTheTask(t *testing.T) {
	r := awaitRig(t, hubSpotBatch+`, await: {key: '.result.results | map(.properties + {id})', outcome: '"ok"'}`, "owned: true", byEmail)
	creates := people(3)
	for i, got := range r.writeAndAwait(creates...) {
		r.made(creates[i], got)
	}
}

func TestATaskIsKeptForAsLongAsItMayRun(t *testing.T) {
	for _, c := range []struct {
		poll     func(*call)
		category item.Category
		says     string
		kept     bool
	}{
		{answering(http.StatusOK, `{"status":"queued"}`), item.Unavailable, "await.timeout", true},
		{answering(http.StatusOK, `["no object"]`), item.Rejected, "does not fit", true},
		{answering(http.StatusForbidden, ""), item.Rejected, "403", true},
		{answering(http.StatusFound, "", "Location", apitest.New(t).URL), item.Rejected, "redirected", true},
		{answering(http.StatusNotFound, ""), item.Ambiguous, "unknown or has expired", false},
	} {
		r := awaitRig(t, restCreate+awaited)
		if c.kept {
			r.d.settings.Await.Timeout = time.Nanosecond
		}
		accepted := r.write(person("a"))
		r.On(c.poll)
		got := r.await([]request{person("a")}, accepted)[0]
		r.fails(got, c.category, true, c.says)
		assert.Equal(t, c.kept, got.Task != "", c.says)
	}
}

func TestATaskHoldsNoCredentialsAndStaysAtTheOrigin(t *testing.T) {
	r := newRig(t, rest+awaited)
	r.On(answering(http.StatusAccepted, "", "Location", "/tasks/1?sig=let-me-in"))
	accepted := r.write(keyed(`{"id":1}`))
	assert.NotContains(t, accepted[0].Task, "let-me-in")
	r.On(answering(http.StatusOK, `{"status":"done"}`))
	r.succeeds(r.await([]request{keyed(`{"id":1}`)}, accepted)...)
	assert.Equal(t, "sig=let-me-in", r.Calls("GET /tasks/1")[0].URL.RawQuery)

	r.On(answering(http.StatusAccepted, "", "Location", apitest.New(t).URL+"/tasks/1"))
	r.fails(r.write(keyed(`{"id":1}`))[0], item.Rejected, true, "not at the destination's host")
}

func TestAnEmptyFindProvesNothingWhileATaskMayRun(t *testing.T) {
	r := awaitRig(t, restSure+awaited)
	assert.False(t, r.d.Traits().Traceable)
	r.fails(r.trace(person("a")), item.Ambiguous, true, "a task may still make it")
}

func TestACreateThatIsRepeatedUnderItsTokenIsAwaited(t *testing.T) {
	r := awaitRig(t, rest+`, create: {idempotency_header: X-Token}`+awaited)
	r.made(person("a"), r.trace(person("a")))
}

func TestTheIDOfATaskIsNotTakenForAKey(t *testing.T) {
	const noKey = `, await: {outcome: '"ok"'}`
	r := awaitRig(t, restCreate+noKey)
	r.fails(r.writeAndAwait(person("a"))[0], item.Ambiguous, true, "await.key")
	r = awaitRig(t, restFind+noKey)
	r.made(person("a"), r.writeAndAwait(person("a"))[0])
}

func TestThenUpdateFollowsTheTaskButNotInALaterRun(t *testing.T) {
	r := awaitRig(t, rest+`, update: {method: PATCH}, create: {then_update: true}`+awaited)
	creates := people(2)
	creates[0].Item = "1"
	r.succeeds(r.writeAndAwait(creates[:1]...)...)
	r.succeeds(r.writeAndAwait(creates[1:]...)...)
	assert.Len(t, r.Calls("PATCH /records/1001"), 1)
	assert.Empty(t, r.Calls("PATCH /records/1002"))
}

func TestATaskThatMovesNothingFails(t *testing.T) {
	r := awaitRig(t, rest+`, update: {method: PATCH, body: '{name}'}, create: {url: "${API}/records?issue={issue}", body: '{name}'}`+awaited)
	creates := []request{{Record: object(`{"issue":1,"name":"a"}`)}}
	accepted := r.write(creates...)
	r.succeeds(r.await(creates, accepted)...)
	update := r.current(`{"id":1001,"issue":2,"name":"a"}`)
	update.Receipt = accepted[0].Receipt
	r.fails(r.writeAndAwait(update)[0], item.Rejected, true, "was created with issue 1")
}
