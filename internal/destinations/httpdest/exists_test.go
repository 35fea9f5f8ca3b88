package httpdest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

const namesExisting = `, outcome: 'if .code == "exists" then {exists: .id} else null end'`

func TestARefusalNamesTheRecordThatExists(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusConflict} {
		r := newRig(t, restCreate+namesExisting)
		r.On(answering(status, `{"code":"exists","id":7}`))
		got := r.write(person("a"))[0]
		r.fails(got, item.Conflict, false, "is there already")
		assert.Equal(t, object(`{"id":7}`), got.Existing)
		assert.Nil(t, got.Key)
	}
}

func TestARecordThatExistsAfterALostReplyMayBeOurs(t *testing.T) {
	exists := answering(http.StatusBadRequest, `{"code":"exists","id":1001}`)
	const token = rest + `, create: {idempotency_header: X-Token}` + namesExisting
	r := newRig(t, token)
	r.Next("POST /records", (*call).Lose, exists, exists)
	got := r.write(person("a"))[0]
	r.fails(got, item.Ambiguous, true, "may have made it")
	assert.Nil(t, got.Existing)
	r.fails(r.trace(person("a")), item.Ambiguous, true, "may or may not")

	r = newRig(t, token+`, find: {url: "${API}/records?email={email}"}`)
	r.Next("POST /records", (*call).Lose, exists)
	r.made(person("a"), r.write(person("a"))[0])
}

func TestAConcurrencyOfOneKeepsTheOrder(t *testing.T) {
	r := newRig(t, restCreate)
	r.d.traits.Concurrency, r.d.pool = 1, connector.NewPool(connector.Standalone(connector.Options{Concurrency: 1, Retries: 1}))
	r.Set(`{"id":"old"}`)
	requests := []request{person("a"), keyed(`{"id":"new","name":"b"}`), r.current(`{"id":"old","name":"c"}`), person("d")}
	var order []any
	r.On(func(c *call) {
		if c.Method != http.MethodGet {
			order = append(order, object(c.Text)["name"])
		}
		if len(order) == 1 {
			c.Answer(http.StatusTooManyRequests, "")
		} else {
			c.Apply()
		}
	})
	r.succeeds(r.write(requests...)...)
	r.Close()
	assert.Equal(t, []any{"a", "a", "b", "c", "d"}, order)
}
