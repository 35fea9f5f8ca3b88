package filesource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/sources/glob"
	"github.com/jetferry/jetferry/internal/spool"
)

const wildcards = "*?["

// find gives at least one file, in the order of their names.
func find(ctx context.Context, dir, path string, copies *spool.Stash) (files []formats.File, err error) {
	names := []string{path}
	// A name such as report[1].csv means itself if that file is there.
	if _, err := os.Lstat(connector.Resolve(dir, path)); err != nil && strings.ContainsAny(path, wildcards) {
		names, err = matchingFiles(dir, path)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		f, err := local(ctx, dir, name, copies)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

func local(ctx context.Context, dir, name string, copies *spool.Stash) (formats.File, error) {
	place := connector.Resolve(dir, name)
	switch info, err := os.Stat(place); {
	case errors.Is(err, fs.ErrNotExist):
		return formats.File{}, fmt.Errorf("there is no file %s; check `path`, which starts at the definition's folder", place)
	case err != nil:
		return formats.File{}, err
	case info.IsDir():
		return formats.File{}, fmt.Errorf("%s is a folder; name its files with a glob, such as %s", name, filepath.Join(name, "*.csv"))
	case info.Mode().IsRegular():
		return onDisk(name, place, info), nil
	}
	data, err := drain(ctx, place, copies)
	return formats.FromSection(name, data), err
}

// drain copies a pipe. Opening or reading one may block in a way that nothing interrupts.
func drain(ctx context.Context, path string, copies *spool.Stash) (*io.SectionReader, error) {
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
	go func() {
		pipe, err := os.Open(path)
		if err == nil {
			defer pipe.Close()
			_, err = io.Copy(w, pipe)
		}
		w.CloseWithError(err)
	}()
	return copies.Add(r)
}

// matchingFiles is not filepath.Glob, which takes a folder that it cannot read for an empty one.
func matchingFiles(dir, pattern string) ([]string, error) {
	parts, err := glob.Split(filepath.ToSlash(pattern))
	if err != nil {
		return nil, err
	}
	g := globber{dir: dir}
	start := "."
	if filepath.IsAbs(pattern) {
		start, parts = parts[0]+"/", parts[1:]
	}
	if err := g.expand(start, parts); err != nil {
		return nil, err
	}
	if len(g.found) == 0 {
		return nil, fmt.Errorf("no file matches %s; check `path`, which starts at the definition's folder", connector.Resolve(dir, pattern))
	}
	slices.Sort(g.found)
	return slices.Compact(g.found), nil
}

type globber struct {
	dir   string
	found []string
}

func (g *globber) expand(name string, parts []string) error {
	place := connector.Resolve(g.dir, name)
	if len(parts) == 0 {
		// A link that leads nowhere is kept, and reported when it is opened.
		if _, err := os.Lstat(place); err != nil {
			return unlessAbsent(err)
		}
		if info, err := os.Stat(place); err != nil || !info.IsDir() {
			g.found = append(g.found, name)
		}
		return nil
	}
	if !strings.ContainsAny(parts[0], wildcards) {
		return g.expand(filepath.Join(name, parts[0]), parts[1:])
	}
	entries, err := os.ReadDir(place)
	if err != nil {
		return unlessAbsent(err)
	}
	rest := parts[1:]
	if parts[0] == "**" {
		err, rest = g.expand(name, rest), parts
	}
	for _, entry := range entries {
		if glob.MatchName(parts[0], entry.Name()) && (parts[0] != "**" || entry.IsDir()) {
			err = cmp.Or(err, g.expand(filepath.Join(name, entry.Name()), rest))
		}
	}
	return err
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// onDisk gives the file that was found at path as info. Reading it fails once it has changed.
func onDisk(name, path string, info fs.FileInfo) formats.File {
	unchanged := func(handle *os.File) error {
		now, err := handle.Stat()
		if err == nil && (!os.SameFile(now, info) || now.Size() != info.Size() || !now.ModTime().Equal(info.ModTime())) {
			return fmt.Errorf("%s changed while it was being read; run again once it is complete", name)
		}
		return err
	}
	return formats.File{Name: name, Use: func(read func(*io.SectionReader) error) error {
		handle, err := os.Open(path)
		if err != nil {
			return err
		}
		defer handle.Close()
		if err := unchanged(handle); err != nil {
			return err
		}
		if err := read(io.NewSectionReader(handle, 0, info.Size())); err != nil {
			return err
		}
		return unchanged(handle)
	}}
}
