package index

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/jetferry/jetferry/internal/broker"
)

const (
	// lockWait covers a command that only looks an item up.
	lockWait = 2 * time.Second
	// Up to so many bytes are not flushed, since to fold them again is quicker.
	maxUnflushed = 32 << 10
	// Pebble charges its memtables to its cache.
	memTableBytes = 16 << 20
	cacheBytes    = 64 << 20
	// tempPrefix starts the name of an index's folder in the temporary folder.
	tempPrefix = "jetferry-index-"
)

// files is a Pebble store in a folder, or with no folder in memory.
type files struct {
	db   *pebble.DB
	dir  string
	lock *flock.Flock
	// disposable says that the folder is removed at the end.
	disposable bool
	// unflushed counts the bytes since the last flush, and flushing is closed once that is done.
	unflushed int
	flushing  <-chan struct{}
	// broken gets the first error of a flush or compaction, which Pebble would retry for ever.
	broken chan error
}

// A folder is laid out as that of an embedded server, so that broker.RemoveAbandoned knows it.
func lockPath(dir string) string  { return filepath.Join(dir, broker.LockName) }
func storePath(dir string) string { return filepath.Join(dir, broker.StoreName) }

// lockFolder takes the index's own folder, or else a temporary folder. Only this user can enter them, since entries hold saved values.
func (f *files) lockFolder(ctx context.Context, at Place) (err error) {
	f.dir, f.lock = at.dir(), flock.New(lockPath(at.dir()))
	if broker.MakeStateDir(at.StateDir) == nil && os.MkdirAll(at.dir(), 0o700) == nil {
		bounded, cancel := context.WithTimeout(ctx, lockWait)
		defer cancel()
		if free, _ := f.lock.TryLockContext(bounded, 20*time.Millisecond); free {
			return nil
		}
	}
	broker.RemoveAbandoned(os.TempDir(), tempPrefix)
	f.dir, err = os.MkdirTemp("", tempPrefix)
	if err == nil {
		f.disposable, f.lock = true, flock.New(lockPath(f.dir))
		err = f.lock.Lock()
	}
	if err != nil {
		return fmt.Errorf("make a local index of tracking: %w; name a writable folder with --state", err)
	}
	return nil
}

// fail explains an error of the store, which is then not used again.
func (f *files) fail(err error) error {
	if err == nil {
		return nil
	}
	f.disposable = f.dir != ""
	return fmt.Errorf("the local index in %s: %w; see that its disk has room, and run the same command again, which makes it anew", f.dir, err)
}

func (f *files) open(readOnly bool) (err error) {
	broken := make(chan error, 1)
	options := &pebble.Options{
		// Every commit has the position that it leads to, so a crash only sets the index back.
		DisableWAL: true, ReadOnly: readOnly, FormatMajorVersion: pebble.FormatNewest,
		MemTableSize: memTableBytes, CacheSize: cacheBytes, DisableTableStats: true, Logger: quiet{},
		// commit does the waiting, since Pebble's own does not end if the disk is full.
		MemTableStopWritesThreshold: 1 << 10, L0StopWritesThreshold: 1 << 10,
		EventListener: &pebble.EventListener{
			// The read that meets the corruption reports it.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
			BackgroundError: func(err error) {
				select {
				case broken <- err:
				default:
				}
			},
		},
	}
	if f.dir == "" {
		options.FS = vfs.NewMem()
	}
	f.broken, f.unflushed, f.flushing = broken, 0, nil
	f.db, err = pebble.Open(storePath(f.dir), options)
	return err
}

// commit lets one memtable fill while the one before is flushed.
func (f *files) commit(batch *pebble.Batch) error {
	f.unflushed += batch.Len()
	if err := errors.Join(batch.Commit(pebble.NoSync), batch.Close()); err != nil || f.unflushed < memTableBytes/2 {
		return err
	}
	return f.startFlush()
}

func (f *files) startFlush() (err error) {
	if err := f.awaitFlush(); err != nil {
		return err
	}
	f.unflushed = 0
	f.flushing, err = f.db.AsyncFlush()
	return err
}

func (f *files) awaitFlush() error {
	if f.flushing == nil {
		return nil
	}
	select {
	case <-f.flushing:
		return nil
	case err := <-f.broken:
		return err
	}
}

func (f *files) closeStore() {
	if f.db != nil {
		_ = f.db.Close()
		f.db = nil
	}
}

func (f *files) close() {
	if f.dir != "" && !f.disposable && f.unflushed > maxUnflushed && f.startFlush() == nil {
		_ = f.awaitFlush()
	}
	f.closeStore()
	if f.disposable {
		_ = os.RemoveAll(f.dir)
	}
	if f.lock != nil {
		_ = f.lock.Close()
	}
}

// quiet is a pebble.Logger for a store whose errors are all reported otherwise.
type quiet struct{}

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

func (quiet) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("the local index: "+format, args...))
}
