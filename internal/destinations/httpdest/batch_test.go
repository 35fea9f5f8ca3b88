package httpdest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

const batchCreate = "POST /contacts/batch/create"

// batchRig is past its first write, which goes alone.
func batchRig(t *testing.T, http string, beside ...string) rig {
	r := newRig(t, http, beside...)
	r.d.visible.Store(true)
	return r
}

func numbered(n int) (list []request) {
	for i := range n {
		list = append(list, keyed(fmt.Sprintf(`{"id":"%d","name":"n%[1]d"}`, i)))
	}
	return list
}

func dropFirstResult(reply item.Object) { reply["results"] = reply["results"].([]any)[1:] }

func TestBatchCreatesPairByMatch(t *testing.T) {
	r := newRig(t, hubSpotBatch, byEmail)
	nameless := person("nameless")
	nameless.Match, nameless.Record["email"] = nil, nil
	creates := append(people(19), person("Ada"), person("Bob"), nameless)
	for i, got := range r.write(creates...) {
		r.made(creates[i], got)
	}
	assert.Len(t, r.Calls(batchCreate), 4, "the first, two of ten, and the one with no address")
}

func TestBatchCreatesNeedSomethingToPairBy(t *testing.T) {
	r := newRig(t, apitest.HubSpot+", "+apitest.HubSpotBatch)
	_, err := r.d.Write(t.Context(), people(2))
	require.ErrorContains(t, err, "set `match`")
	assert.Empty(t, r.All())
}

func TestOneBadRecordFailsAlone(t *testing.T) {
	r, creates := batchRig(t, hubSpotLags, byEmail), people(10)
	creates[6] = person(apitest.Bad)
	results := r.write(creates...)
	r.fails(results[6], item.Rejected, false, "not valid")
	var updates []request
	for i, got := range results {
		if i != 6 {
			r.made(creates[i], got)
			updates = append(updates, request{Key: got.Key, Current: got.Record, Record: item.Object{"name": "new"}})
		}
	}
	assert.Len(t, r.All(), 9)

	updates[8].Record["name"] = apitest.Bad
	results = r.write(updates...)
	r.succeeds(results[:8]...)
	r.fails(results[8], item.Rejected, false, "not valid")
}

func TestARefusedBatchThatMadeSomeRecordsDoublesNone(t *testing.T) {
	refuse := func(r rig) {
		r.Next(batchCreate, func(c *call) {
			r.Set(`{"id":"1","name":"p1","email":"p1@x.test"}`)
			c.Answer(400, "some records are invalid")
		})
	}
	for _, settings := range []string{hubSpotBatch, hubSpotLags} {
		r, creates := batchRig(t, settings, byEmail), people(4)
		refuse(r)
		for i, got := range r.write(creates...) {
			r.made(creates[i], got)
		}
		assert.Len(t, r.All(), 4)
	}

	r := batchRig(t, apitest.HubSpot+", "+apitest.HubSpotBatch, byEmail, "owned: true")
	refuse(r)
	r.fails(r.write(people(4)...)[1], item.Ambiguous, true, "atomic: true")
	assert.Len(t, r.All(), 1)
}

func TestAStalledIndexDoesNotClearARefusedBatch(t *testing.T) {
	r := batchRig(t, hubSpotLags, byEmail)
	r.succeeds(r.write(person("ada"))...)
	r.On(func(c *call) {
		switch c.Route() {
		case batchCreate:
			masking(400, "some records are invalid")(c)
		case "POST /contacts/search":
			c.Answer(200, `{"results":[]}`)
		default:
			c.Apply()
		}
	})
	r.fails(r.write(people(2)...)[0], item.Ambiguous, true, "find.consistent")
	assert.Len(t, r.All(), 3)
}

func TestAnAtomicBatchIsHalved(t *testing.T) {
	r := batchRig(t, apitest.HubSpot+", "+strings.Replace(apitest.HubSpotBatch, "size", "atomic: true, size", 1), byEmail, "owned: true")
	results := r.write(append(people(7), person(apitest.Bad))...)
	r.succeeds(results[:7]...)
	r.fails(results[7], item.Rejected, false, "not valid")
	assert.Len(t, r.Calls(batchCreate), 7)
}

func TestAShortReplyToCreates(t *testing.T) {
	r, creates := batchRig(t, hubSpotLags, byEmail), people(3)
	r.Next(batchCreate, editing(dropFirstResult))
	for i, got := range r.write(creates...) {
		r.made(creates[i], got)
	}

	r = batchRig(t, apitest.HubSpot+", "+apitest.HubSpotBatch, byEmail, "owned: true")
	r.Next(batchCreate, editing(dropFirstResult))
	results := r.write(creates...)
	r.made(creates[0], results[0])
	r.fails(results[2], item.Ambiguous, true, "leaves this record out")
	assert.Len(t, r.Calls(batchCreate), 1)
}

func TestErrorsInsideAReplyToCreates(t *testing.T) {
	r := batchRig(t, hubSpotBatch, byEmail)
	r.Set(`{"id":"7","email":"p1@x.test"}`)
	r.Next(batchCreate, answering(207, `{"results":[{"id":"7","properties":{"email":"p1@x.test"}}],
		"errors":[{"email":"p0@x.test","message":"blocked"},{"message":"over quota"}]}`))
	results := r.write(people(3)...)
	r.fails(results[0], item.Rejected, false, "blocked")
	assert.Equal(t, item.Object{"id": "7"}, results[1].Key)
	r.fails(results[2], item.Rejected, false, "over quota")
}

func TestALostBatchOfCreates(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		for _, fault := range []func(*call){(*call).Lose, (*call).Drop} {
			r, creates := batchRig(t, hubSpotBatch, byEmail), people(5)
			r.Next(batchCreate, fault)
			for i, got := range r.write(creates...) {
				r.made(creates[i], got)
			}
			assert.Len(t, r.All(), 5)
		}
	})
}

func TestTheTokenOfABatchServesOnlyThatBatch(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r, creates := batchRig(t, hubSpotLags+", create: {idempotency_header: Idempotency-Key}", byEmail), people(3)
		r.Next(batchCreate, (*call).Drop)
		r.succeeds(r.write(creates...)...)
		r.fails(r.trace(person("ada")), item.Ambiguous, true, "token of a batch")
		calls := r.Calls(batchCreate)
		require.Len(t, calls, 2)
		assert.Len(t, calls[0].Header.Get("Idempotency-Key"), 32)
		assert.Equal(t, calls[0].Header.Get("Idempotency-Key"), calls[1].Header.Get("Idempotency-Key"))
	})
}

func TestEachUpdateOfABatchHasItsOwnOutcome(t *testing.T) {
	r, updates := batchRig(t, restBatch), numbered(4)
	updates[1].Record["name"], updates[2].Record["error"] = apitest.Bad, "a field like any other"
	r.Next("POST /batch/upsert", editing(dropFirstResult))
	results := r.write(updates...)
	assert.Equal(t, []result{{Done: true, Record: updates[0].Record}, {Done: true, Record: updates[2].Record}}, []result{results[0], results[2]})
	r.fails(results[1], item.Rejected, false, "name is not allowed")
	r.fails(results[3], item.Unavailable, true, "leaves this record out")

	r.Next("POST /batch/upsert", answering(200, `{"errors":["try later"]}`))
	r.fails(r.write(updates[1])[0], item.Rejected, true, "try later")
}

func TestErrorsNameTheirRecords(t *testing.T) {
	r, updates := batchRig(t, hubSpotBatch, byEmail), numbered(2)
	r.Set(`{"id":"1"}`)
	updates[0].Current, updates[1].Current = item.Object{}, item.Object{}
	results := r.write(updates...)
	r.fails(results[0], item.Rejected, false, "Could not get some contacts")
	r.succeeds(results[1])
}

func TestAReplyThatNamesNoRecords(t *testing.T) {
	const settings = rest + `, batch: {update: {url: "${API}/b"%s}}`
	r := batchRig(t, fmt.Sprintf(settings, ""), "owned: true")
	r.On(answering(204, ""))
	r.succeeds(r.write(numbered(2)...)...)
	r.On(answering(200, `{"ok":true}`))
	r.fails(r.write(numbered(2)...)[0], item.Rejected, true, "batch.update.items")

	r.d = build(t, r.URL, fmt.Sprintf(settings, ", items: 'if .ok then $sent else [] end'"), "owned: true")
	r.succeeds(r.write(numbered(2)...)...)
}

func TestACappedReadDoesNotMakeRecordsAbsent(t *testing.T) {
	r := batchRig(t, hubSpotBatch, byEmail)
	r.Set(`{"id":"0"}`)
	r.Set(`{"id":"2"}`)
	r.Next("POST /contacts/batch/read", editing(dropFirstResult))
	found := func(id string) result {
		return result{Done: true, Record: r.All()[id], Raw: item.Object{"id": id, "archived": false, "properties": item.Object{}}}
	}
	assert.Equal(t, []result{found("0"), {Done: true}, found("2")}, r.read(numbered(3)...))

	r.On(answering(207, `{"results":[],"errors":[{"message":"shard is down"}]}`))
	r.fails(r.read(numbered(2)...)[0], item.Unavailable, false, "shard is down")
	r.On(answering(200, `{"results":[{"id":"9"}]}`))
	r.fails(r.read(numbered(2)...)[0], item.Rejected, false, "not asked for")
	for _, status := range []int{http.StatusOK, http.StatusNotFound} {
		r.On(answering(status, "{}"))
		_, err := r.d.Read(t.Context(), numbered(2))
		assert.ErrorContains(t, err, "batch.read")
	}
}

func TestKeysInABatchURL(t *testing.T) {
	r := batchRig(t, rest+`, batch: {read: {url: "${API}/records?ids={keys}"}}`)
	r.On(answering(200, "[]"))
	r.succeeds(r.read(keyed(`{"id":"a&b"}`), keyed(`{"id":7}`))...)
	assert.Equal(t, "ids=a%26b,7", r.Calls("GET /records")[0].URL.RawQuery)
	results := r.read(keyed(`{"id":"a,b"}`), keyed(`{"id":7}`))
	r.fails(results[0], item.Mapping, false, "has a comma")
	r.succeeds(results[1])
}

func TestABatchDeleteChecksWhatItsReplyLeavesOut(t *testing.T) {
	r := batchRig(t, restBatch)
	r.Set(`{"id":"1"}`)
	r.Set(`{"id":"2"}`)
	deletes := []request{keyed(`{"id":"0"}`), r.current(`{"id":"1"}`), r.current(`{"id":"2"}`)}
	r.Next("POST /batch/delete", answering(200, `{"results":[{"id":"2","status":404}]}`))
	results := r.remove(deletes...)
	r.succeeds(results[0], results[2])
	r.fails(results[1], item.Unavailable, true, "still there")
}

func TestABatchCountsOnceAgainstTheRate(t *testing.T) {
	r, env := batchRig(t, restBatch, "owned: true"), connector.Standalone(connector.Options{Concurrency: 1})
	var waits atomic.Int32
	env.Wait = func(context.Context) error { waits.Add(1); return nil }
	r.d.pool = connector.NewPool(env)
	r.succeeds(r.write(numbered(25)...)...)
	assert.EqualValues(t, 3, waits.Load())
}

func TestABlindReadCostsOneRecordOfABatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, rest+`, read: {url: "${API}/wrong/{id}"}, batch: {update: {url: "${API}/batch/upsert", body: '{inputs: .}', items: .results}}`)
	_, err := r.d.Write(t.Context(), numbered(30))
	require.ErrorContains(t, err, "owned: true")
	assert.Len(t, r.All(), 1)
}
