package sqlsource

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/template"
)

// Config is the settings under `sql` in a source.
type Config struct {
	URL   string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address" doc:"The database: <postgres://user:password@host/database>, <mysql://…> or <sqlite:path>."`
	Table string `yaml:"table" secret:"no" choice:"one" doc:"The table, as <name> or <schema.name>."`
	Query string `yaml:"query" choice:"one" doc:"One SELECT. Its placeholders, such as <{since}>, are bound parameters."`

	Snapshot    bool `yaml:"snapshot" doc:"Reads the database as it was at one moment, which is the same for all sources of a command that have this setting and this URL."`
	RowSecurity bool `yaml:"row_security" doc:"Reads just the rows that PostgreSQL's row security shows this user. Without it, a source that a policy may hide rows of is refused."`

	Keyless bool            `yaml:"keyless" doc:"Gives one item for all rows that are identical. It has their number in <jetferry:copies>, and a hash for the identity in <jetferry:row>."`
	GroupBy *connector.Expr `yaml:"group_by" doc:"Under <keyless>: rows for which this gives the same value count as copies of one. It is needed where <map> makes one record of rows that differ."`
}

func (c *Config) Check() error {
	if c.GroupBy != nil && !c.Keyless {
		return connector.BadSetting("group_by", "is for a table with no key; set `keyless: true`, or remove it")
	}
	return dialects.CheckURL(c.URL)
}

// parse finds the query's placeholders whose names are wanted.
func (c *Config) parse(wanted func(field string) bool) (template.Query, error) {
	syntax := template.StandardSQL
	// The URL may hold a variable that is not set in this process.
	if dialect, known := dialects.Of(c.URL); known {
		syntax = dialect.Traits().QuerySyntax
	}
	return template.ParseQuery(c.Query, syntax, wanted)
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Reads a table or a query." }

// Describe implements connector.SourceDescriber.
func (c *Config) Describe(role connector.Role, _ string) (connector.SourceInfo, error) {
	info := connector.SourceInfo{Address: []string{c.URL, c.Table, c.Query}, Typed: true, MaxKeys: 1000, Snapshot: true, JSONValues: true}
	query, err := c.parse(role.Fills)
	if err != nil {
		return info, fmt.Errorf("has a query that %w", err)
	}
	info.Placeholders = query.Fields()
	switch {
	case c.Keyless && role != connector.MainSource:
		return info, errors.New("cannot be `keyless`, which is only for a migration's own source")
	case c.GroupBy != nil && slices.Contains(info.Placeholders, connector.Since):
		return info, errors.New("cannot have both `group_by` and {since}, since a run would count only the latest rows of a group")
	}
	return info, nil
}
