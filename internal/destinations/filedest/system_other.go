//go:build !linux && !darwin

package filedest

import (
	"io/fs"
	"os"
	"runtime"

	"github.com/gofrs/flock"
)

// Without extended attributes no folder is known to be ours, so none is removed.
func markCreated(string)      {}
func createdByUs(string) bool { return false }

func syncFolder(folder *os.File, err error) error {
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if runtime.GOOS == "windows" {
		return nil // It cannot flush a folder.
	}
	return folder.Sync()
}

func copyOwner(*os.File, fs.FileInfo) {}
func checkWritable(string) error      { return nil }

func removeLock(lock *flock.Flock) {
	// Windows removes no open file, which also protects whoever takes the lock next.
	if runtime.GOOS == "windows" {
		_ = lock.Unlock()
	}
	_ = os.Remove(lock.Path())
}
