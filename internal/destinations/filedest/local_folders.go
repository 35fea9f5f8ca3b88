package filedest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/connector"
)

// makeRoot opens a folder, and creates it durably if need be.
func makeRoot(dir string) (*os.Root, error) {
	root, err := os.OpenRoot(dir)
	parent := filepath.Dir(filepath.Clean(dir))
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return root, err
	}
	above, err := makeRoot(parent)
	if err != nil {
		return nil, err
	}
	defer func() { _ = above.Close() }()
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := syncFolder(above, "."); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// makeFolders creates the missing folders above a name. Each is marked as ours before it
// appears, so that clean can tell it from an empty folder that was there before.
func (b *localBatch) makeFolders(ctx context.Context, name string) error {
	b.mkdir.Lock()
	defer b.mkdir.Unlock()
	for _, folder := range content.FoldersOf(name) {
		if _, err := b.root.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		temporary := b.temporaryName()
		if err := b.root.Mkdir(temporary, 0o777); err != nil {
			return err
		}
		markCreated(filepath.Join(b.Dir, temporary))
		if err := connector.Permit(ctx); err != nil {
			return err
		}
		// Another replica may be first.
		if err := b.root.Rename(temporary, folder); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// checkReplaceable returns the error that renaming a file to name would likely give.
func (b *localBatch) checkReplaceable(name string) error {
	if _, err := b.Inspect(b.root, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, folder := range slices.Backward(content.FoldersOf(name)) {
		if err := checkWritable(filepath.Join(b.Dir, folder)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// removeMadeFolders removes the folders that makeFolders made, where they are empty.
func removeMadeFolders(ctx context.Context, root *os.Root) {
	var made []string
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir() || name == ".":
		case entry.Name() == hiddenFolder:
			return fs.SkipDir
		case createdByUs(filepath.Join(root.Name(), name)):
			made = append(made, name)
		}
		return ctx.Err()
	})
	for _, name := range slices.Backward(made) {
		_ = root.Remove(name)
	}
}

func syncFolder(root *os.Root, name string) error {
	folder, err := root.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	err = folder.Sync()
	// Windows and some network file systems cannot flush a folder, and have no need to.
	if runtime.GOOS == "windows" || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
