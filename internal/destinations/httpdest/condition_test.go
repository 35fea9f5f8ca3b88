package httpdest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

const untagged = rest + ", if_match: false"

func TestARecordMadeBetweenReadAndWriteIsAConflict(t *testing.T) {
	for _, settings := range []string{rest, rest + ", update: {method: PATCH}", rest + ", create: {method: PUT}", restBatch} {
		r := newRig(t, settings)
		q := r.current(`{"id":1,"name":"ours"}`)
		r.Set(`{"id":1,"name":"theirs"}`)
		r.fails(r.write(q)[0], item.Conflict, false, "made by someone else")
		r.holds("1", `{"id":1,"name":"theirs"}`)
	}
}

func TestIfNoneMatchAfterAnUnansweredAttempt(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		for _, settings := range []string{rest, rest + ", create: {method: PUT}"} {
			r := newRig(t, settings)
			r.Next("PUT /records/1", (*call).Lose)
			r.succeeds(r.write(keyed(`{"id":1,"name":"ours"}`))...)
			r.Next("PUT /records/2", func(c *call) { r.Set(`{"id":2,"name":"OURS"}`); c.Drop() })
			r.fails(r.write(keyed(`{"id":2,"name":"ours"}`))[0], item.Unavailable, true, "may be the write itself")
		}
	})
}

func TestAnAPIThatRefusesIfNoneMatchStillWorks(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusPreconditionFailed, http.StatusNotImplemented} {
		r := newRig(t, rest)
		r.On(func(c *call) {
			if c.Header.Get("If-None-Match") != "" {
				c.Answer(status, "")
			} else {
				c.Apply()
			}
		})
		r.succeeds(r.write(keyed(`{"id":1}`))...)
		r.succeeds(r.write(keyed(`{"id":2}`))...)
		assert.Len(t, r.Calls("PUT /records/2"), 1)
	}
}

func TestIfNoneMatchIsLeftOutWhereNothingWasRead(t *testing.T) {
	for _, r := range []rig{newRig(t, untagged), newRig(t, rest, "owned: true")} {
		r.succeeds(r.write(keyed(`{"id":1}`))...)
		assert.Empty(t, r.Calls("PUT /records/1")[0].Header.Get("If-None-Match"))
	}
}

func TestASoftDeletedRecordIsWrittenAgain(t *testing.T) {
	r := newRig(t, rest+", record: 'select(.active != false)'")
	r.Set(`{"id":1,"active":false}`)
	r.succeeds(r.write(r.current(`{"id":1,"name":"a"}`))...)
	assert.False(t, r.d.noneMatch.refused.Load())
}

func TestWithNoETagAWholeRecordIsReadAgainFirst(t *testing.T) {
	for _, settings := range []string{untagged, restBatch, rest + `, batch: {update: {url: "${API}/batch/upsert", body: '{inputs: .}', items: .results}}`} {
		r := newRig(t, settings)
		var updates []request
		for i := range 3 {
			r.Set(fmt.Sprintf(`{"id":%d,"name":"a","note":"a"}`, i))
			updates = append(updates, r.current(fmt.Sprintf(`{"id":%d,"name":"ours"}`, i)))
		}
		r.Set(`{"id":0,"name":"a","note":"edited"}`)
		r.Set(`{"id":1,"name":"edited","note":"a"}`)
		r.remove(keyed(`{"id":2}`))
		results := r.write(updates...)
		r.succeeds(results[0])
		r.holds("0", `{"id":0,"name":"ours","note":"edited"}`)
		r.fails(results[1], item.Conflict, false, "was edited (name)")
		r.fails(results[2], item.Conflict, false, "was deleted")
		assert.Equal(t, r.d.reader.batched, results[2].Absence == "")
		assert.Len(t, r.All(), 2)
	}
}

func TestAnEditDuringABackoffIsKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, untagged)
	r.Set(`{"id":1,"name":"a"}`)
	r.Next("PUT /records/1", func(c *call) { r.Set(`{"id":1,"name":"OURS","note":"edited"}`); c.Drop() })
	r.succeeds(r.write(r.current(`{"id":1,"name":"ours"}`))...)
	r.holds("1", `{"id":1,"name":"ours","note":"edited"}`)

	update := r.current(`{"id":1,"name":"new"}`)
	r.On(answering(503, ""))
	r.fails(r.write(update)[0], item.Unavailable, false, "GET /records/1: 503")
}

func TestTheAppliedPartOfARefusedBatchIsNoEdit(t *testing.T) {
	r := batchRig(t, restBatch)
	r.Next("POST /batch/upsert", masking(400, "stopped"))
	r.succeeds(r.write(numbered(4)...)...)
}
