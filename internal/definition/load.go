// Package definition reads and checks jetferry.yaml. Start at Registry.Load, which parses the YAML into
// nodes (node.go) and fills a Migration from them by its struct tags (settings.go and decode.go).
package definition

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/suggest"
)

// A File is a definition.
type File struct {
	// Path is as it was given.
	Path string
	// Dir is the absolute folder at which relative paths start.
	Dir string
	// Migrations come after those that they depend on, and otherwise as written.
	Migrations []*Migration
	// Faulty names the migrations that LoadPartial left out.
	Faulty []string
}

// A Document declares the top-level keys of jetferry.yaml.
type Document struct {
	Migrations map[string]*Migration `yaml:"migrations" required:"name at least one" doc:"The migrations, each under a name of 1 to 64 letters, digits, - and _."`
	Vars       item.Object           `yaml:"vars" doc:"Values that every jq expression can read as <$vars.NAME>. They are how <${NAME}> reaches jq."`
}

// Load reads the definition at path, with variables from the environment.
func (r Registry) Load(path string) (*File, error) { return unlessFaulty(r.LoadPartial(path)) }

// Parse reads a definition as if it were stored at path.
func (r Registry) Parse(path string, data []byte, getenv func(string) (string, bool)) (*File, error) {
	return unlessFaulty(r.parsePartial(path, data, getenv))
}

func unlessFaulty(file *File, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	return file, nil
}

// LoadPartial is Load for commands that run nothing. Beside an error, it gives the migrations that have no fault.
func (r Registry) LoadPartial(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return &File{}, &Error{Message: fmt.Sprintf("%v; name the definition with --config, or start one with `jetferry init`", err)}
	}
	return r.parsePartial(path, data, os.LookupEnv)
}

func (r Registry) parsePartial(path string, data []byte, getenv func(string) (string, bool)) (file *File, err error) {
	file = &File{Path: path}
	file.Dir, err = filepath.Abs(filepath.Dir(path))
	if err != nil {
		return file, err
	}
	return file, locate(path, file.decode(r, path, data, getenv))
}

func (f *File) decode(registry Registry, path string, data []byte, getenv func(string) (string, bool)) error {
	data, err := asUTF8(data)
	if err != nil {
		return err
	}
	root, err := parseYAML(data)
	if err != nil {
		return err
	}
	var errs []error
	known := keysOf(registry.Keys(reflect.TypeFor[Document]()))
	for _, p := range root.pairs {
		if !slices.Contains(known, p.key) && !strings.HasPrefix(p.key, "x-") {
			errs = append(errs, unknownKey(p, "the definition", known))
		}
	}
	base := decoder{registry: registry, dir: f.Dir, getenv: getenv, vars: item.Object{}}
	if vars := root.get("vars"); vars.kind == mapNode {
		base.vars = vars.value(func(n *node) string { return base.expand(n, true) }).(item.Object)
	} else if vars.kind != nullNode {
		errs = append(errs, errorAt(vars.line, "vars must hold `name: value` lines"))
	}
	migrations := root.get("migrations")
	if len(migrations.pairs) == 0 && len(errs) == 0 {
		return errorAt(migrations.line, "no migrations; add `migrations:` with a name, and under it source, identity and destinations")
	}
	var written []*Migration
	for _, p := range migrations.pairs {
		m, err := decodeMigration(base, path, p)
		m.faulty = err != nil
		written, errs = append(written, m), append(errs, err)
	}
	errs = append(errs, f.order(written))
	for _, m := range written {
		if m.faulty {
			f.Faulty = append(f.Faulty, m.Name)
		}
	}
	f.Migrations = slices.DeleteFunc(f.Migrations, func(m *Migration) bool { return m.faulty })
	return errors.Join(errs...)
}

// asUTF8 follows a byte order mark. It refuses bytes that the YAML parser would turn into U+FFFD.
func asUTF8(data []byte) ([]byte, error) {
	text, err := io.ReadAll(charset.Encoding{}.NewReader(bytes.NewReader(data)))
	number := 1
	for line := range bytes.Lines(text) {
		// UTF-16 with no mark is valid UTF-8, with a zero beside each letter.
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, notUTF8(number)
		}
		number += bytes.Count(line, []byte("\n"))
	}
	if err != nil {
		return nil, notUTF8(number)
	}
	return text, nil
}

func notUTF8(line int) error {
	return errorAt(line, "this line is not UTF-8; save the definition as UTF-8")
}

// Names lists all migrations, the faulty ones last.
func (f *File) Names() []string { return append(names(f.Migrations), f.Faulty...) }

func names(migrations []*Migration) []string {
	list := make([]string, len(migrations))
	for i, m := range migrations {
		list[i] = m.Name
	}
	return list
}

// Select gives the named migrations in dependency order, or all of them for no name.
func (f *File) Select(wanted []string) ([]*Migration, error) {
	all := f.Names()
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return nil, &Error{Message: fmt.Sprintf("no migration is named %q; did you mean %q?", name, suggest.Nearest(name, all))}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Migrations), func(m *Migration) bool {
		return len(wanted) > 0 && !slices.Contains(wanted, m.Name)
	}), nil
}

// ParseConfig reads the settings of one connector, outside any definition.
func ParseConfig[C any](data []byte) (config C, err error) {
	if err := checkSettingType(reflect.TypeFor[C](), nil); err != nil {
		return config, err
	}
	root, err := parseYAML(data)
	if err != nil {
		return config, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return config, err
	}
	d := decoder{dir: dir, getenv: os.LookupEnv, inConnector: true}
	err = d.decode(root, &config, "settings")
	return config, locate("settings", append(d.unset, err)...)
}
