package definition

import (
	"cmp"
	"errors"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Destinations are in the order in which they are written to.
type Destinations []*Destination

func (list *Destinations) decodeNode(d *decoder, n *node, path string) error {
	if len(n.pairs) == 0 {
		return errorAt(n.line, "%s needs a name, with one of http, sql or file under it", path)
	}
	for _, p := range n.pairs {
		dest := &Destination{Name: p.key, Dir: d.dir, Vars: d.vars, Retries: DefaultRetries}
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
	// Vars is what jq reads as $vars.
	Vars item.Object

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
	case d.HTTP != nil:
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
	if err != nil || d.HTTP == nil {
		return err
	}
	return d.checkHTTP()
}

// AssignsKeys reports whether a record may come without its key.
func (d *Destination) AssignsKeys() bool {
	return d.SQL != nil && d.SQL.Generated || d.HTTP != nil && d.HTTP.Create != nil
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
