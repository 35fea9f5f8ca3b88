package definition

import (
	"cmp"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Related is a source that may be read once for each parent or key.
type Related struct {
	Source
	Concurrency int `yaml:"concurrency" default:"4" doc:"How many reads run at once, where there is one for each parent or key. At most 256."`
}

func (r *Related) decodeNode(d *decoder, n *node, path string) error {
	return r.decodeWithin(r, connector.ChildSource, d, n, path)
}

// Check implements connector.ConfigChecker.
func (r *Related) Check() error {
	r.Concurrency = cmp.Or(r.Concurrency, 4)
	if r.Concurrency > 256 {
		return connector.BadSetting("concurrency", "is above the limit of 256")
	}
	return nil
}

// A Join puts the rows of another source that match an item into the field Name.
type Join struct {
	Name string
	Related
	By      *mapping.Expr `yaml:"by" required:"jq that gives an item's key, such as .author_id" doc:"Gives an item's key."`
	Key     *mapping.Expr `yaml:"key" doc:"Gives a joined row's key. It is required unless the source takes <{key}>."`
	Many    bool          `yaml:"many" doc:"Makes the field an array of all matches. Without it, a repeated key is a source error."`
	Missing Missing       `yaml:"missing" enum:"fail_source fail_item allow" default:"fail_source" doc:"What an item with no match does: end the run, fail alone, or get null."`
	MaxKeys int           `yaml:"max_keys" default:"~100, or 1000 for sql" doc:"The most keys in one <{keys}>."`
}

func (j *Join) decodeNode(d *decoder, n *node, path string) error {
	return j.decodeWithin(j, connector.JoinSource, d, n, path)
}

// ReadWhole reports whether the joined source is read once, and not asked for keys.
func (j *Join) ReadWhole() bool { return !j.Uses(connector.Key) && !j.Uses(connector.Keys) }

// Joins are in the order in which they apply.
type Joins []*Join

func (list *Joins) decodeNode(d *decoder, n *node, path string) error {
	if len(n.pairs) == 0 || slices.Contains([]string{"by", "key"}, n.pairs[0].key) && n.pairs[0].value.kind == scalarNode {
		return errorAt(n.line, "%s needs the name of a field, with a source, by and key under it", path)
	}
	var errs []error
	for _, p := range n.pairs {
		join := &Join{Name: p.key}
		errs = append(errs, d.decode(p.value, join, path+"."+p.key))
		*list = append(*list, join)
	}
	return errors.Join(errs...)
}

// Missing says what becomes of an item for which a join finds nothing.
type Missing string

// The settings of missing.
const (
	MissingFailsSource Missing = "fail_source"
	MissingFailsItem   Missing = "fail_item"
	MissingAllowed     Missing = "allow"
)

func (j *Join) checkKeys() error {
	switch {
	case j.Uses(connector.Since):
		return j.fault("uses {since}, so items would lose the matches that have not changed; remove it")
	case j.Uses(connector.Key) && j.Uses(connector.Keys):
		return j.fault("has both {key} and {keys}; keep one")
	case j.Key == nil && !j.Uses(connector.Key):
		return j.fault(`needs "key": jq that gives a joined row's key, such as .id`)
	case j.MaxKeys > 0 && !j.Uses(connector.Keys):
		return j.fault("has max_keys, but no {keys}")
	}
	j.MaxKeys = cmp.Or(j.MaxKeys, j.Info.MaxKeys, 100)
	return nil
}
