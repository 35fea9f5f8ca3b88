package lease

import (
	"context"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
)

func TestAPauseReachesAReplicaAtALeafNode(t *testing.T) {
	start := func(o *server.Options) *server.Server {
		o.Host, o.Port, o.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
		s, err := server.NewServer(o)
		require.NoError(t, err)
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		require.True(t, s.ReadyForConnections(time.Minute))
		return s
	}
	limiterAt := func(s *server.Server) *RateLimiter {
		conn, err := broker.Connect(t.Context(), broker.Options{URL: s.ClientURL(), Namespace: "test", Domain: "hub", Patient: true})
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		heartbeat, err := Start(t.Context(), conn, "test", "", time.Minute)
		require.NoError(t, err)
		t.Cleanup(heartbeat.Close)
		limiter, err := heartbeat.RateLimiter("api", 0)
		require.NoError(t, err)
		return limiter
	}
	hub := start(&server.Options{JetStream: true, JetStreamDomain: "hub", StoreDir: t.TempDir(), LeafNode: server.LeafNodeOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT}})
	varz, err := hub.Varz(nil)
	require.NoError(t, err)
	link := &url.URL{Scheme: "nats", Host: "127.0.0.1:" + strconv.Itoa(varz.LeafNode.Port)}
	leaf := start(&server.Options{LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{URLs: []*url.URL{link}}}}})
	near, far := limiterAt(hub), limiterAt(leaf)

	near.Throttle(t.Context(), time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _ = far.Wait(ctx) }()
	require.Eventually(t, func() bool { return far.pauseLeft() > time.Minute }, time.Minute, 10*time.Millisecond)
}
