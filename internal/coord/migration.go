// Package coord runs the life of a run: opening it, taking over from the dead, queueing its
// batches and waiting for their end. The discoverer and the rollbacker both lead runs through it.
package coord

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A Node is this process's place in a namespace.
type Node struct {
	Conn      *broker.Conn
	Heartbeat *lease.Heartbeat
	// QueueBytes sets the work queue's size limit, unless it is 0.
	QueueBytes int64
	// Wrap, if set, stands between the engine and each destination. InOrder takes batches one at a time.
	Wrap    func(*definition.Destination, connector.Destination) connector.Destination
	InOrder bool
	// Nulls, if set, counts for each destination the nulls that its map writes into strings.
	Nulls map[*definition.Destination]*mapping.NullTally

	mu     sync.Mutex
	opened map[*definition.Migration]*Migration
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
	n.Heartbeat, err = lease.Start(ctx, n.Conn, options.Name, version, ttl)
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
	n.Conn.Close()
}

// A Migration is a definition together with its streams and, once connected, its destinations.
type Migration struct {
	Name      string
	Def       *definition.Migration
	Node      *Node
	Heartbeat *lease.Heartbeat
	Store     kv.Store
	Items     *events.Queue
	Undos     *events.Queue
	Failed    *events.Failed
	Commands  *events.Commands

	// Targets, Fingerprint, ScanBasis and Mapping are set by Connect.
	Targets []*Target
	// Fingerprint must be the same on all replicas of a run.
	Fingerprint item.Hash
	// ScanBasis is the part of the fingerprint whose change voids a high-water mark or a resume point.
	ScanBasis item.Hash
	// Mapping changes whenever an item might be written differently.
	Mapping item.Hash

	large *broker.Large
	// unstoppedErrors holds, by run ID, the errors for which Halt could not stop a run that this process leads.
	unstoppedErrors sync.Map
}

// Open opens a migration's streams, once, creating those that are missing.
func (n *Node) Open(ctx context.Context, def *definition.Migration) (m *Migration, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if m = n.opened[def]; m != nil {
		return m, nil
	}
	m = &Migration{Name: def.Name, Def: def, Node: n, Heartbeat: n.Heartbeat}
	if m.large, err = n.Conn.Large(ctx, def.Name); err != nil {
		return nil, err
	}
	if m.Store, err = kv.Open(ctx, n.Conn, m.large, def.Name); err != nil {
		return nil, err
	}
	if m.Items, m.Undos, err = events.OpenQueues(ctx, n.Conn, m.large, def.Name, n.QueueBytes); err != nil {
		return nil, err
	}
	if m.Failed, err = events.OpenFailed(ctx, n.Conn, m.large, def.Name); err != nil {
		return nil, err
	}
	if m.Commands, err = events.OpenCommands(ctx, n.Conn, def.Name); err != nil {
		return nil, err
	}
	n.opened[def] = m
	return m, nil
}

// OpenOther opens another migration of the definition, and reads its latest run.
func (m *Migration) OpenOther(ctx context.Context, def *definition.Migration) (*Migration, *kv.Run, error) {
	other, err := m.Node.Open(ctx, def)
	if err != nil {
		return nil, nil, err
	}
	run, err := other.Store.Run(ctx)
	return other, run, err
}

// ReadsTrackingOf reports whether a run of m may look at the tracking of a migration with this state.
func (m *Migration) ReadsTrackingOf(def *definition.Migration, state kv.MigrationState) bool {
	for name := range state.Addresses {
		if slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.SharesWith(state, name) }) {
			return true
		}
	}
	return def == m.Def || m.Def.Needs(def) || def.Needs(m.Def)
}

// Overlaps reports whether two connected migrations have a destination in common.
func (m *Migration) Overlaps(other *Migration) bool {
	return slices.ContainsFunc(m.Targets, func(t *Target) bool {
		return slices.ContainsFunc(other.Targets, func(o *Target) bool { return o.Traits.Address == t.Traits.Address })
	})
}

// Connect builds the destinations.
func (m *Migration) Connect() error {
	if err := m.Def.DestinationsReady(); err != nil {
		return err
	}
	m.ScanBasis, m.Mapping = m.Def.Digest, m.Def.JQDigest
	for _, def := range m.Def.Destinations {
		t, err := newTarget(m, def)
		if err != nil {
			m.Close()
			return err
		}
		m.Targets = append(m.Targets, t)
		m.ScanBasis = m.ScanBasis.With(item.HashText(t.Traits.Address))
		m.Mapping = m.Mapping.With(t.digest())
	}
	m.Fingerprint = m.ScanBasis.With(m.Def.ResolvedDigest)
	return nil
}

// Close closes the destinations.
func (m *Migration) Close() {
	for _, t := range m.Targets {
		t.close()
	}
	m.Targets = nil
}

// Target finds a destination by name. It is nil if the definition has none such.
func (m *Migration) Target(name string) *Target {
	if i := slices.IndexFunc(m.Targets, func(t *Target) bool { return t.Name == name }); i >= 0 {
		return m.Targets[i]
	}
	return nil
}

// Serial reports whether only one batch may be out at a time: where an aborted insert's key
// is assigned again, a dead replica's intent must be resolved before anyone else inserts.
func (m *Migration) Serial() bool {
	return m.Node.InOrder || slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.Traits.AssignsKeys && t.Traits.ReusesKeys })
}

// Workers is the number of batches that a replica works on at once. Two keep a slow destination
// busy while one commits. With a fast one, more let several batches share each commit.
func (m *Migration) Workers() int {
	if slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.Def.Rate > 0 || t.InFlight() > 0 && t.InFlight() < 32 }) {
		return 2
	}
	return 8
}

// Queue gives the queue that carries the batches of a kind of run.
func (m *Migration) Queue(kind kv.Kind) *events.Queue {
	if kind == kv.Rollback {
		return m.Undos
	}
	return m.Items
}
