package index

import (
	"context"
	"os"

	"github.com/gofrs/flock"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/kv"
)

// Borrow opens an index for a process that does not lead its migration, and brings it up to a run. It gives nil where
// to read the segments is the better way: if they are few, or the place is in use or cannot be written.
// An index that fails is removed.
func Borrow(ctx context.Context, at Place, store kv.Reader, run *kv.Run) *Index {
	dir := at.dir()
	if run.Ledger.Entries <= maxInMemory || broker.MakeStateDir(at.StateDir) != nil || os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	x := &Index{store: store, place: at, files: &files{dir: dir, lock: flock.New(lockPath(dir))}}
	if free, _ := x.files.lock.TryLock(); !free {
		x.Close()
		return nil
	}
	err := x.load(false)
	if err != nil || x.meta.V != 0 && x.meta.V != format.Current {
		err = x.wipe()
	}
	// The caller then reads the segments, and meets any error that is about them.
	if err != nil || x.CatchUp(ctx, run) != nil {
		x.Close()
		return nil
	}
	return x
}
