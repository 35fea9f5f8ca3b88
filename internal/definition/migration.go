package definition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/secret"
)

// A Migration moves the items of one source to its destinations.
type Migration struct {
	Name string
	// Dir is the absolute folder at which relative paths start.
	Dir string

	Source       Source        `yaml:"source" required:"add a connector, such as http, file or sql, under it" doc:"Where the items come from."`
	Children     *Related      `yaml:"children" doc:"A source that is read for each row of <source>, whose fields fill its <{field}>s. The children are the items, with the parent in <.parent>."`
	Join         Joins         `yaml:"join" doc:"Other sources whose matching rows are added to each item, each in the field of its name."`
	Each         *mapping.Expr `yaml:"each" doc:"Turns one row into any number of items, such as the lines of an order."`
	Identity     *mapping.Expr `yaml:"identity" required:"jq that names an item, such as .id" doc:"Names an item for good: a string or a number, or an array of them. Null or empty fails the row."`
	Version      *mapping.Expr `yaml:"version" default:"~all of it, joins included" doc:"The part of an item whose change matters."`
	Schema       *Schema       `yaml:"schema" doc:"What an item must look like. A mismatch fails it as <invalid>."`
	Where        *mapping.Expr `yaml:"where" doc:"An item for which it is false is skipped. Records that it already has stay."`
	Duplicates   Duplicates    `yaml:"duplicates" enum:"fail_item fail_source" default:"fail_item" doc:"What a second, different item with one identity does: fail alone, or end the run."`
	Incremental  *Incremental  `yaml:"incremental" doc:"Asks the source only for what has changed, through <{since}> in its URL, query or arguments."`
	Ordered      *mapping.Expr `yaml:"ordered" doc:"<true> writes the items in the source's order. jq such as <.issue_id> does so within each group of that value."`
	DependsOn    []string      `yaml:"depends_on" doc:"Migrations that run first and roll back last. A <ref> adds its target by itself."`
	MaxFailures  *int          `yaml:"max_failures" default:"~no ceiling" doc:"Stops a run once more than this many items have failed. <--max-failures> overrides it."`
	Destinations Destinations  `yaml:"destinations" required:"name at least one" doc:"Where the records go. They are written in this order, and undone in reverse."`

	// Digest covers the migration as written, its schema files and vars.
	Digest item.Hash
	// JQDigest covers what the results of its expressions depend on besides their text: vars, the dialect of
	// any regular expressions, and the versions of added functions.
	JQDigest item.Hash
	// ResolvedDigest covers what the environment makes of the destinations' settings, but for credentials and tuning.
	ResolvedDigest item.Hash

	File *File
	// Before lists the migrations that it needs directly, by depends_on or by ref.
	Before []*Migration
	// needs has those too that it needs by way of others.
	needs map[*Migration]bool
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
	d.unset, d.resolved = slices.Clone(d.unset), map[string][]string{}
	d.migration, d.functions = p.key, map[string]string{}
	secret.Keep(p.key)
	m := &Migration{Name: p.key, Dir: d.dir, line: p.line}
	if err := errors.Join(checkName(p), d.decode(p.value, m, p.key)); err != nil {
		return m, err
	}
	if m.Ordered != nil && m.Ordered.String() == "false" {
		m.Ordered = nil
	}
	if err := m.checkSources(); err != nil {
		return m, err
	}
	m.sourceUnset, m.otherUnset = locate(path, m.unsetInSources()...), locate(path, d.unset...)

	// Maps print in the order of their keys.
	m.ResolvedDigest = item.HashText(fmt.Sprintf("%q", d.resolved))
	var err error
	m.JQDigest, err = item.HashOf(d.vars)
	if err != nil {
		return m, errorAt(p.line, "vars: %v", err)
	}
	// The order of destinations matters, and a hash of objects would not see it.
	var order []any
	for _, dest := range m.Destinations {
		order = append(order, dest.Name)
	}
	m.Digest, err = item.HashOf([]any{p.value.value(asWritten), order, d.schemas, d.vars})
	if err != nil {
		return m, errorAt(p.line, "%s: %v", m.Name, err)
	}
	if d.usesRegex {
		// All items are then read and mapped again after a change of dialect, and those that map differently are written.
		dialect := item.HashText(mapping.RegexDialect)
		m.Digest, m.JQDigest = m.Digest.With(dialect), m.JQDigest.With(dialect)
	}
	if len(d.functions) > 0 {
		versions := item.HashText(fmt.Sprintf("%q", d.functions))
		m.Digest, m.JQDigest = m.Digest.With(versions), m.JQDigest.With(versions)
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
