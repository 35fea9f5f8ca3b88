package httpdest

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
	"github.com/jetferry/jetferry/internal/testserver"
)

func TestAStoredCreateWhoseReplyIsLost(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		for name, fault := range map[string]func(*call){
			"closed": (*call).Lose, "500": masking(500, ""), "504": masking(504, ""), "no key": masking(201, "{}"), "303": masking(303, "", "Location", "/done"),
		} {
			t.Run(name, func(t *testing.T) {
				for _, settings := range []string{restCreate, restFind, restSure} {
					r, ada := newRig(t, settings), person("ada")
					r.Next("POST /records", fault)
					if got := r.write(ada)[0]; settings == restCreate {
						r.fails(got, item.Ambiguous, true, "jetferry resolve")
						r.fails(r.trace(ada), item.Ambiguous, true, "no find is set")
					} else {
						r.made(ada, got)
					}
					assert.Len(t, r.Calls("POST /records"), 1)
				}
			})
		}
	})
}

func TestACreateThatTimesOutIsNotSentAgain(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r := newRig(t, restCreate+", timeout: 200ms")
		r.On(func(c *call) { <-c.Context().Done() })
		got := r.write(person("ada"))[0]
		r.fails(got, item.Ambiguous, true, "no answer within the timeout")
		assert.True(t, got.Interrupted)
		assert.LessOrEqual(t, len(r.Calls("POST /records")), 1)
	})
}

func TestAnEmptyFindProvesNothingUnlessConsistent(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r, ada := newRig(t, restFind), person("ada")
		r.Next("POST /records", (*call).Drop)
		r.fails(r.write(ada)[0], item.Ambiguous, true, "find.consistent")
		assert.Len(t, r.Calls("POST /records"), 1)

		r = newRig(t, restSure)
		r.Next("POST /records", (*call).Drop)
		r.made(ada, r.write(ada)[0])
		assert.Len(t, r.All(), 1)

		r.Next("POST /records", slices.Repeat([]func(*call){answering(503, "")}, 3)...)
		r.fails(r.write(person("bob"))[0], item.Unavailable, false, "503")
	})
}

func TestACreateThatLandsLateIsWaitedFor(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r, ada := newRig(t, restSure), person("ada")
		r.On(func(c *call) {
			if c.Method == http.MethodPost {
				c.Drop()
			}
			reply := c.Quietly()
			r.Set(`{"id":7,"name":"ada","email":"ada@x.test"}`)
			c.Answer(reply.Code, reply.Body.String())
		})
		r.made(ada, r.write(ada)[0])
		assert.Len(t, r.Calls("POST /records"), 1)
	})
}

func TestAConsistentFindThatMayHideTheRecordProvesNothing(t *testing.T) {
	r := newRig(t, hubSpot, byEmail)
	r.Next("POST /contacts", (*call).Lose)
	r.fails(r.write(person("Ada"))[0], item.Ambiguous, true, "letter case")

	r = newRig(t, restCreate+`, find: {url: "${API}/records?mail={email}", consistent: true}`)
	r.Set(`{"id":1,"email":"bob@x.test"}`)
	r.fails(r.trace(person("ada")), item.Ambiguous, true, "ignores its filter")

	r = newRig(t, restSure)
	r.Next("POST /records", answering(202, ""))
	r.fails(r.write(person("ada"))[0], item.Ambiguous, true, "has no id")
	assert.Len(t, r.Calls("POST /records"), 1)
}

func TestRefusalsThatProveNothingHappened(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r, ada := newRig(t, restCreate), person("ada")
		r.Next("POST /records", answering(429, ""))
		r.made(ada, r.write(ada)[0])
		r.fails(r.write(person(apitest.Bad))[0], item.Rejected, false, "name is not allowed")
		r.Next("POST /records", answering(301, "", "Location", "/v2/records"))
		r.fails(r.write(person("bob"))[0], item.Rejected, false, "redirected")

		results, err := build(t, testserver.Unreachable(t), restCreate).Write(t.Context(), people(1))
		require.ErrorContains(t, err, "cannot reach")
		assert.Equal(t, []result{{}}, results)
	})
}

func TestACreateIsRepeatedUnderItsToken(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r, ada := newRig(t, stripe), person("ada")
		r.Next("POST /v1/customers", (*call).Lose, answering(409, `{"error":{"code":"idempotency_key_in_use"}}`))
		r.made(ada, r.write(ada)[0])
		assert.Len(t, r.All(), 1)
		for _, c := range r.Calls("POST /v1/customers") {
			assert.Equal(t, []string{ada.Token, "email=ada%40x.test&name=ada"}, []string{c.Header.Get("Idempotency-Key"), c.Text})
		}

		// A refusal of the repeat says nothing of the first attempt.
		r.Next("POST /v1/customers", (*call).Lose, answering(403, ""))
		r.fails(r.write(person("bob"))[0], item.Ambiguous, true, "403")
		r.Next("POST /v1/customers", answering(409, "email is in use"))
		r.fails(r.write(person("eve"))[0], item.Rejected, false, "email is in use")
	})
}

func TestAStoredErrorIsNotAskedForAgainAndAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, stripe)
	r.fails(r.write(person(apitest.Fatal))[0], item.Ambiguous, true, "Something went wrong")
	assert.Len(t, r.Calls("POST /v1/customers"), 2)

	r = newRig(t, stripeSure)
	r.fails(r.write(person(apitest.Fatal))[0], item.Unavailable, false, "Something went wrong")
}

func TestTraceByToken(t *testing.T) {
	r, ada := newRig(t, stripe), person("ada")
	r.write(ada)
	assert.Equal(t, result{Done: true}, r.trace(person(apitest.Bad)))

	changed, expired, tokenless := ada, ada, ada
	changed.Record, expired.Sent, tokenless.Token = person("bob").Record, time.Now().Add(-24*time.Hour), ""
	r.fails(r.trace(changed), item.Ambiguous, true, "idempotency_error")
	posts := len(r.Calls("POST /v1/customers"))
	r.fails(r.trace(expired), item.Ambiguous, true, "idempotency_window")
	r.fails(r.trace(tokenless), item.Ambiguous, true, "other settings")
	assert.Len(t, r.Calls("POST /v1/customers"), posts)
	assert.Len(t, r.All(), 1)
}

func TestATraceDoesNotPassOffAnEditAsOurs(t *testing.T) {
	r, ada := newRig(t, restSure), person("ada")
	ada.Record["age"] = 36
	r.Set(`{"id":7,"email":"ada@x.test","name":"edited","age":"36"}`)
	assert.Equal(t, object(`{"id":7,"email":"ada@x.test","name":"ada","age":"36"}`), r.trace(ada).Record)
}

func TestTheKeyComesFromLocation(t *testing.T) {
	r := newRig(t, restCreate)
	r.Next("POST /records", masking(201, "", "Location", "http://inner.test/api/records/1001"))
	assert.Equal(t, object(`{"id":1001}`), r.write(person("ada"))[0].Key)

	for _, c := range []struct {
		url, location string
		want          item.Object
	}{
		{"http://a.test/orgs/{org}/u/{id}.json?v=2", "/orgs/a%2Fb/u/7.json", item.Object{"org": "a/b", "id": "7"}},
		{"http://a.test/u?id={id}", "u?id=7", item.Object{"id": "7"}},
		{"http://a.test/u/{id}", "/jobs/7", nil},
	} {
		assert.Equal(t, c.want, newLocationParser(template.Parse(c.url)).fields(c.location))
	}
}

func TestRepliesWithNoKeyStopTheRun(t *testing.T) {
	r := newRig(t, restCreate+", record: '{name}'")
	_, err := r.d.Write(t.Context(), people(50))
	require.ErrorContains(t, err, "cannot be tracked: the reply to create has no id")
	assert.Less(t, len(r.All()), maxKeyless+4)
}

func TestAKeyThatTheAPIDoesNotKeepStopsTheRun(t *testing.T) {
	for _, settings := range []string{hubSpot, hubSpotBatch} {
		r, creates := newRig(t, settings, byEmail), people(20)
		r.Set(`{"id":"1"}`)
		r.d.visible.Store(true)
		for i := range creates {
			creates[i].Key = item.Object{"id": fmt.Sprint("own-", i)}
			creates[i].Record["id"] = creates[i].Key["id"]
		}
		r.On(func(c *call) {
			c.Text = `{"properties":{},"inputs":[{"properties":{}}]}`
			c.Apply()
		})
		results, err := r.d.Write(t.Context(), creates)
		require.ErrorContains(t, err, "leave id out of `map`")
		assert.Equal(t, item.Object{"id": "1001"}, results[0].Key)
		assert.True(t, results[0].Unsure)
		assert.Len(t, r.All(), 2)
	}
}

func TestACreateWithItsOwnKeyIsResolvedByThatKey(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r := newRig(t, restCreate)
		r.Next("POST /records", (*call).Drop, (*call).Lose, (*call).Drop)
		r.fails(r.write(keyed(`{"id":1}`))[0], item.Ambiguous, true, "may have given it another")
		r.succeeds(r.write(keyed(`{"id":2}`), keyed(`{"id":3}`))...)
		assert.Len(t, r.All(), 2)

		r = newRig(t, restCreate)
		r.Next("POST /records", (*call).Drop)
		r.succeeds(r.write(numbered(2)...)...)
	})
}

func TestThenUpdateKeepsTheKeyWhenItFails(t *testing.T) {
	r, ada := newRig(t, rest+", create: {body: '{email}', then_update: true}"), person("ada")
	r.made(ada, r.write(ada)[0])

	r.Next("PUT /records/1002", answering(422, "no"))
	got := r.write(person("bob"))[0]
	r.fails(got, item.Rejected, true, "422")
	assert.Equal(t, object(`{"id":1002}`), got.Key)
}

func TestAReplyThatOutcomeRefusesStillGivesItsKey(t *testing.T) {
	r := newRig(t, restCreate+`, outcome: '.name.first'`)
	got := r.write(person("ada"))[0]
	r.fails(got, item.Rejected, true, "201")
	assert.Equal(t, object(`{"id":1001}`), got.Key)
}

func TestOwnedRecordsAreNeverRead(t *testing.T) {
	r, ada := newRig(t, restFind+", update: {method: PATCH}", "owned: true"), person("ada")
	r.made(ada, r.write(ada)[0])
	assert.Empty(t, r.Calls("GET /records"))
	r.Next("POST /records", (*call).Lose)
	bob := person("bob")
	r.made(bob, r.write(bob)[0])

	tracked := keyed(`{"id":7,"name":"a"}`)
	tracked.Tracked = true
	for range 2 {
		r.succeeds(r.write(tracked)...)
	}
	assert.Len(t, r.All(), 3)
	assert.Empty(t, slices.Concat(r.Calls("GET /records/1001"), r.Calls("GET /records/1002"), r.Calls("GET /records/7")))
}

// Under HTTP/2 all these creates share the connection that breaks.
func TestCreatesInFlightWhenConnectionsBreakAreMadeOnce(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r, creates := newRig(t, restSure), people(4)
		r.made(person("first"), r.write(person("first"))[0])
		var arrived atomic.Int32
		r.On(func(c *call) {
			if c.Method != http.MethodPost {
				c.Apply()
				return
			}
			c.Quietly()
			if int(arrived.Add(1)) == len(creates) {
				go r.CloseClientConnections()
			}
			<-c.Context().Done()
		})
		for i, got := range r.write(creates...) {
			r.made(creates[i], got)
		}
		assert.Len(t, r.Calls("POST /records"), 1+len(creates))
	})
}
