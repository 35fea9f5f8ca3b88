package apptest

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Meilisearch has no indexes. Only its API can read its data.
type Meilisearch struct {
	URL string
	// Key is the master key; send it as a bearer token.
	Key string
}

// StartMeilisearch runs the meilisearch that JETFERRY_TEST_MEILISEARCH names, or else the one on the PATH.
func StartMeilisearch(t testing.TB) *Meilisearch {
	program := find(t, "meilisearch")
	daemon := newDaemon(t, "meilisearch")
	server := &Meilisearch{URL: "http://" + daemon.Address(), Key: rand.Text()}
	require.NoError(t, daemon.Start(program, "--no-analytics", "--http-addr", daemon.Address(), "--master-key", server.Key,
		"--max-indexing-threads", "1", "--max-indexing-memory", "256MiB"))
	await(t, daemon, server.URL+"/health")
	return server
}
