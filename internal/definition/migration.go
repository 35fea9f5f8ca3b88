package definition

import (
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A Migration moves the items of one source to its destinations.
type Migration struct {
	Name string
	// Dir is the absolute folder at which relative paths start.
	Dir string

	Source       Source        `yaml:"source" required:"add one of http, file, sql or command under it"`
	Children     *Related      `yaml:"children"`
	Join         Joins         `yaml:"join"`
	Each         *mapping.Expr `yaml:"each"`
	Identity     *mapping.Expr `yaml:"identity" required:"jq that names an item, such as .id"`
	Version      *mapping.Expr `yaml:"version"`
	Schema       *Schema       `yaml:"schema"`
	Where        *mapping.Expr `yaml:"where"`
	Duplicates   Duplicates    `yaml:"duplicates"`
	Incremental  *Incremental  `yaml:"incremental"`
	DependsOn    []string      `yaml:"depends_on"`
	MaxFailures  *int          `yaml:"max_failures"`
	Destinations Destinations  `yaml:"destinations" required:"name at least one"`

	// Digest covers the migration as written, its schema files and vars.
	Digest item.Hash
	// VarsDigest covers vars alone.
	VarsDigest item.Hash

	File *File
	// Before lists the migrations that it needs directly, by depends_on or by ref.
	Before []*Migration
	// Refs gives the target for each first argument of ref.
	Refs map[string]Ref

	line        int
	faulty      bool
	sourceUnset error
	otherUnset  error
}

// SourceReady reports the environment variables that the source needs and lacks.
func (m *Migration) SourceReady() error { return m.sourceUnset }

// DestinationsReady does the same for the destinations and vars.
func (m *Migration) DestinationsReady() error { return m.otherUnset }

// decodeMigration gives what it could read even beside an error.
func decodeMigration(d decoder, path string, p pair) (*Migration, error) {
	d.unset = slices.Clone(d.unset)
	m := &Migration{Name: p.key, Dir: d.dir, line: p.line}
	if err := errors.Join(checkName(p), d.decode(p.value, m, p.key)); err != nil {
		return m, err
	}
	for _, dest := range m.Destinations {
		dest.Migration = m.Name
	}
	if err := m.checkSources(); err != nil {
		return m, err
	}
	m.sourceUnset, m.otherUnset = locate(path, m.unsetInSources()...), locate(path, d.unset...)

	var err error
	if m.VarsDigest, err = item.HashOf(d.vars); err != nil {
		return m, errorAt(p.line, "vars: %v", err)
	}
	// The order of destinations matters, and a hash of objects would not see it.
	var order []any
	for _, dest := range m.Destinations {
		order = append(order, dest.Name)
	}
	if m.Digest, err = item.HashOf([]any{p.value.value(asWritten), order, d.schemas, d.vars}); err != nil {
		return m, errorAt(p.line, "%s: %v; save the definition as UTF-8", m.Name, err)
	}
	return m, nil
}

func checkName(p pair) error {
	if !item.IsToken(p.key) {
		return errorAt(p.line, "the name %q must be 1 to 64 letters, digits, - and _", p.key)
	}
	return nil
}

// Duplicates says what a second, different item with one identity does.
type Duplicates string

// FailSource ends the run at a duplicate. The default, fail_item, fails only that item.
const FailSource Duplicates = "fail_source"

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duplicates) UnmarshalText(text []byte) error {
	if *d = Duplicates(text); *d != FailSource && *d != "fail_item" {
		return errors.New("it must be fail_item or fail_source")
	}
	return nil
}
