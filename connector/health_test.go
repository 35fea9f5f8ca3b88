package connector

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

// send makes n requests one after another, of which the first few are denied. It gives how many were made.
func send(t *testing.T, s *Pool, operation string, n, denied int) (made int, err error) {
	_, err = s.All(t.Context(), operation, func(context.Context, Request) (Object, error) {
		made++
		if made <= denied {
			return nil, Denied{Fail(item.Rejected, "403")}
		}
		return nil, nil
	}, make([]Request, n))
	return made, err
}

func TestDenialsFailAloneWhileOtherRequestsWork(t *testing.T) {
	s := NewPool(Standalone(Options{Concurrency: 1, Retries: 0}))
	_, err := send(t, s, "write", 50, 40)
	require.NoError(t, err, "the first forty of a destination that is never read")
	for range 10 {
		_, err = send(t, s, "read", 80, 0)
		require.NoError(t, err)
		_, err = send(t, s, "write", 80, 80)
		require.NoError(t, err)
	}
}

func TestRefusedCredentialsStopARun(t *testing.T) {
	for name, c := range map[string]struct {
		worked         []string
		denied         string
		requests, most int
	}{
		"from the start":         {nil, "read", 1000, denialStreak},
		"with few items":         {nil, "read", 30, 30},
		"they may only read":     {[]string{"read"}, "write", 1000, denialStreak},
		"revoked before a read":  {[]string{"read", "write"}, "read", 1000, denialStreak},
		"revoked, with no reads": {[]string{"write"}, "write", 1000, denialStreak},
		"revoked between writes": {[]string{"read", "write"}, "write", 1000, denialStreak + roundsBetweenReads},
	} {
		s := NewPool(Standalone(Options{Concurrency: 1, Retries: 0}))
		for _, operation := range c.worked {
			_, err := send(t, s, operation, 1, 0)
			require.NoError(t, err)
		}
		made, err := send(t, s, c.denied, c.requests, c.requests)
		require.ErrorContains(t, err, "refuses the credentials", name)
		assert.Equal(t, c.most, made, name)
	}
}
