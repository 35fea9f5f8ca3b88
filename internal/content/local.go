package content

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Local is a Folder on disk. It reaches its files through os.Root, so that no name leads out of it.
type Local struct {
	Dir   string
	shown string
	// source says that the folder must exist, and that links within it are followed.
	source bool
}

func (s *Local) Close() {}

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

// WithPath replaces the path in an error of the system with the file's name as the definition has it.
func (s *Local) WithPath(operation, name string, err error) error {
	switch e := err.(type) { //nolint:errorlint // A wrapped error has been explained already.
	case *fs.PathError:
		return &fileError{operation, s.Show(name), e.Err}
	case *os.LinkError:
		return &fileError{operation, s.Show(name), e.Err}
	}
	return err
}

func (s *Local) Show(name string) string { return s.shown + name }

// InRoot opens the store's folder and runs do. If a destination's folder is missing, so is the file.
func (s *Local) InRoot(operation, name string, do func(*os.Root) error) error {
	root, err := os.OpenRoot(s.Dir)
	if errors.Is(err, fs.ErrNotExist) && !s.source {
		return s.WithPath(operation, name, err)
	} else if err != nil {
		return fmt.Errorf("%s; check the folder in path", err.Error())
	}
	defer func() { _ = root.Close() }()
	return s.WithPath(operation, name, do(root))
}

// Inspect describes a regular file. In a destination it refuses symbolic links, through which two names would be one file.
func (s *Local) Inspect(root *os.Root, name string) (fs.FileInfo, error) {
	stat := root.Lstat
	if s.source {
		stat = root.Stat
	}
	for _, folder := range FoldersOf(name) {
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

func (s *Local) obstacleError(name, obstacle string, info fs.FileInfo) error {
	kind := "a special file"
	switch {
	case info.IsDir():
		kind = "a folder"
	case info.Mode().IsRegular():
		kind = "a file"
	case info.Mode()&fs.ModeSymlink != 0:
		kind = "a symbolic link"
	}
	return &fileError{"open", s.Show(name), fmt.Errorf("%q is %s; move it away, or map another name", s.Show(obstacle), kind)}
}

// FoldersOf lists the folders above a name, outermost first.
func FoldersOf(name string) (folders []string) {
	for i := range len(name) {
		if name[i] == '/' {
			folders = append(folders, name[:i])
		}
	}
	return folders
}

func localFile(name string, info fs.FileInfo) File {
	return File{Name: name, Size: info.Size(), Stamp: fmt.Sprint(info.Size(), info.ModTime().UnixNano()), Info: info}
}

func (s *Local) Stat(_ context.Context, name string) (f File, err error) {
	err = s.InRoot("read", name, func(root *os.Root) error {
		info, err := s.Inspect(root, name)
		if err == nil {
			f = localFile(name, info)
		}
		return err
	})
	return f, err
}

func (s *Local) Open(_ context.Context, name string) (body io.ReadCloser, f File, err error) {
	err = s.InRoot("read", name, func(root *os.Root) error {
		info, err := s.Inspect(root, name)
		if err == nil {
			f = localFile(name, info)
			body, err = root.Open(name)
		}
		return err
	})
	return body, f, err
}
