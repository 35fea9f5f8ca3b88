package rollback

import (
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// carriedBytes bounds the tracking that travels with the undos. Replicas read the rest again.
const carriedBytes = 64 << 20

// An undoList holds a rollback's undos, which may be many millions, in the order of their tracking.
type undoList struct {
	undos   compact.List[listed]
	texts   compact.Texts
	carried int
	refers  map[int][]item.Identity
	// outdated gives, for the token of an item that was withdrawn, the index before which its undos do not count.
	outdated map[string]int
}

// A listed is a coord.Undo without pointers, which the garbage collector need not scan.
type listed struct {
	identity, tracking compact.Text
	row                int
	revision           kv.Revision
	stays, drop        bool
}

func newUndoList() *undoList {
	return &undoList{refers: map[int][]item.Identity{}, outdated: map[string]int{}}
}

func (l *undoList) add(u coord.Undo) {
	if u.Refers != nil {
		l.refers[l.undos.Len()] = u.Refers
	}
	l.carried += len(u.Tracking)
	if l.carried > carriedBytes {
		u.Tracking = nil
	}
	l.undos.Add(listed{l.texts.Add([]byte(u.Identity)), l.texts.Add(u.Tracking), u.Row, u.Revision, u.Stays, u.Drop})
}

// withdraw takes back the undo that was added for an item.
func (l *undoList) withdraw(token string) { l.outdated[token] = l.undos.Len() }

func (l *undoList) newestFirst(yield func(coord.Undo) bool) {
	for i := l.undos.Len() - 1; i >= 0; i-- {
		at := l.undos.At(i)
		u := coord.Undo{
			Identity: item.Identity(l.texts.Get(at.identity)), Row: at.row, Revision: at.revision, Tracking: l.texts.Get(at.tracking),
			Refers: l.refers[i], Stays: at.stays, Drop: at.drop,
		}
		outdated := len(l.outdated) > 0 && i < l.outdated[(&tracking.Item{Identity: u.Identity, Row: u.Row}).Token()]
		if !outdated && !yield(u) {
			return
		}
	}
}
