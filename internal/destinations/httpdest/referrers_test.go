package httpdest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/item"
)

func TestAReferrerBlocksADelete(t *testing.T) {
	for _, settings := range []string{rest, restBatch} {
		r := newRig(t, settings+`, referrers: [{url: "${API}/v1/customers?email={id}", items: .data}]`)
		r.Set(`{"id":1}`)
		r.Set(`{"id":2}`)
		r.Set(`{"id":9,"email":"1"}`)
		blocked := r.current(`{"id":1}`)
		results := r.remove(blocked, r.current(`{"id":2}`))
		r.fails(results[0], item.Conflict, false, `/v1/customers?email=1 lists some, such as {"id":9}`)
		assert.True(t, results[0].Failure.Blocked)
		r.succeeds(results[1])
		assert.Len(t, r.All(), 2)

		for says, answer := range map[string]func(*call){
			"check the url":   answering(404, ""),
			"referrers.items": answering(200, `{}`),
			"a further page":  answering(200, `{"data":[],"has_more":true}`),
			`{"id":8}`:        answering(200, `{"data":[8]}`),
		} {
			r.Next("GET /v1/customers", answer)
			assert.ErrorContains(t, r.remove(blocked)[0].Failure, says)
		}

		blocked.Force = true
		r.succeeds(r.remove(blocked)...)
		assert.Len(t, r.All(), 1)
	}
}

func TestReferrersAreFollowedPastRecordsThatMayGo(t *testing.T) {
	r := newRig(t, rest+`, referrers: [{url: "${API}/notes?of={id}", record: "select(.generated | not)"}]`)
	r.Set(`{"id":1}`)
	record := r.current(`{"id":1}`)
	linkingTo := func(link string) func(*call) {
		return answering(200, `[{"id":7,"generated":true}]`, "X-Total", "2", "Link", "<"+link+`>; rel="next"`)
	}

	r.Next("GET /notes", linkingTo("?of=1&page=2"), answering(200, `[{"id":8}]`))
	r.fails(r.remove(record)[0], item.Conflict, false, `page=2 lists some, such as {"id":8}`)
	r.Next("GET /notes", linkingTo("https://elsewhere.invalid/notes"))
	r.fails(r.remove(record)[0], item.Conflict, false, "a further page")
	r.Next("GET /notes", slices.Repeat([]func(*call){linkingTo("?of=1")}, maxReferrerPages)...)
	r.fails(r.remove(record)[0], item.Conflict, false, "a further page")

	r.Next("GET /notes", linkingTo("?of=1&page=2"), answering(200, `[{"id":8,"generated":true}]`, "X-Total", "2"))
	r.succeeds(r.remove(record)...)
	assert.Empty(t, r.All())
}

func TestARecordThatIsGoneIsNotAskedForItsReferrers(t *testing.T) {
	r := newRig(t, rest+`, referrers: [{url: "${API}/v1/customers?email={name}", items: .data}]`)
	r.succeeds(r.remove(keyed(`{"id":1}`))...)
	assert.Empty(t, r.Calls("GET /v1/customers"))
	assert.Empty(t, r.Calls("DELETE /records"))

	// The engine's read may have met a gateway.
	r.Set(`{"id":1,"name":"a"}`)
	r.Set(`{"id":9,"email":"a"}`)
	r.fails(r.remove(keyed(`{"id":1}`))[0], item.Conflict, false, `such as {"id":9}`)
}
