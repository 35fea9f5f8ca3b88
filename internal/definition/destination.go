package definition

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Destinations are in the order in which they are written to.
type Destinations []*Destination

func (list *Destinations) decodeNode(d *decoder, n *node, path string) error {
	if len(n.pairs) == 0 {
		return errorAt(n.line, "%s needs a name, with one of %s under it", path, oneOf(kindNames(d.registry.Destinations)))
	}
	var errs []error
	for _, p := range n.pairs {
		dest := &Destination{Name: p.key, Migration: d.migration, Dir: d.dir, Vars: d.vars}
		errs = append(errs, checkName(p), d.decode(p.value, dest, path+"."+p.key))
		*list = append(*list, dest)
	}
	return errors.Join(errs...)
}

func kindNames(kinds []Kind) (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	return names
}

// A Destination is one connector, and how items become its records.
type Destination struct {
	Name      string
	Migration string
	// Dir is the absolute folder at which relative paths start.
	Dir string
	// Vars is what jq reads as $vars.
	Vars item.Object

	Map         *mapping.Expr  `yaml:"map" default:"." doc:"Turns an item into exactly one record. Null clears a field. A missing one is left alone, or undone if jetferry wrote it before."`
	Key         []string       `yaml:"key" default:"~the fields in the URL or path, else <id>" doc:"The fields that name a record."`
	Match       []string       `yaml:"match" doc:"Where the destination assigns keys: the fields by which an existing record is adopted rather than doubled."`
	IgnoreCase  bool           `yaml:"ignore_case" doc:"Lets <match> find a record whose values differ only in letter case."`
	Existing    Existing       `yaml:"existing" enum:"update keep fail" default:"update" doc:"What becomes of a record that is there already: it is saved and written over, the item links to it and leaves it as it is, or the item fails."`
	Owned       bool           `yaml:"owned" doc:"Says that nobody else writes these keys. Nothing is read or saved first, and undo just deletes."`
	CreateOnly  []string       `yaml:"create_only" doc:"Fields that are sent on a create, and are never updated or compared."`
	Remember    []string       `yaml:"remember" doc:"Fields of the stored record that tracking keeps, for <stored>."`
	WriteOnly   []string       `yaml:"write_only" doc:"Fields that are sent and cannot be read back, such as a password. They are never compared, saved or undone."`
	SelfFilled  []string       `yaml:"self_filled" doc:"Fields that the destination fills by itself some time after a write. They do not keep an undo from deleting the record."`
	KeepDropped bool           `yaml:"keep_dropped" doc:"Leaves a field as last written when <map> no longer gives it, in place of undoing it."`
	Concurrency int            `yaml:"concurrency" default:"8" doc:"Requests in flight, for each replica. At most 1024."`
	Rate        connector.Rate `yaml:"rate" default:"~no limit" doc:"The most requests, reads included, summed over all replicas."`
	Retries     int            `yaml:"retries" default:"5" doc:"How often a passing failure, such as a timeout or a 503, is tried again."`
	Schema      *Schema        `yaml:"schema" doc:"What a record must look like before it is written."`

	Connector Connector `kinds:"destination"`
	Info      connector.DestinationInfo
	// RefersBack says that its map refers to an earlier destination of the same migration.
	RefersBack bool
}

// Existing says what becomes of a record that an item finds in its place. The default is to update it.
type Existing string

// Keep links the item to the record, and Fail fails the item.
const (
	Keep Existing = "keep"
	Fail Existing = "fail"
)

func (dest *Destination) decodeNode(d *decoder, n *node, path string) error {
	unset := len(d.unset)
	if err := d.settings(n, reflect.ValueOf(dest).Elem(), path); err != nil {
		return err
	}
	if err := dest.describe(); err != nil && len(d.unset) == unset {
		return blame(n, path, err)
	}
	return nil
}

// Check implements connector.ConfigChecker.
func (dest *Destination) Check() error {
	dest.Concurrency = cmp.Or(dest.Concurrency, 8)
	if dest.Concurrency > 1024 {
		return connector.BadSetting("concurrency", "is above the limit of 1,024; add replicas instead")
	}
	const neverRead = "needs the records to be read, which `owned` rules out; remove one of the two"
	switch {
	case !dest.Owned:
	case dest.Existing == Keep || dest.Existing == Fail:
		return connector.BadSetting("existing", neverRead)
	case len(dest.CreateOnly) > 0:
		return connector.BadSetting("create_only", neverRead)
	case len(dest.Remember) > 0:
		return connector.BadSetting("remember", neverRead)
	}
	if i := slices.IndexFunc(dest.Remember, func(name string) bool { return slices.Contains(dest.WriteOnly, name) }); i >= 0 {
		return connector.BadSetting("remember", "has %q, which `write_only` says cannot be read", dest.Remember[i])
	}
	return nil
}

// describe sets Info, and completes `key` and `match` from it.
func (dest *Destination) describe() (err error) {
	if describer, ok := dest.Connector.Config.(connector.DestinationDescriber); ok {
		dest.Info, err = describer.Describe(dest.Options())
	}
	if len(dest.Key) == 0 {
		dest.Key = dest.Info.DefaultKey
	}
	if len(dest.Key) == 0 {
		dest.Key = []string{"id"}
	}
	if len(dest.Info.Match) > 0 {
		dest.Match = dest.Info.Match
	}
	if err == nil && len(dest.Match) > 0 && !dest.Info.AssignsKeys {
		return connector.BadSetting("match", "is for destinations that assign keys; use key")
	}
	if i := slices.IndexFunc(dest.CreateOnly, func(name string) bool { return slices.Contains(dest.Key, name) }); err == nil && i >= 0 {
		return connector.BadSetting("create_only", "has the key field %q, which every write needs; remove it there", dest.CreateOnly[i])
	}
	if err == nil && dest.IgnoreCase && (len(dest.Match) == 0 || !dest.Info.IgnoresCase) {
		return connector.BadSetting("ignore_case", "needs `match`, at a destination that can search without letter case")
	}
	return err
}

// Options gives what the connector needs to know of the destination.
func (dest *Destination) Options() connector.Options {
	return connector.Options{
		Migration: dest.Migration, Name: dest.Name, Dir: dest.Dir, Vars: dest.Vars, Map: dest.Map,
		Key: dest.Key, Match: dest.Match, IgnoreCase: dest.IgnoreCase, Owned: dest.Owned, Concurrency: dest.Concurrency, Retries: dest.Retries,
	}
}

// Open builds the connector. It does no I/O.
func (dest *Destination) Open(env connector.Env) (connector.Destination, error) {
	built, err := dest.Connector.kind.newDestination(dest.Connector.Config, env)
	if err != nil {
		return nil, err
	}
	_, direct := built.(connector.Direct)
	_, transactional := built.(connector.Transactional)
	if !direct && !transactional {
		return nil, fmt.Errorf("the connector's %T is neither a connector.Direct nor a connector.Transactional", built)
	}
	return built, nil
}
