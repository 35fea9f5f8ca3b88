// Package definition reads and checks jetferry.yaml. Start at Registry.Load, which parses the YAML into
// nodes (node.go) and fills a Migration from them by its struct tags (settings.go and decode.go).
package definition

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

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
	Migrations map[string]*Migration `yaml:"migrations" doc:"The migrations, each under a name of 1 to 64 letters, digits, - and _. A definition needs these, <database>, or both."`
	Database   *Database             `yaml:"database" doc:"Copies the tables of one database to another. <jetferry init --from --to> writes it."`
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
	// The YAML parser would turn other bytes into U+FFFD.
	data, err := charset.ReadUTF8(bytes.NewReader(data))
	if bad, ok := errors.AsType[*charset.NotUTF8](err); ok {
		return errorAt(bad.Line, "this line is not UTF-8; save the definition as UTF-8")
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
	all := migrations.pairs
	if database := root.get("database"); database.kind != nullNode {
		expanded, err := registry.expandDatabase(database)
		all, errs = append(expanded, all...), append(errs, err)
	}
	if len(all) == 0 && len(errs) == 0 {
		return errorAt(migrations.line, "no migrations; add `migrations:` with a name, and under it source, identity and destinations")
	}
	var written []*Migration
	for _, p := range all {
		if slices.Contains(names(written), p.key) {
			errs = append(errs, errorAt(p.line, "`database` has a migration named %q already; rename this one", p.key))
			continue
		}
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
