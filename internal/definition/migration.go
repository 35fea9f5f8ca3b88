package definition

import (
	"cmp"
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
	Each         *mapping.Expr `yaml:"each"`
	Identity     *mapping.Expr `yaml:"identity" required:"jq that names an item, such as .id"`
	Version      *mapping.Expr `yaml:"version"`
	Schema       *Schema       `yaml:"schema"`
	Where        *mapping.Expr `yaml:"where"`
	Duplicates   Duplicates    `yaml:"duplicates"`
	DependsOn    []string      `yaml:"depends_on"`
	MaxFailures  *int          `yaml:"max_failures"`
	Destinations Destinations  `yaml:"destinations" required:"name at least one"`

	// Digest covers the migration as written, its schema files and vars.
	Digest item.Hash
	// VarsDigest covers vars alone.
	VarsDigest item.Hash

	line        int
	sourceUnset error
	otherUnset  error
}

// SourceReady reports the environment variables that the source needs and lacks.
func (m *Migration) SourceReady() error { return m.sourceUnset }

// DestinationsReady does the same for the destinations and vars.
func (m *Migration) DestinationsReady() error { return m.otherUnset }

func decodeMigration(d decoder, path string, p pair) (*Migration, error) {
	if err := checkName(p); err != nil {
		return nil, err
	}
	d.unset = slices.Clone(d.unset)
	m := &Migration{Name: p.key, Dir: d.dir, line: p.line}
	if err := d.decode(p.value, m, p.key); err != nil {
		return nil, err
	}
	for _, dest := range m.Destinations {
		dest.Migration = m.Name
	}
	m.sourceUnset, m.otherUnset = locate(path, m.Source.unset...), locate(path, d.unset...)

	var err error
	if m.VarsDigest, err = item.HashOf(d.vars); err != nil {
		return nil, errorAt(p.line, "vars: %v", err)
	}
	// The order of destinations matters, and a hash of objects would not see it.
	var order []any
	for _, dest := range m.Destinations {
		order = append(order, dest.Name)
	}
	if m.Digest, err = item.HashOf([]any{p.value.value(asWritten), order, d.schemas, d.vars}); err != nil {
		return nil, errorAt(p.line, "%s: %v; save the definition as UTF-8", m.Name, err)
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

// A Source is exactly one connector.
type Source struct {
	HTTP    *HTTPSource    `yaml:"http"`
	File    *FileSource    `yaml:"file"`
	SQL     *SQLSource     `yaml:"sql"`
	Command *CommandSource `yaml:"command"`

	unset []error
}

func (s *Source) decodeNode(d *decoder, n *node, path string) error {
	// Its unset variables are kept apart, since only the discoverer needs a source.
	own := *d
	own.unset = nil
	type settings Source
	if err := own.decode(n, (*settings)(s), path); err != nil {
		return err
	}
	s.unset = own.unset
	if count(s.HTTP != nil, s.File != nil, s.SQL != nil, s.Command != nil) != 1 {
		return errorAt(n.line, "%s needs exactly one of http, file, sql or command", path)
	}
	return nil
}

func count(flags ...bool) int {
	return len(slices.DeleteFunc(flags, func(set bool) bool { return !set }))
}

// Destinations are in the order in which they are written to.
type Destinations []*Destination

func (list *Destinations) decodeNode(d *decoder, n *node, path string) error {
	if len(n.pairs) == 0 {
		return errorAt(n.line, "%s needs a name, with one of http, sql or file under it", path)
	}
	for _, p := range n.pairs {
		dest := &Destination{Name: p.key, Dir: d.dir, Retries: DefaultRetries}
		if err := cmp.Or(checkName(p), d.decode(p.value, dest, path+"."+p.key)); err != nil {
			return err
		}
		*list = append(*list, dest)
	}
	return nil
}

// DefaultRetries is how often a transient failure is tried again.
const DefaultRetries = 5

// A Destination is one connector, and how items become its records.
type Destination struct {
	Name      string
	Migration string
	// Dir is the absolute folder at which relative paths start.
	Dir string

	Map         *mapping.Expr `yaml:"map"`
	Key         []string      `yaml:"key"`
	Match       []string      `yaml:"match"`
	Owned       bool          `yaml:"owned"`
	Concurrency int           `yaml:"concurrency"`
	Rate        Rate          `yaml:"rate"`
	Retries     int           `yaml:"retries"`
	Schema      *Schema       `yaml:"schema"`

	HTTP *HTTPDestination `yaml:"http"`
	SQL  *SQLDestination  `yaml:"sql"`
	File *FileDestination `yaml:"file"`
}

func (d *Destination) check() (err error) {
	switch {
	case count(d.HTTP != nil, d.SQL != nil, d.File != nil) != 1:
		return errors.New("needs exactly one of http, sql or file")
	case d.Concurrency > 1024:
		return badKey("concurrency", "is above the limit of 1,024; add replicas instead")
	case len(d.Match) > 0 && (d.SQL == nil || !d.SQL.Generated):
		return badKey("match", "is for destinations that assign keys; set `generated: true` under sql, or use key")
	case len(d.Match) > 0 && d.Owned:
		return badKey("match", "adopts records of others, which `owned` rules out; remove one of the two")
	}
	d.Concurrency = cmp.Or(d.Concurrency, 8)
	if len(d.Key) == 0 {
		d.Key = d.defaultKey()
	}
	if d.Map == nil {
		d.Map, err = mapping.Compile(".", nil)
	}
	return err
}

// defaultKey is id, unless a URL or path names its records by other fields.
func (d *Destination) defaultKey() []string {
	var fields []string
	switch {
	case d.HTTP != nil:
		fields = d.HTTP.fields()
	case d.File != nil:
		fields = d.File.fields()
	}
	if len(fields) == 0 {
		return []string{"id"}
	}
	return fields
}
