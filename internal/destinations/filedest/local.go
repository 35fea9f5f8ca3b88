package filedest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A localStore reaches its files through os.Root, so that no name leads out of its folder.
type localStore struct {
	dir, shown, private string
	// nested says that names may have folders.
	nested bool
	// source says that the folder must exist, and that links within it are followed.
	source bool

	probe       sync.Once
	ignoresCase bool
	mkdir       sync.Mutex
}

// A fileError is the failure of one operation on one file.
type fileError struct {
	operation, path string
	cause           error
}

func (e *fileError) Error() string { return fmt.Sprintf("%s %q: %v", e.operation, e.path, e.cause) }
func (e *fileError) Unwrap() error { return e.cause }

// concernsOneFile is false for what would fail any other file too, such as a full disk.
func concernsOneFile(err error) bool {
	if _, ok := errors.AsType[*fileError](err); !ok {
		return false
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM:
		return false
	}
	return true
}

// withPath replaces the path in an error of the system with the file's name as the definition has it.
func (s *localStore) withPath(operation, name string, err error) error {
	switch e := err.(type) { //nolint:errorlint // A wrapped error has been explained already.
	case *fs.PathError:
		return &fileError{operation, s.show(name), e.Err}
	case *os.LinkError:
		return &fileError{operation, s.show(name), e.Err}
	}
	return err
}

func (s *localStore) show(name string) string { return s.shown + name }

// inRoot opens the store's folder and runs do. If a destination's folder is missing, so is the file.
func (s *localStore) inRoot(operation, name string, do func(*os.Root) error) error {
	root, err := os.OpenRoot(s.dir)
	if errors.Is(err, fs.ErrNotExist) && !s.source {
		return s.withPath(operation, name, err)
	} else if err != nil {
		return fmt.Errorf("%s; check the folder in path", err.Error())
	}
	defer func() { _ = root.Close() }()
	return s.withPath(operation, name, do(root))
}

// inspect describes a regular file. In a destination it refuses symbolic links, through which two names would be one file.
func (s *localStore) inspect(root *os.Root, name string) (fs.FileInfo, error) {
	stat := root.Lstat
	if s.source {
		stat = root.Stat
	}
	for _, folder := range foldersOf(name) {
		if info, err := stat(folder); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, s.obstacleError(name, folder, info)
		}
	}
	info, err := stat(name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, s.obstacleError(name, name, info)
	}
	return info, err
}

func (s *localStore) obstacleError(name, obstacle string, info fs.FileInfo) error {
	kind := "a special file"
	switch {
	case info.IsDir():
		kind = "a folder"
	case info.Mode().IsRegular():
		kind = "a file"
	case info.Mode()&fs.ModeSymlink != 0:
		kind = "a symbolic link"
	}
	return &fileError{"open", s.show(name), fmt.Errorf("%q is %s; move it away, or map another name", s.show(obstacle), kind)}
}

// foldersOf lists the folders above a name, outermost first.
func foldersOf(name string) (folders []string) {
	for i := range len(name) {
		if name[i] == '/' {
			folders = append(folders, name[:i])
		}
	}
	return folders
}

func localFile(name string, info fs.FileInfo) file {
	return file{name: name, size: info.Size(), stamp: fmt.Sprint(info.Size(), info.ModTime().UnixNano()), info: info}
}

func (s *localStore) stat(_ context.Context, name string) (f file, err error) {
	err = s.inRoot("read", name, func(root *os.Root) error {
		info, err := s.inspect(root, name)
		if err == nil {
			f = localFile(name, info)
		}
		return err
	})
	return f, err
}

func (s *localStore) open(_ context.Context, name string) (body io.ReadCloser, f file, err error) {
	err = s.inRoot("read", name, func(root *os.Root) error {
		info, err := s.inspect(root, name)
		if err == nil {
			f = localFile(name, info)
			body, err = root.Open(name)
		}
		return err
	})
	return body, f, err
}

func (s *localStore) fold(name string) string {
	s.probe.Do(func() { s.ignoresCase = ignoresCase(s.dir) })
	if s.ignoresCase {
		name = cases.Fold().String(name)
	}
	// Even the case-sensitive file systems of macOS treat composed and decomposed é as the same.
	if s.ignoresCase || runtime.GOOS == "darwin" {
		name = norm.NFC.String(name)
	}
	return name
}

// ignoresCase reports whether a file system ignores letter case. So as not to write, it looks up
// an existing entry with its case swapped, in the nearest folder that has an entry with letters.
func ignoresCase(dir string) bool {
	var names []string
	if folder, err := os.Open(dir); err == nil {
		names, _ = folder.Readdirnames(100)
		_ = folder.Close()
	}
	for _, name := range names {
		other := strings.Map(func(r rune) rune {
			if r <= unicode.MaxASCII && unicode.IsLetter(r) {
				return r ^ 0x20
			}
			return r
		}, name)
		info, err := os.Lstat(filepath.Join(dir, name))
		if other == name || err != nil {
			continue
		}
		twin, err := os.Lstat(filepath.Join(dir, other))
		return err == nil && os.SameFile(info, twin)
	}
	parent := filepath.Dir(dir)
	return parent != dir && ignoresCase(parent)
}
