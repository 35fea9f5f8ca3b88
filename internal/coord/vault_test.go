package coord

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
)

func TestOnlyTheLatestRunRetiresTheVault(t *testing.T) {
	ctx := t.Context()
	node, err := JoinReadOnly(ctx, broker.Options{StateDir: t.TempDir(), Scratch: true, Namespace: "test"})
	require.NoError(t, err)
	defer node.Close()
	m, err := node.Open(ctx, &definition.Migration{Name: "m"})
	require.NoError(t, err)
	open := func() *kv.Run {
		previous, err := m.Store.Run(ctx)
		require.NoError(t, err)
		run := &kv.Run{Number: previous.Number + 1, ID: strconv.Itoa(previous.Number)}
		require.NoError(t, m.Store.Open(ctx, previous, run))
		return run
	}
	first := open()
	require.NoError(t, m.Store.SetVault(ctx, first, connector.Vault{Key: []byte("key")}))
	retired, err := m.retireVault(ctx, first)
	require.NoError(t, err)

	open()
	_, err = m.retireVault(ctx, first)
	require.ErrorIs(t, err, kv.ErrEnded)
	current, err := m.Store.Vault(ctx)
	require.NoError(t, err)
	assert.Equal(t, retired.Era+1, current.Era)
}
