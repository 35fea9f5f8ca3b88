package kv

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/tracking"
)

func connect(t *testing.T, dir string) *broker.Conn {
	conn, err := broker.Connect(t.Context(), broker.Options{StateDir: dir, Namespace: "test"})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func openRun(t *testing.T, b Store, id string) *Run {
	previous, err := b.Run(t.Context())
	require.NoError(t, err)
	run := &Run{Number: previous.Number + 1, ID: id, Phase: Discovering}
	require.NoError(t, b.Open(t.Context(), previous, run))
	require.ErrorIs(t, b.Open(t.Context(), previous, &Run{}), ErrConflict)
	return run
}

func TestTheFenceAndTheClaimGuardEveryCommit(t *testing.T) {
	ctx, conn := t.Context(), connect(t, t.TempDir())
	large, err := conn.Large(ctx, "m")
	require.NoError(t, err)
	b, err := Open(ctx, conn, large, "m")
	require.NoError(t, err)
	claim := func(batch int) *Claim {
		c, err := b.Claim(ctx, batch)
		require.NoError(t, err)
		c.Run, c.Holder = 1, &lease.Holder{ID: "a"}
		return c
	}
	tracked := func() (keys []string) {
		require.NoError(t, b.Scan(ctx, func(c Change) error { keys = append(keys, c.Token); return nil }))
		return keys
	}
	items := []*tracking.Item{{Identity: `"1"`, State: tracking.Pending}}

	run := openRun(t, b, "first")
	held, rival := claim(1), claim(1)
	require.NoError(t, b.Intend(ctx, run, held, items))
	require.ErrorIs(t, b.Intend(ctx, run, rival, items), ErrConflict)
	require.ErrorIs(t, b.Settle(ctx, run, rival, items), ErrConflict)

	openRun(t, b, "second")
	require.ErrorIs(t, b.Intend(ctx, run, claim(2), items), ErrConflict)
	require.ErrorIs(t, b.Settle(ctx, run, claim(2), items), ErrConflict)
	require.ErrorIs(t, b.Remove(ctx, run, []string{"1"}), ErrConflict)
	assert.Empty(t, tracked())

	// What was claimed before the fence moved may still be settled, but only once.
	taken := claim(1)
	intent, err := b.Intent(ctx, taken)
	require.NoError(t, err)
	require.NoError(t, b.Settle(ctx, run, taken, intent))
	require.ErrorIs(t, b.Settle(ctx, run, held, nil), ErrConflict)
	assert.Equal(t, []string{"1"}, tracked())
}
