package kv

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/format"
)

const vaultKey = "run.vault"

type storedVault struct {
	V format.Version `json:"v"`
	connector.Vault
}

// Vault reads the migration's vault. Its Key is nil if there is none.
func (b *Bucket) Vault(ctx context.Context) (connector.Vault, error) {
	var stored storedVault
	_, err := b.store.Get(ctx, vaultKey, &stored)
	return stored.Vault, err
}

// SetVault stores it, or gives broker.ErrConflict if the run was stopped or another has opened.
func (b *Bucket) SetVault(ctx context.Context, run *Run, vault connector.Vault) error {
	return b.commitFenced(ctx, run, []*nats.Msg{b.store.PutMsg(vaultKey, &storedVault{Vault: vault})})
}
