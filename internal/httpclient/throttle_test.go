package httpclient

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
)

// refusal is a reply from a server whose clock says 1377010241.
func refusal(status int, headers, body string) error {
	resp := &http.Response{StatusCode: status, Header: http.Header{"Date": {"Tue, 20 Aug 2013 14:50:41 GMT"}}, Request: httptest.NewRequest(http.MethodGet, "/a", nil)}
	for line := range strings.SplitSeq(headers, "|") {
		name, value, _ := strings.Cut(line, ": ")
		resp.Header.Add(name, value)
	}
	return Classify(resp, []byte(body))
}

func TestAThrottleSaysHowLongToWait(t *testing.T) {
	for headers, seconds := range map[string]time.Duration{
		"Retry-After: 7": 7,
		"Retry-After: Tue, 20 Aug 2013 14:51:41 GMT":                            60,
		"x-ratelimit-remaining: 0|x-ratelimit-reset: 1377010271":                30,
		"x-ratelimit-remaining: 0|x-ratelimit-reset: 1377010271000":             30,
		"x-ratelimit-remaining: 0|x-ratelimit-reset: 2013-08-20T14:50:51Z":      10,
		"x-ratelimit-remaining: 0|x-ratelimit-reset: 1377010000":                0,
		"x-ratelimit-remaining: 0|x-ratelimit-reset: 1377010271|Retry-After: 2": 2,
		"RateLimit-Remaining: 0|RateLimit-Reset: 50":                            50,
		"RateLimit: limit=100, remaining=0, reset=5":                            5,
		`RateLimit: "day";r=900;t=4000, "burst";r=0;t=3`:                        3,
	} {
		for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests} {
			transient, ok := errors.AsType[*retry.Transient](refusal(status, headers, ""))
			require.True(t, ok, headers)
			assert.Equal(t, seconds*time.Second, transient.After, headers)
			assert.False(t, transient.Unsure)
		}
	}
	transient, ok := errors.AsType[*retry.Transient](refusal(http.StatusForbidden, "", `{"message": "You have exceeded a secondary rate limit."}`))
	require.True(t, ok)
	assert.Equal(t, time.Minute, transient.After)
}

func TestOtherRefusalsAreFinal(t *testing.T) {
	for headers, status := range map[string]int{
		"x-ratelimit-remaining: 10|x-ratelimit-reset: 1377010271": http.StatusForbidden,
		`RateLimit: "day";r=05;t=4`:                               http.StatusForbidden,
		"x-ratelimit-remaining: 0":                                http.StatusNotFound,
	} {
		assert.IsType(t, &StatusError{}, refusal(status, headers, ""), headers)
	}
}

func FuzzThrottle(f *testing.F) {
	f.Add("NaN", "1e400", `"a";r=0;t=99999999999999999999`)
	f.Fuzz(func(t *testing.T, after, reset, limit string) {
		wait, throttled := Throttle(http.Header{"Retry-After": {after}, "Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {reset}, "Ratelimit": {limit}})
		require.True(t, throttled)
		require.GreaterOrEqual(t, wait, time.Duration(0))
	})
}
