package index

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/kv"
)

const (
	// The index of up to so many entries is made anew in memory, which is quicker than to open files.
	maxInMemory = 2000
)

// A Place is where an index is kept: under its name in a state folder.
type Place struct{ StateDir, Name string }

func (p Place) dir() string { return filepath.Join(p.StateDir, "index", p.Name) }

// Open opens an index, which has yet to catch up. Where its place cannot be written or
// another process is using it, a temporary folder takes its place.
// assigning names the destinations that assign keys.
func Open(ctx context.Context, at Place, store kv.Reader, run *kv.Run, assigning []string) (*Index, error) {
	x := &Index{store: store, place: at, files: &files{}, meta: meta{Assigning: assigning}}
	var err error
	if run.Ledger.Entries > maxInMemory {
		err = x.moveToDisk(ctx)
	} else {
		err = x.wipe()
	}
	if err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

// moveToDisk drops what the index has in memory, and goes on from what its place has.
func (x *Index) moveToDisk(ctx context.Context) error {
	x.Close()
	assigning := x.meta.Assigning
	*x = Index{store: x.store, place: x.place, files: &files{}}
	if err := x.files.lockFolder(ctx, x.place); err != nil {
		return err
	}
	err := x.load(false)
	usable := x.meta.V == 0 || x.meta.V == format.Current && slices.Equal(x.meta.Assigning, assigning)
	x.meta.Assigning = assigning
	if err == nil && usable {
		return nil
	}
	return x.wipe()
}

// Peek opens an index for Get alone. It gives nil if there is none that is free.
func Peek(at Place) *Index {
	dir := at.dir()
	x := &Index{files: &files{dir: dir, lock: flock.New(lockPath(dir), flock.SetFlag(os.O_RDONLY))}}
	if free, _ := x.files.lock.TryLock(); !free || x.load(true) != nil || x.meta.V != format.Current {
		x.Close()
		return nil
	}
	return x
}

// eraFile tells the era of an index's entries, without opening it.
func eraFile(dir string) string { return filepath.Join(storePath(dir), "era") }

// RemoveUnless deletes an index that is not of this era, since it may hold saved values which tracking
// has dropped. It leaves one that another process is using.
func RemoveUnless(at Place, era uint64) {
	dir := at.dir()
	if stored, _ := os.ReadFile(eraFile(dir)); string(stored) == strconv.FormatUint(era, 10) {
		return
	}
	lock := flock.New(lockPath(dir), flock.SetFlag(os.O_RDONLY))
	if free, _ := lock.TryLock(); free {
		_ = os.RemoveAll(storePath(dir))
	}
	_ = lock.Close()
}

// load opens the store and reads its meta, if it has any.
func (x *Index) load(readOnly bool) error {
	if err := x.files.open(readOnly); err != nil {
		return err
	}
	err := x.eachRow([]byte{metaRow}, func(_, value []byte) error { return json.Unmarshal(value, &x.meta) })
	if err == nil && x.meta.V == 0 {
		x.meta.Summary = Summary{Records: map[string]int{}, Made: map[string]int{}}
	}
	if !x.meta.Unchecked {
		x.unchecked = []string{}
	}
	return err
}

// wipe leaves the index empty.
func (x *Index) wipe() error {
	x.closeCursor()
	x.files.closeStore()
	x.recent.clear()
	x.meta, x.keysReady = meta{Assigning: x.meta.Assigning}, false
	if x.files.dir != "" {
		if err := os.RemoveAll(storePath(x.files.dir)); err != nil {
			return x.files.fail(err)
		}
	}
	return x.files.fail(x.load(false))
}

// Close keeps the index for the next run, as far as it can.
func (x *Index) Close() {
	x.closeCursor()
	x.files.close()
}

// Rest readies an index that stays open for its next run.
func (x *Index) Rest() {
	x.closeCursor()
	x.keysReady, x.recent = false, cmp.Or(x.recent, &recentEntries{})
}
