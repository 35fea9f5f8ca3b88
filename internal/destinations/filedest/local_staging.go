package filedest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

func (s *localStore) stagingFolder() string { return s.private + "/staging" }
func (s *localStore) lockFile() string      { return s.private + "/lock" }

func (b *localBatch) enterStaging(ctx context.Context) error {
	root, err := makeRoot(b.Dir)
	if err != nil {
		return fmt.Errorf("%s; check the folder in path", err.Error())
	}
	b.root, b.lock = root, flock.New(filepath.Join(b.Dir, b.lockFile()))
	// A batch that is leaving may remove the folders that enter has just made, so try again.
	for range 100 {
		err = b.enter(ctx)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		_ = root.Close()
		b.root = nil
		return fmt.Errorf("prepare %q for writing: %s; it must be a folder that this user can write to", b.Dir, err.Error())
	}
	return nil
}

func (b *localBatch) enter(ctx context.Context) error {
	if err := ensureFolder(b.root, hiddenFolder, 0o777); err != nil {
		return err
	}
	// Only this user may enter, since a saved copy may come from a folder that others could not read.
	if err := ensureFolder(b.root, b.private, 0o700); err != nil {
		return err
	}
	if _, err := b.Inspect(b.root, b.lockFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := b.lock.TryRLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	err := fs.ErrNotExist
	if b.lockIsCurrent() {
		err = ensureFolder(b.root, b.stagingFolder(), 0o777)
	}
	if err != nil {
		_ = b.lock.Unlock()
	}
	return err
}

// lockIsCurrent is false if the lock's file was removed between opening it and locking it.
func (b *localBatch) lockIsCurrent() bool {
	held, err := b.lock.Stat()
	if err != nil {
		return false
	}
	named, err := b.root.Lstat(b.lockFile())
	return err == nil && os.SameFile(held, named)
}

func (b *localBatch) end() {
	if b.root == nil {
		return
	}
	defer func() { _ = b.root.Close() }()
	_ = b.lock.Unlock()
	if last, _ := b.lock.TryLock(); last && b.lockIsCurrent() {
		_ = b.root.RemoveAll(b.stagingFolder())
		// The file is removed while it is locked, so that nobody takes the lock in between.
		// Windows removes no open file, which protects the next holder in the same way.
		if runtime.GOOS == "windows" {
			_ = b.lock.Unlock()
		}
		_ = os.Remove(b.lock.Path())
	}
	_ = b.lock.Unlock()
	b.removeHiddenIfEmpty(b.root)
}

func (s *localStore) removeHiddenIfEmpty(root *os.Root) {
	for _, folder := range []string{s.private, hiddenFolder} {
		if info, err := root.Lstat(folder); err == nil && info.IsDir() {
			_ = root.Remove(folder)
		}
	}
}

// ensureFolder creates a folder, or checks that what is there is a folder and not a link.
func ensureFolder(root *os.Root, name string, mode fs.FileMode) error {
	if err := root.Mkdir(name, mode); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := root.Lstat(name)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%q is in the way", name)
	}
	return err
}

func (s *localStore) removeAbandoned(ctx context.Context) error {
	// The lock file is created before anything is staged and removed last, so without it there is nothing to remove.
	noLock := s.InRoot("read", s.lockFile(), func(root *os.Root) error {
		s.removeHiddenIfEmpty(root)
		_, err := s.Inspect(root, s.lockFile())
		return err
	}) != nil
	if noLock {
		return nil
	}
	b := &localBatch{localStore: s}
	defer b.end()
	return b.enterStaging(ctx)
}

func (s *localStore) clean(ctx context.Context) error {
	err := s.InRoot("remove", savedFolder(s.private), func(root *os.Root) error {
		if s.nested {
			removeMadeFolders(ctx, root)
		}
		return removeSaved(root, savedFolder(s.private), vaultOf(ctx))
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.removeAbandoned(ctx)
}

// removeSaved removes a vault's copies, and the folders above them once they are empty.
func removeSaved(root *os.Root, folder string, v vault) error {
	err := fs.WalkDir(root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		path := strings.TrimPrefix(name, folder+"/")
		switch {
		case err != nil || name == folder || path == v.id():
			return err
		case entry.IsDir() && strings.Contains(path, "/") && v.covers(path):
			return cmp.Or(root.RemoveAll(name), fs.SkipDir)
		case entry.IsDir():
			return fs.SkipDir
		case v.covers(path):
			return root.Remove(name)
		}
		return nil
	})
	_ = root.Remove(folder + "/" + v.id())
	_ = root.Remove(folder)
	return err
}
