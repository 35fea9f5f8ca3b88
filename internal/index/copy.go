package index

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// Copy gives a place that has no index a copy of another's, if that is free. It changes nothing at from.
func Copy(from, to Place) {
	source, target := storePath(from.dir()), storePath(to.dir())
	lock := flock.New(lockPath(from.dir()), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	if free, _ := lock.TryRLock(); !free {
		return
	}
	files, err := os.ReadDir(source)
	if err != nil || os.MkdirAll(to.dir(), 0o700) != nil || os.Mkdir(target, 0o700) != nil {
		return
	}
	for _, file := range files {
		put := vfs.Copy
		// Tables never change.
		if strings.HasSuffix(file.Name(), ".sst") {
			put = vfs.LinkOrCopy
		}
		if put(vfs.Default, filepath.Join(source, file.Name()), filepath.Join(target, file.Name())) != nil {
			_ = os.RemoveAll(target)
			return
		}
	}
}
