package kv

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A bucket is the Store in a NATS key-value bucket. All that must change together is in this one
// bucket, because an atomic commit covers one stream. Nothing in it is ever purged, since purged
// values can return after a crash.
type bucket struct {
	nats  broker.KeyValue
	large *broker.Large
}

// The bucket's keys. A Monitor reads all that begin with runPrefix.
const (
	runPrefix = "run."
	runKey    = runPrefix + "state"
	// The fence is rewritten whenever a run opens or stops. A fenced write is conditional on its revision.
	fenceKey    = runPrefix + "fence"
	vaultKey    = runPrefix + "vault"
	claimPrefix = runPrefix + "claim."

	intentPrefix  = "intent."
	historyPrefix = "history."
	itemPrefix    = "item."
	confirmKey    = "confirm"
)

func (*Run) key() string           { return runKey }
func (c *Claim) key() string       { return claimPrefix + strconv.Itoa(c.Batch) }
func (c *Claim) intentKey() string { return intentPrefix + strconv.Itoa(c.Batch) }

// trackingKey gives the key of an item or row. A row's is its token.
func trackingKey(token string) string {
	if tracking.RowOf(token) > 0 {
		return token
	}
	return itemPrefix + token
}

func bucketName(conn *broker.Conn, migration string) string { return conn.Namespace + "_" + migration }

// Exists reports whether a migration has a Store.
func Exists(ctx context.Context, conn *broker.Conn, migration string) (bool, error) {
	return conn.HasKeyValue(ctx, bucketName(conn, migration))
}

// Open opens a migration's Store, creating it if need be.
func Open(ctx context.Context, conn *broker.Conn, large *broker.Large, migration string) (Store, error) {
	values, err := conn.KeyValue(ctx, bucketName(conn, migration), migration, 0)
	return &bucket{values, large}, err
}

func (b *bucket) Revision(ctx context.Context) (Revision, error) {
	state, err := b.nats.State(ctx)
	return Revision{state.LastSeq}, err
}

// fenced makes the commit with this message conditional on the run's fence.
func (b *bucket) fenced(m *nats.Msg, run *Run) *nats.Msg {
	return broker.If(m, b.nats.Subject(fenceKey), run.Fence.seq)
}

func (b *bucket) commitFenced(ctx context.Context, run *Run, messages ...*nats.Msg) error {
	b.fenced(messages[0], run)
	_, err := b.nats.Commit(ctx, messages...)
	return err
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
	return b.commitFenced(ctx, run, b.nats.PutMsg(vaultKey, &storedVault{Vault: vault}))
}
