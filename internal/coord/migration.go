package coord

import (
	"slices"
	"sync"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
)

// A Migration is a definition together with its streams and, once connected, its destinations.
type Migration struct {
	Name      string
	Def       *definition.Migration
	Node      *Node
	Heartbeat *lease.Heartbeat
	Store     kv.Store
	Items     *events.Queue
	Undos     *events.Queue
	Failed    Failures
	Commands  *events.Commands

	// Targets, Fingerprint, ScanBasis and Mapping are set by Connect.
	Targets []*Target
	// Fingerprint must be the same on all replicas of a run.
	Fingerprint item.Hash
	// ScanBasis is the part of the fingerprint whose change voids a high-water mark or a resume point.
	ScanBasis item.Hash
	// Mapping changes whenever an item might be written differently.
	Mapping item.Hash

	// origin is set by Fork.
	origin  *Migration
	shared  SharedIndex
	kept    keptIndex
	large   *broker.Large
	settled chan struct{}
	// unstoppedErrors holds, by run ID, the errors for which StopForError could not stop a run that this process leads.
	unstoppedErrors sync.Map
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
		t.RateLimiter.Close()
		_ = t.Connector.Close()
	}
	m.Targets = nil
	m.CloseIndex()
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

// Workers is the number of batches that a replica works on at once. Two keep a slow destination busy while
// one is stored. Batches that are written in bulk are large, so more than a few would only take memory.
func (m *Migration) Workers() int {
	switch {
	case slices.ContainsFunc(m.Targets, (*Target).OneAtATime):
		return 1
	case slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.Def.Rate > 0 || t.InFlight() > 0 && t.InFlight() < 32 }):
		return 2
	case slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.InFlight() > 0 }):
		return 8
	}
	return 4
}

// NoteSettled tells a leader in this process that a batch is settled, which spares it the wait for its next look.
func (m *Migration) NoteSettled() {
	select {
	case m.settled <- struct{}{}:
	default:
	}
}

// Queue gives the queue that carries the batches of a kind of run.
func (m *Migration) Queue(kind kv.Kind) *events.Queue {
	if kind == kv.Rollback {
		return m.Undos
	}
	return m.Items
}
