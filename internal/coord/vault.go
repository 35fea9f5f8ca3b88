package coord

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
)

// savesFiles reports whether some destination keeps copies of what it replaces.
func (m *Migration) savesFiles() bool {
	return slices.ContainsFunc(m.Def.Destinations, func(d *definition.Destination) bool { return d.Info.UsesVault })
}

// ensureVault makes the vault, which holds the key to those copies, before the first batch that may need it.
func (l *Leader) ensureVault(ctx context.Context) error {
	if !l.Migration.savesFiles() {
		return nil
	}
	vault, err := l.Migration.Store.Vault(ctx)
	if err != nil || vault.Key != nil {
		return err
	}
	vault = connector.Vault{Key: make([]byte, 32), Loose: l.Counts().States != kv.Tally{}}
	_, _ = rand.Read(vault.Key) // It never fails.
	return l.Migration.Store.SetVault(ctx, l.Run, vault)
}

// WithVault puts the vault in the context of a batch of the live run, for the destinations.
func (m *Migration) WithVault(ctx context.Context) (context.Context, error) {
	if !m.savesFiles() {
		return ctx, nil
	}
	vault, err := m.Store.Vault(ctx)
	if err == nil && vault.Key == nil {
		err = errors.New("tracking lacks the key for saved copies; run again")
	}
	return connector.WithVault(ctx, vault), err
}

// retireVault has later runs save into a new era, unless one has opened. It gives the vault as it was.
func (m *Migration) retireVault(ctx context.Context, run *kv.Run) (connector.Vault, error) {
	vault, err := m.Store.Vault(ctx)
	if err != nil || vault.Key == nil {
		return connector.Vault{Loose: true}, err
	}
	return vault, m.Store.SetVault(ctx, run, connector.Vault{Key: vault.Key, Era: vault.Era + 1})
}
