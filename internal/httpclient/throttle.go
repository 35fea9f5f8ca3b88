package httpclient

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A reset value above these is a Unix time, in seconds or in milliseconds, and not a duration.
const (
	firstEpochSecond = 1e9
	firstEpochMilli  = 1e12
)

// These match the RateLimit header, in both of its IETF drafts.
var (
	noneRemain = regexp.MustCompile(`(?:^|[;,])\s*(?:r|remaining)=0\s*(?:[;,]|$)`)
	resetsIn   = regexp.MustCompile(`(?:^|[;,])\s*(?:t|reset)=(\d+)`)
)

// Throttle reports whether a refusal's headers say that a rate limit was reached, and how long to wait.
func Throttle(header http.Header) (wait time.Duration, throttled bool) {
	if wait, told := retryAfter(header); told {
		return wait, true
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-", "X-Rate-Limit-"} {
		if remaining, ok := number(header.Get(prefix + "Remaining")); ok && remaining == 0 {
			wait, throttled = max(wait, untilReset(header, header.Get(prefix+"Reset"))), true
		}
	}
	limits := strings.Join(header.Values("RateLimit"), ",")
	policies := []string{limits}
	if strings.Contains(limits, ";") {
		policies = strings.Split(limits, ",")
	}
	for _, policy := range policies {
		if noneRemain.MatchString(policy) {
			throttled = true
			if reset := resetsIn.FindStringSubmatch(policy); reset != nil {
				wait = max(wait, untilReset(header, reset[1]))
			}
		}
	}
	return wait, throttled
}

func untilReset(header http.Header, reset string) time.Duration {
	if at, err := time.Parse(time.RFC3339, reset); err == nil {
		return until(header, at)
	}
	n, ok := number(reset)
	if !ok || n < firstEpochSecond {
		return seconds(n)
	}
	if n < firstEpochMilli {
		n *= 1000
	}
	return until(header, time.UnixMilli(int64(min(n, 1e15))))
}

func retryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if n, ok := number(value); ok {
		return seconds(n), true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	return until(header, at), true
}

// until measures from the reply's Date if it has one, so that clock skew does not change the wait.
func until(header http.Header, at time.Time) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), 0)
}

func number(text string) (float64, bool) {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 {
		return n, true
	}
	return 0, false
}

func seconds(n float64) time.Duration { return time.Duration(min(n, 1e9) * float64(time.Second)) }
