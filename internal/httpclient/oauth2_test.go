package httpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/testserver"
)

// An authority gives out tokens at /token, rotates refresh tokens, and elsewhere echoes
// the requests that bear its latest token. A spent refresh token revokes all that came after it.
type authority struct {
	*httptest.Server
	settings OAuth2
	store    *memoryStore

	mu                     sync.Mutex
	issued, denied, reused int
	valid                  string
	// tokenStatus, if set, is the answer at /token.
	tokenStatus int
	// locked refuses every token.
	locked bool
	// forgiving refuses a spent refresh token, but revokes nothing.
	forgiving bool
	// beforeReply, if set, is called once tokens are issued.
	beforeReply func()
}

func newAuthority(t *testing.T, refreshToken string) *authority {
	a := &authority{store: newMemoryStore()}
	a.Server = testserver.Start(t, a)
	t.Cleanup(grants.Clear)
	t.Cleanup(StoreTokensIn(a.store))
	a.settings = OAuth2{TokenURL: a.URL + "/token", ClientID: "app", ClientSecret: "app-secret", RefreshToken: refreshToken}
	return a
}

func (a *authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, password, _ := r.BasicAuth()
	switch {
	case r.URL.Path != "/token" && (r.Header.Get("Authorization") != "Bearer "+a.valid || a.locked):
		a.denied++
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path != "/token":
		_, _ = io.Copy(w, r.Body)
	case a.tokenStatus != 0:
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(a.tokenStatus)
	case password != "app-secret":
		http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
	case r.FormValue("grant_type") == "refresh_token" && r.FormValue("refresh_token") != fmt.Sprint("refresh-", a.issued), a.reused > 0 && !a.forgiving:
		a.reused++
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
	default:
		a.issued++
		if a.beforeReply != nil {
			a.beforeReply()
		}
		a.valid = fmt.Sprint("access-", a.issued, r.FormValue("scope"), r.FormValue("audience"))
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer", "expires_in": 3600, "refresh_token": "refresh-%d"}`, a.valid, a.issued)
	}
}

func (a *authority) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
}

// post sends a request from a client of its own.
func (a *authority) post(t *testing.T, url string) (string, error) {
	settings := a.settings
	c := New(Settings{URL: a.URL, Timeout: time.Minute, Auth: &Auth{OAuth2: &settings}}, 1)
	defer c.Close()
	resp, reply, err := c.Call(t.Context(), Request{Method: http.MethodPost, URL: url, Body: []byte("record")}, 100) //nolint:bodyclose // Call closes it.
	if err != nil {
		return "", err
	}
	return string(reply), c.Evaluate(resp, reply)
}

func (a *authority) burst(t *testing.T) {
	var requests sync.WaitGroup
	for range 16 {
		requests.Go(func() {
			reply, err := a.post(t, a.URL)
			assert.NoError(t, err)
			assert.Equal(t, "record", reply)
		})
	}
	requests.Wait()
}

func TestATokenIsRefreshedOnceForAllRequests(t *testing.T) {
	for _, refreshToken := range []string{"", "refresh-0"} {
		a := newAuthority(t, refreshToken)
		synctest.Test(t, func(t *testing.T) {
			defer StoreTokensIn(a.store)()
			a.burst(t)
			assert.Equal(t, 1, a.issued)

			time.Sleep(time.Hour - expiryMargin)
			a.burst(t)
			assert.Equal(t, 2, a.issued)
			assert.Zero(t, a.denied)

			a.change(func() { a.valid = "revoked" })
			a.burst(t)
			assert.Equal(t, 3, a.issued)
			assert.Equal(t, "[redacted] [redacted]", secret.Redact("access-3 refresh-3"))
		})
	}
}

func TestScopesAndParamsAreSent(t *testing.T) {
	a := newAuthority(t, "")
	a.settings.Scopes, a.settings.Params = []string{"read", "write"}, map[string]string{"audience": "@crm"}
	a.burst(t)
	assert.Equal(t, "access-1read write@crm", a.valid)
}

func TestARefusedRequestIsRepeatedOnlyOnce(t *testing.T) {
	a := newAuthority(t, "")
	a.locked = true
	_, err := a.post(t, a.URL)
	require.ErrorContains(t, err, "401")
	assert.Equal(t, 2, a.denied)
}

func TestWithoutATokenNothingIsSent(t *testing.T) {
	a := newAuthority(t, "refresh-stale")
	_, err := a.post(t, a.URL)
	require.ErrorContains(t, err, "invalid_grant; check token_url and the credentials")
	_, passing := errors.AsType[*retry.Transient](err)
	_, aboutTheRequest := errors.AsType[*StatusError](err)
	assert.False(t, passing || aboutTheRequest, "it must stop the run")

	a.change(func() { a.tokenStatus = http.StatusTemporaryRedirect })
	_, err = a.post(t, a.URL)
	require.ErrorContains(t, err, "redirected to")

	a.change(func() { a.tokenStatus = http.StatusBadGateway })
	_, err = a.post(t, a.URL)
	transient, ok := errors.AsType[*retry.Transient](err)
	require.True(t, ok)
	assert.False(t, transient.Unsure || transient.Interrupted)
	assert.Zero(t, a.denied)
}

func TestATokenStaysWithItsOrigin(t *testing.T) {
	a := newAuthority(t, "")
	a.burst(t)
	other := testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }))
	reply, err := a.post(t, other.URL)
	require.NoError(t, err)
	assert.Empty(t, reply)
}

func TestTheClientsSecretGoesInTheFormIfBasicFails(t *testing.T) {
	t.Cleanup(grants.Clear)
	for _, status := range []int{http.StatusUnauthorized, http.StatusInternalServerError} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.URL.Path == "/token" && r.FormValue("client_secret") != "app-secret" {
				w.WriteHeader(status)
				return
			}
			fmt.Fprint(w, `{"access_token": "by-form"}`)
		})
		auth := &Auth{OAuth2: &OAuth2{TokenURL: address + "/token", ClientID: "app", ClientSecret: "app-secret"}}
		c := clientOf(t, Settings{URL: address, Auth: auth})
		require.NoError(t, retry.Policy{Retries: 1}.Do(t.Context(), func() error {
			_, err := get(t.Context(), c, address)
			return err
		}))
	}
}
