package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/testserver"
)

// A login replaces its refresh token at each use, and fails the test if a spent one comes back.
type login struct {
	mu     sync.Mutex
	issued int
	// oldest is the number of the oldest access token that still works.
	oldest int
}

// newLoginRig gives a rig whose source and destination share one refresh token.
func newLoginRig(t *testing.T, document string) (rig, *login) {
	const auth = `auth: {oauth2: {token_url: "${LOGIN}", client_id: app, refresh_token: "${REFRESH}"}}`
	r := newRig(t, document, `source: {http: {url: "${SOURCE}", `+auth+`}}`, `to http: {url: "${API}/records/{id}", `+auth+`}`)
	l := &login{}
	server := testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		l.mu.Lock()
		defer l.mu.Unlock()
		assert.Equal(t, fmt.Sprint("refresh-", l.issued), req.FormValue("refresh_token"))
		l.issued++
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "access-%d", "refresh_token": "refresh-%[1]d"}`, l.issued)
	}))
	r.api.on(func(c *call) {
		l.mu.Lock()
		defer l.mu.Unlock()
		var number int
		if _, err := fmt.Sscanf(c.Request.Header.Get("Authorization"), "Bearer access-%d", &number); err != nil || number < l.oldest {
			c.refuse(http.StatusUnauthorized, "")
		} else {
			c.apply()
		}
	})
	r.project = r.with("LOGIN="+server.URL, "REFRESH=refresh-0")
	return r, l
}

// expire ends all access tokens, and gives the number issued so far.
func (l *login) expire() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.oldest = l.issued + 1
	return l.issued
}

func TestEveryCommandGoesOnFromOneRotatingToken(t *testing.T) {
	t.Parallel()
	r, login := newLoginRig(t, `[{"id":1},{"id":2}]`)
	var seen strings.Builder
	for i, command := range []string{"check", "run --plan", "run", "verify", "rollback m --plan", "rollback m", "run"} {
		result := r.start("jetferry", strings.Fields(command)...).wait().exits(0)
		assert.Equal(t, i+1, login.expire(), command)
		seen.WriteString(result.stdout + result.stderr)
	}
	seen.WriteString(r.jetferry("export").exits(0).stdout)
	assert.NotRegexp(t, `(access|refresh)-\d|sealed`, seen.String())

	r.jetferry("forget", "m", "--yes").exits(0)
	r.jetferry("run", "--namespace", "other").exits(0)
	assert.Equal(t, 8, login.expire())
}

func TestReplicasShareARotatingTokenWithTheirPermissions(t *testing.T) {
	t.Parallel()
	document, want := people(50, "Ada")
	r, login := newLoginRig(t, document)
	url, as := r.withRoles()
	as("admin").jetferry("status").exits(0)
	for range 3 {
		as("processor").serve("processor")
	}
	rollbacker := as("rollbacker").serve("rollbacker")
	as("discoverer").discoverer().wait().is(0, counts{"created": 50})
	assert.Equal(t, want, r.api.all())
	assert.Equal(t, 1, login.expire())

	admin := connect(t, url, nats.UserInfo("admin", "letmein"))
	admin.command(`{"all":true}`)
	rollbacker.awaitLog("deleted=50")
	assert.Equal(t, 2, login.expire())
	stored := admin.messages("KV_jetferry-tokens")
	assert.Len(t, stored, 1)
	assert.NotRegexp(t, "access-|refresh-", fmt.Sprint(stored))
}
