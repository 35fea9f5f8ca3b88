package httpdest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/item"
)

// readsAfter writes a record, and counts how often the write read it.
func (r rig) readsAfter(q request) int {
	r.t.Helper()
	route := "GET /records/" + text(q.Key["id"])
	before := len(r.Calls(route))
	r.succeeds(r.write(q)...)
	return len(r.Calls(route)) - before
}

func TestOnlyCreatesEarnTrustFieldByField(t *testing.T) {
	r := newRig(t, rest+", update: {method: PATCH}")
	r.succeeds(r.write(numbered(provenAfter)...)...)
	assert.Zero(t, r.readsAfter(keyed(`{"id":"a","name":"a"}`)))
	assert.Equal(t, 1, r.readsAfter(keyed(`{"id":"b","name":"a","note":"a"}`)), "a new field")
	assert.Equal(t, 1, r.readsAfter(r.current(`{"id":"b","name":"b"}`)), "an update")

	for i := range provenAfter {
		r.succeeds(r.write(r.current(fmt.Sprintf(`{"id":"b","name":"%d","note":"a"}`, i)))...)
	}
	assert.Equal(t, 1, r.readsAfter(r.current(`{"id":"b","name":"c","note":"a"}`)), "an update after many that agreed")

	restore := r.current(`{"id":"b","name":"d"}`)
	restore.Restore = true
	assert.Equal(t, 1, r.readsAfter(restore))

	r.Next("PATCH /records/b", answering(http.StatusAccepted, `{"id":"b","name":"e","note":"b"}`))
	assert.Equal(t, "d", r.write(r.current(`{"id":"b","name":"e"}`))[0].Record["name"])
}

func TestAReplyThatLacksAStoredFieldEarnsNoTrust(t *testing.T) {
	r := newRig(t, rest)
	r.On(func(c *call) {
		if c.Method == http.MethodGet {
			editing(func(reply item.Object) { reply["slug"] = "filled" })(c)
		} else {
			c.Apply()
		}
	})
	for _, got := range r.write(numbered(provenAfter + 10)...) {
		assert.Equal(t, "filled", got.Record["slug"])
	}
}

func TestAnUntrustedReplyDoesNotReplaceAFailedReadBack(t *testing.T) {
	r := newRig(t, rest)
	r.Next("GET /records/1", answering(http.StatusForbidden, ""))
	r.fails(r.write(keyed(`{"id":1}`))[0], item.Rejected, true, "written, but not read back")
}
