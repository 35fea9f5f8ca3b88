package filedest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
)

// wholeName is the only field in the listed key of a file whose name was shortened, and so no longer shows its key.
// No placeholder can have this name.
const wholeName = "(file)"

var (
	shortenedName = regexp.MustCompile(fmt.Sprintf("%%%X[0-9a-f]{32}", shortened))
	escaped       = regexp.MustCompile("%[0-9A-F]{2}")
)

// List implements connector.Lister. It leaves out the files that the path could not name.
func (f *files) List(ctx context.Context, each func(key item.Object) error) error {
	return f.store.list(ctx, f.pattern.Prefix, f.depth, func(name string) error {
		key := f.keyOf(name)
		if key == nil {
			return nil
		}
		return each(key)
	})
}

// Base implements connector.Nested.
func (f *files) Base() string { return f.store.fold(f.store.base()) }

// keyOf gives a key that has this file, or nil.
func (f *files) keyOf(name string) item.Object {
	switch {
	case slices.ContainsFunc(strings.Split(name, "/"), isReserved):
		return nil
	case shortenedName.MatchString(name):
		return item.Object{wholeName: name}
	}
	texts, matches := f.pattern.Match(name)
	if !matches {
		return nil
	}
	key := item.Object{}
	for field, text := range texts {
		key[field] = unescape(text)
	}
	if again, _ := fileName(f.pattern, key); again != name {
		return nil
	}
	return key
}

func unescape(text string) string {
	return escaped.ReplaceAllStringFunc(text, func(escape string) string {
		if !readsAsEscape(escape[1:]) {
			return escape
		}
		c, _ := strconv.ParseUint(escape[1:], 16, 8) // It has two hex digits.
		return string([]byte{byte(c)})
	})
}

func (s *s3Store) base() string { return s.Client.Endpoint() + " " + s.Show("") }

func (s *s3Store) list(ctx context.Context, prefix string, _ int, each func(name string) error) error {
	return s.Client.Each(ctx, s.Prefix+prefix, func(object s3.Object) error { return each(strings.TrimPrefix(object.Key, s.Prefix)) })
}

func (s *localStore) base() string {
	return strings.TrimSuffix(filepath.ToSlash(filepath.Clean(s.Dir)), "/") + "/"
}

func (s *localStore) list(ctx context.Context, prefix string, depth int, each func(name string) error) error {
	root, err := os.OpenRoot(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return s.listFolder(ctx, root, ".", prefix, depth, each)
}

// listFolder reads a few entries at a time, where fs.WalkDir would hold and sort them all.
func (s *localStore) listFolder(ctx context.Context, root *os.Root, folder, prefix string, depth int, each func(name string) error) error {
	dir, err := root.Open(folder)
	if err != nil {
		return s.WithPath("list", folder, err)
	}
	defer func() { _ = dir.Close() }()
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(1000)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.WithPath("list", folder, err)
		}
		for _, entry := range entries {
			switch name := path.Join(folder, entry.Name()); {
			case !strings.HasPrefix(name, prefix) || isReserved(entry.Name()):
			case !entry.IsDir():
				err = each(name)
			case depth > 0:
				err = s.listFolder(ctx, root, name, prefix, depth-1, each)
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
