package coord

import (
	"context"
	"sync"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/upgrade"
)

// A Node is this process's connection to a namespace, with the migrations that it has opened.
type Node struct {
	Conn      *broker.Conn
	Heartbeat *lease.Heartbeat
	// Version is that of the program.
	Version string
	// QueueBytes sets the work queue's size limit, unless it is 0.
	QueueBytes int64
	// Wrap, if set, wraps each destination, as a dry run and the simulator do.
	Wrap func(*definition.Destination, connector.Destination) connector.Destination
	// InOrder has batches taken one at a time.
	InOrder bool
	// Nulls, if set, counts for each destination the nulls that its map writes into strings.
	Nulls map[*definition.Destination]*mapping.NullTally

	mu     sync.Mutex
	opened map[*definition.Migration]*Migration
	copies upgrade.Copies
	// unrelated is what FindUnrelated has found.
	unrelated map[*Migration]map[*definition.Migration]bool
}

// JoinReadOnly connects to NATS only to read, so it has no heartbeat.
func JoinReadOnly(ctx context.Context, options broker.Options) (*Node, error) {
	conn, err := broker.Connect(ctx, options)
	return &Node{Conn: conn, opened: map[*definition.Migration]*Migration{}}, err
}

// Join connects to NATS and starts the heartbeat.
func Join(ctx context.Context, options broker.Options, version string, ttl time.Duration) (*Node, error) {
	n, err := JoinReadOnly(ctx, options)
	if err != nil {
		return nil, err
	}
	n.Version = version
	err = upgrade.RefuseEarlierRelease(ctx, n.Conn)
	if err == nil {
		n.Heartbeat, err = lease.Start(ctx, n.Conn, options.Name, version, ttl)
	}
	if err != nil {
		n.Conn.Close()
		return nil, err
	}
	return n, nil
}

// Close closes the destinations and leaves the namespace.
func (n *Node) Close() {
	for _, m := range n.opened {
		m.Close()
	}
	if n.Heartbeat != nil {
		n.Heartbeat.Close()
	}
	n.copies.Close()
	n.Conn.Close()
}

// openStore upgrades a store of an earlier format. A node that only reads gets an upgraded copy.
func (n *Node) openStore(ctx context.Context, migration string, large *broker.Large) (kv.Store, error) {
	store, err := kv.Open(ctx, n.Conn, large, migration)
	if err != nil {
		return nil, err
	}
	if n.Heartbeat == nil {
		return n.copies.Of(ctx, migration, store, large)
	}
	return store, upgrade.Bucket(ctx, migration, store, large, n.Heartbeat)
}

// Open opens a migration's streams, once, creating those that are missing.
func (n *Node) Open(ctx context.Context, def *definition.Migration) (_ *Migration, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if m := n.opened[def]; m != nil {
		return m, nil
	}
	m := &Migration{Name: def.Name, Def: def, Node: n, Heartbeat: n.Heartbeat, settled: make(chan struct{}, 1)}
	m.large, err = n.Conn.Large(ctx, def.Name)
	if err != nil {
		return nil, err
	}
	m.Store, err = n.openStore(ctx, def.Name, m.large)
	if err != nil {
		return nil, err
	}
	m.Items, m.Undos, err = events.OpenQueues(ctx, n.Conn, m.large, def.Name, n.QueueBytes)
	if err != nil {
		return nil, err
	}
	m.Failed, err = events.OpenFailed(ctx, n.Conn, m.large, def.Name)
	if err != nil {
		return nil, err
	}
	m.Commands, err = events.OpenCommands(ctx, n.Conn, def.Name)
	if err != nil {
		return nil, err
	}
	n.opened[def] = m
	return m, nil
}
