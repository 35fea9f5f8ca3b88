package lease

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
)

func TestABrokenLeaseNeverComesBack(t *testing.T) {
	conn, err := broker.Connect(t.Context(), broker.Options{StateDir: t.TempDir(), Namespace: "test"})
	require.NoError(t, err)
	defer conn.Close()
	start := func() *Heartbeat {
		h, err := Start(t.Context(), conn, "test", "", time.Hour)
		require.NoError(t, err)
		return h
	}
	holder, watcher := start(), start()
	defer watcher.Close()
	old, err := holder.Acquire(t.Context())
	require.NoError(t, err)

	other, err := holder.Acquire(t.Context())
	require.NoError(t, err)

	old.Break()
	renewed, err := holder.Acquire(t.Context())
	require.NoError(t, err)
	require.NoError(t, renewed.Check())
	require.ErrorIs(t, old.Check(), ErrLapsed)

	watch := watcher.Watch(old.ID)
	for !watch.Ended(old.Holder) {
		require.NoError(t, watch.Poll(t.Context()))
	}
	require.NoError(t, other.Check(), "the claims of other batches and migrations stand")
	assert.False(t, watch.Ended(other.Holder))
	assert.False(t, watch.Gone)
	holder.Close()
	require.NoError(t, watch.Poll(t.Context()))
	assert.True(t, watch.Gone)
}
