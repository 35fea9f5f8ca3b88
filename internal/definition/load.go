// Package definition reads and checks jetferry.yaml.
package definition

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jetferry/jetferry/internal/item"
)

// An Error is a fault in the definition, or in how a command names its parts.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

// A File is a definition.
type File struct {
	// Dir is the absolute folder at which relative paths start.
	Dir string
	// Migrations come after those that they depend on, and otherwise as written.
	Migrations []*Migration
}

// Load reads the definition at path, with variables from the environment.
func Load(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, &Error{fmt.Sprintf("%v; name the definition with --config", err)}
	}
	return Parse(path, data, os.LookupEnv)
}

// Parse reads a definition as if it were stored at path.
func Parse(path string, data []byte, getenv func(string) (string, bool)) (*File, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file := &File{Dir: dir}
	if err := file.decode(path, data, getenv); err != nil {
		return nil, locate(path, err)
	}
	return file, nil
}

// locate prefixes each error with its file and line.
func locate(path string, errs ...error) error {
	var lines []string
	for _, err := range errs {
		if at, ok := errors.AsType[*lineError](err); ok {
			lines = append(lines, fmt.Sprintf("%s:%d: %s", path, at.line, at.message))
		} else {
			lines = append(lines, fmt.Sprintf("%s: %v", path, err))
		}
	}
	if lines == nil {
		return nil
	}
	return &Error{strings.Join(slices.Compact(lines), "\n")}
}

func (f *File) decode(path string, data []byte, getenv func(string) (string, bool)) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	root, err := parseYAML(data)
	if err != nil {
		return err
	}
	for _, p := range root.pairs {
		if known := []string{"migrations", "vars"}; !slices.Contains(known, p.key) && !strings.HasPrefix(p.key, "x-") {
			return unknownKey(p, "the definition", known)
		}
	}
	base := decoder{dir: f.Dir, getenv: getenv, vars: item.Object{}}
	if vars := root.get("vars"); vars.kind == mapNode {
		base.vars = vars.value(base.expand).(item.Object)
	} else if vars.kind != nullNode {
		return errorAt(vars.line, "vars must hold `name: value` lines")
	}
	migrations := root.get("migrations")
	if len(migrations.pairs) == 0 {
		return errorAt(migrations.line, "no migrations; add `migrations:` with a name, and under it source, identity and destinations")
	}
	var written []*Migration
	for _, p := range migrations.pairs {
		m, err := decodeMigration(base, path, p)
		if err != nil {
			return err
		}
		written = append(written, m)
	}
	return f.order(written)
}

func names(migrations []*Migration) []string {
	list := make([]string, len(migrations))
	for i, m := range migrations {
		list[i] = m.Name
	}
	return list
}

// Select gives the named migrations in dependency order, or all of them for no name.
func (f *File) Select(wanted []string) ([]*Migration, error) {
	all := names(f.Migrations)
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return nil, &Error{fmt.Sprintf("no migration is named %q; did you mean %q?", name, Nearest(name, all))}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Migrations), func(m *Migration) bool {
		return len(wanted) > 0 && !slices.Contains(wanted, m.Name)
	}), nil
}
