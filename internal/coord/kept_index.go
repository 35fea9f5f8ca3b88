package coord

import (
	"sync"

	"github.com/jetferry/jetferry/internal/index"
)

// A keptIndex holds a migration's index while nobody in this process uses it. To open and flush it would take most of a short run.
type keptIndex struct {
	mu    sync.Mutex
	keeps bool
	index *index.Index
}

// KeepIndex has the index stay open between runs, until CloseIndex.
func (m *Migration) KeepIndex() {
	m.kept.mu.Lock()
	defer m.kept.mu.Unlock()
	m.kept.keeps = true
}

// CloseIndex closes an index that was kept open, and is not in use.
func (m *Migration) CloseIndex() {
	if x := m.kept.take(); x != nil {
		x.Close()
	}
}

// take gives nil if there is none.
func (k *keptIndex) take() (x *index.Index) {
	k.mu.Lock()
	defer k.mu.Unlock()
	x, k.index = k.index, nil
	return x
}

func (k *keptIndex) put(x *index.Index) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.keeps || k.index != nil {
		x.Close()
		return
	}
	x.Rest()
	k.index = x
}

func (k *keptIndex) has() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.index != nil
}
