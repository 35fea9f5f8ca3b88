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

// A staging is one batch's use of the folder of unfinished files. Every batch of every process
// holds a shared lock on the folder, and the last to leave removes it with all that is in it.
// A killed process holds no lock, so its files are removed then too.
type staging struct {
	store *localStore
	root  *os.Root
	lock  *flock.Flock
}

func (s *localStore) stagingFolder() string { return s.private + "/staging" }
func (s *localStore) lockFile() string      { return s.private + "/lock" }

func (s *localStore) enterStaging(ctx context.Context) (*staging, error) {
	root, err := makeRoot(s.dir)
	if err != nil {
		return nil, fmt.Errorf("%s; check the folder in path", err.Error())
	}
	st := &staging{s, root, flock.New(filepath.Join(s.dir, s.lockFile()))}
	// A batch that is leaving may remove the folders that enter has just made, so try again.
	for range 100 {
		err = st.enter(ctx)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		_ = root.Close()
		return nil, fmt.Errorf("prepare %q for writing: %s; it must be a folder that this user can write to", s.dir, err.Error())
	}
	return st, nil
}

func (st *staging) enter(ctx context.Context) error {
	if err := ensureFolder(st.root, hiddenFolder, 0o777); err != nil {
		return err
	}
	// Only this user may enter, since a saved copy may come from a folder that others could not read.
	if err := ensureFolder(st.root, st.store.private, 0o700); err != nil {
		return err
	}
	if _, err := st.store.inspect(st.root, st.store.lockFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := st.lock.TryRLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	err := fs.ErrNotExist
	if st.lockIsCurrent() {
		err = ensureFolder(st.root, st.store.stagingFolder(), 0o777)
	}
	if err != nil {
		_ = st.lock.Unlock()
	}
	return err
}

// lockIsCurrent is false if the lock's file was removed between opening it and locking it.
func (st *staging) lockIsCurrent() bool {
	held, err := st.lock.Stat()
	if err != nil {
		return false
	}
	named, err := st.root.Lstat(st.store.lockFile())
	return err == nil && os.SameFile(held, named)
}

func (st *staging) leave() {
	defer func() { _ = st.root.Close() }()
	_ = st.lock.Unlock()
	if last, _ := st.lock.TryLock(); last && st.lockIsCurrent() {
		_ = st.root.RemoveAll(st.store.stagingFolder())
		// The file is removed while it is locked, so that nobody takes the lock in between.
		// Windows removes no open file, which protects the next holder in the same way.
		if runtime.GOOS == "windows" {
			_ = st.lock.Unlock()
		}
		_ = os.Remove(st.lock.Path())
	}
	_ = st.lock.Unlock()
	st.store.removeHiddenIfEmpty(st.root)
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
	noLock := s.inRoot("read", s.lockFile(), func(root *os.Root) error {
		s.removeHiddenIfEmpty(root)
		_, err := s.inspect(root, s.lockFile())
		return err
	}) != nil
	if noLock {
		return nil
	}
	st, err := s.enterStaging(ctx)
	if err == nil {
		st.leave()
	}
	return err
}

// close removes abandoned files too. If a process was killed before it stored an intent, the
// engine calls no Quiesce, and the next run may have nothing to write.
func (s *localStore) close() {
	if !s.source {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.removeAbandoned(ctx)
	}
}

func (s *localStore) clean(ctx context.Context) error {
	err := s.inRoot("remove", savedFolder(s.private), func(root *os.Root) error {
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
