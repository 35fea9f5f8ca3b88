package kv

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
)

// A bucket is the Store in a NATS key-value bucket. Every write is a compare-and-set on one key.
// Nothing in it is ever purged, since purged values can return after a crash.
type bucket struct {
	migration string
	nats      broker.KeyValue
	large     *broker.Large
	// checked is the revision of the last run that was found to be the latest.
	checked atomic.Uint64
}

// The bucket's keys.
const (
	runKey        = "run.state"
	vaultKey      = "run.vault"
	segmentPrefix = "seg."
	historyPrefix = "history."
	confirmKey    = "confirm"
)

func bucketName(conn *broker.Conn, migration string) string { return conn.Namespace + "_" + migration }

// Exists reports whether a migration has a Store, or has lost one.
func Exists(ctx context.Context, conn *broker.Conn, migration string) (bool, error) {
	if found, err := conn.HasKeyValue(ctx, bucketName(conn, migration)); found || err != nil {
		return found, err
	}
	return conn.HasNote(ctx, migration)
}

// Open opens a migration's Store, creating it if need be.
func Open(ctx context.Context, conn *broker.Conn, large *broker.Large, migration string) (Store, error) {
	values, err := conn.KeyValue(ctx, bucketName(conn, migration), migration, 0)
	return &bucket{migration: migration, nats: values, large: large}, err
}

func (b *bucket) Revision(ctx context.Context) (Revision, error) {
	state, err := b.nats.State(ctx)
	return Revision{state.LastSeq}, err
}

type storedVault struct {
	V format.Version `json:"v"`
	connector.Vault
}

func (b *bucket) Vault(ctx context.Context) (connector.Vault, error) {
	var stored storedVault
	_, err := b.nats.Get(ctx, vaultKey, &stored)
	return stored.Vault, err
}

func (b *bucket) SetVault(ctx context.Context, run *Run, vault connector.Vault) error {
	for {
		latest, err := b.Run(ctx)
		if err != nil {
			return err
		}
		if latest.ID != run.ID {
			return ErrEnded
		}
		put := b.nats.PutMsg(vaultKey, &storedVault{Vault: vault})
		if _, err := b.nats.Commit(ctx, broker.If(put, b.nats.Subject(runKey), latest.revision.seq)); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
