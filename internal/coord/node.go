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
	// Results is set once a migration is opened. It stays nil on an embedded server, to which nobody can subscribe, and for a node that only reads.
	Results *events.Results
	// Version is that of the program.
	Version string
	// QueueBytes sets the work queue's size limit, unless it is 0.
	QueueBytes int64
	// Wrap, if set, wraps each destination, as a dry run and the simulator do.
	Wrap func(*definition.Destination, connector.Destination) connector.Destination
	// InOrder has batches taken one at a time.
	InOrder bool
	// Uncreated has the destinations that a plan takes for empty, since the run would first create their tables.
	Uncreated map[*definition.Destination]bool
	// Nulls, if set, counts for each destination the nulls that its map writes into strings.
	Nulls map[*definition.Destination]*mapping.NullTally

	mu     sync.Mutex
	opened map[*definition.Migration]*Migration
	// streams is nil until a migration is opened.
	streams *streams
	copies  upgrade.Copies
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
	if n.streams == nil {
		n.streams, err = n.openStreams(ctx, def.Name)
		if err != nil {
			return nil, err
		}
	}
	s, name := n.streams, def.Name
	large := s.large.For(name)
	store, err := n.openStore(ctx, name, large)
	if err != nil {
		return nil, err
	}
	n.opened[def] = &Migration{
		Name: name, Def: def, Node: n, Heartbeat: n.Heartbeat, Store: store, large: large, settled: make(chan struct{}, 1),
		Items: s.items.For(name, large), Undos: s.undos.For(name, large), Failed: s.failed.For(name, large), Commands: s.commands.For(name),
	}
	return n.opened[def], nil
}

// streams are those that all migrations of a namespace share, as the first one opened them.
type streams struct {
	large        *broker.Large
	items, undos *events.Queue
	failed       *events.Failed
	commands     *events.Commands
}

func (n *Node) openStreams(ctx context.Context, migration string) (_ *streams, err error) {
	s := &streams{}
	s.large, err = n.Conn.Large(ctx, migration)
	if err != nil {
		return nil, err
	}
	s.items, s.undos, err = events.OpenQueues(ctx, n.Conn, s.large, migration, n.QueueBytes)
	if err != nil {
		return nil, err
	}
	s.failed, err = events.OpenFailed(ctx, n.Conn, s.large, migration)
	if err != nil {
		return nil, err
	}
	s.commands, err = events.OpenCommands(ctx, n.Conn, migration)
	if err == nil && n.Heartbeat != nil && !n.Conn.Embedded() {
		n.Results, err = events.OpenResults(ctx, n.Conn)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}
