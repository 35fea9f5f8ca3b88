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

// ensureVault makes the vault before the first batch that may need it.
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
	err = l.Migration.Store.SetVault(ctx, l.Run, vault)
	if errors.Is(err, kv.ErrConflict) {
		return kv.ErrEnded
	}
	return err
}

// WithVault lends the vault to the destinations, for a batch of the live run.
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

// Clean clears away all that was kept for undo, after a run that left no tracking.
func (m *Migration) Clean(ctx context.Context, run int) error {
	left, err := m.findLeftovers(ctx)
	if err != nil {
		return err
	}
	latest, err := m.Store.Run(ctx)
	if err != nil || latest.Number != run {
		return err
	}
	// Forget needs no destination, so it may have none yet.
	if m.Targets == nil && m.Def.DestinationsReady() == nil {
		if err := m.Connect(); err != nil {
			return err
		}
	}
	retired, err := m.retireVault(ctx, latest)
	if errors.Is(err, kv.ErrConflict) {
		// A later run has opened, and may count on what is there.
		return nil
	} else if err != nil {
		return err
	}
	for _, t := range m.Targets {
		// Where this tracking never migrated to, what is kept belongs to another --state or --namespace.
		ours := latest.State.Identity != "" && t.SharesWith(latest.State, t.Name)
		if tidier, ok := t.Connector.(connector.Cleaner); ok && ours {
			if err := tidier.Clean(connector.WithVault(ctx, retired)); err != nil {
				return t.WrapError(err)
			}
		}
	}
	return m.sweep(ctx, left, run+1)
}

// retireVault has later runs save into a new era, unless one has opened. It gives the vault as it was.
func (m *Migration) retireVault(ctx context.Context, run *kv.Run) (connector.Vault, error) {
	vault, err := m.Store.Vault(ctx)
	if err != nil || vault.Key == nil {
		return connector.Vault{Loose: true}, err
	}
	return vault, m.Store.SetVault(ctx, run, connector.Vault{Key: vault.Key, Era: vault.Era + 1})
}
