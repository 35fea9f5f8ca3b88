package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/index"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// Failures is an [events.Failed], or a fork of one.
type Failures interface {
	Subject(category item.Category, token string) string
	Publish(ctx context.Context, failures []*events.Failure) (seqs []uint64, err error)
	Get(ctx context.Context, category item.Category, token string, seq uint64) (*events.Failure, error)
	Remove(ctx context.Context, subjects map[uint64]string) error
	Last(ctx context.Context) (uint64, error)
	Sweep(ctx context.Context, through uint64, inUse map[uint64]bool, objects map[string]bool) error
}

// Fork has a migration that has never run go on from the tracking, failures and index of origin, which is
// in another NATS. It never changes origin, which must stay open. Nothing else may use m meanwhile.
func (m *Migration) Fork(ctx context.Context, origin *Migration) error {
	monitor, err := origin.Monitor(ctx)
	if err != nil || monitor.Run.Number == 0 {
		return err
	}
	if monitor.Run.State.Importing {
		return ErrImporting
	}
	store, err := kv.Fork(ctx, m.Store, monitor)
	if err != nil {
		return err
	}
	m.Store, m.Failed, m.origin = store, forkedFailures{m.Failed, origin.Failed}, origin
	return nil
}

// readyIndexPlace is indexPlace, where a fork first puts a copy of its origin's index.
func (m *Migration) readyIndexPlace() index.Place {
	if m.origin != nil {
		index.Copy(m.origin.indexPlace(), m.indexPlace())
	}
	return m.indexPlace()
}

// forkedSeqs is added to the sequences of a fork's own failures, which tells them from those of its origin.
const forkedSeqs = 1 << 52

// forkedFailures removes nothing, since a fork lives for one command.
type forkedFailures struct {
	Failures
	origin Failures
}

func (f forkedFailures) Publish(ctx context.Context, failures []*events.Failure) ([]uint64, error) {
	seqs, err := f.Failures.Publish(ctx, failures)
	for i := range seqs {
		seqs[i] += forkedSeqs
	}
	return seqs, err
}

func (f forkedFailures) Get(ctx context.Context, category item.Category, token string, seq uint64) (*events.Failure, error) {
	if seq < forkedSeqs {
		return f.origin.Get(ctx, category, token, seq)
	}
	return f.Failures.Get(ctx, category, token, seq-forkedSeqs)
}

func (forkedFailures) Remove(context.Context, map[uint64]string) error { return nil }

func (forkedFailures) Sweep(context.Context, uint64, map[uint64]bool, map[string]bool) error {
	return nil
}
