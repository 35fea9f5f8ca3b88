package connector

import "context"

// A Vault is for a destination that saves copies of what it replaces at the destination itself.
// It tells one migration's copies from those of others, and encrypts them. See DestinationInfo.UsesVault.
type Vault struct {
	// Key is random, and is stored with the tracking alone.
	Key []byte `json:"key"`
	// Era rises before Clean, so that a late Tidy finds nothing of later runs.
	Era int `json:"era"`
	// Loose says that the tracking is older than its vault, and may have data outside it.
	Loose bool `json:"loose,omitzero"`
}

type vaultKey struct{}

// WithVault attaches the vault in which writes save data, or which Clean empties up to its era.
func WithVault(ctx context.Context, vault Vault) context.Context {
	return context.WithValue(ctx, vaultKey{}, vault)
}

// VaultOf gives what WithVault attached.
func VaultOf(ctx context.Context) Vault {
	vault, _ := ctx.Value(vaultKey{}).(Vault)
	return vault
}
