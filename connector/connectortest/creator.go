package connectortest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
)

// Creator checks a traceable connector.Creator. open gives an empty one that assigns the key `id` to
// records with the texts `name` and `email`, and a function that counts its records.
func Creator(t *testing.T, open func(t *testing.T) (connector.Destination, func() int)) {
	for name, check := range map[string]func(subject, func() int){
		"each record gets its own key":        ownKeys,
		"a trace finds what was made":         tracesMade,
		"a trace accounts for what was not":   tracesUnsent,
		"nothing is created without a permit": createPermits,
	} {
		t.Run(name, func(t *testing.T) {
			d, count := open(t)
			defer func() { assert.NoError(t, d.Close()) }()
			require.True(t, d.Traits().AssignsKeys && d.Traits().Traceable)
			check(subject{t, d}, count)
		})
	}
}

func creates(n int) []connector.Request {
	requests := make([]connector.Request, n)
	for i := range requests {
		match := connector.Object{"email": fmt.Sprintf("a+%d&b@c.test", i)}
		record := connector.Object{"email": match["email"], "name": fmt.Sprint("é & [", i, "]")}
		requests[i] = connector.Request{Record: record, Match: match, Token: rand.Text(), Sent: time.Now()}
	}
	return requests
}

func trace(r connector.Records, ctx context.Context, requests []connector.Request) ([]connector.Result, error) { //nolint:revive // It has the form of a method.
	return r.(connector.Creator).Trace(ctx, requests)
}

// keys checks that each key that a call gives names its request's record.
func (s subject) keys(call method, requests []connector.Request) (keys []connector.Object) {
	for i, result := range s.done(call, requests...) {
		require.Equal(s, result.Key == nil, result.Record == nil)
		if result.Key != nil {
			s.holds(requests[i].Record, result.Record)
			s.holds(requests[i].Record, s.must(connector.Records.Read, connector.Request{Key: result.Key})[0])
			keys = append(keys, result.Key)
		}
	}
	return keys
}

func ownKeys(s subject, count func() int) {
	keys := s.keys(connector.Records.Write, creates(25))
	require.Len(s, keys, 25)
	require.Equal(s, 25, count())
	for _, key := range keys {
		s.must(connector.Records.Delete, connector.Request{Key: key})
	}
	assert.Zero(s, count())
}

func tracesMade(s subject, count func() int) {
	requests := creates(12)
	assert.Equal(s, s.keys(connector.Records.Write, requests), s.keys(trace, requests))
	assert.Equal(s, 12, count())
}

func tracesUnsent(s subject, count func() int) {
	// An API may escape the & of the other addresses, so a search for one that it never saw proves nothing.
	requests := creates(3)
	for i, r := range requests {
		r.Match["email"] = fmt.Sprintf("Ada.Lee+%d@c.test", i)
		r.Record["email"] = r.Match["email"]
	}
	keys := s.keys(trace, requests)
	assert.Len(s, keys, count())
}

func createPermits(s subject, count func() int) {
	lapsed := connector.WithPermit(s.Context(), func() error { return errors.New("lapsed") })
	for _, call := range []method{connector.Records.Write, trace} {
		results, _ := s.try(lapsed, call, creates(1))
		assert.True(s, results[0].Unfinished())
	}
	assert.Zero(s, count())
}
