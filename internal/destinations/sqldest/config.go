package sqldest

import (
	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// Config is the settings under `sql` in a destination.
type Config struct {
	URL       string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address" doc:"The database: <postgres://user:password@host/database>, <mysql://…> or <sqlite:path>."`
	Table     string `yaml:"table" secret:"no" required:"the table to write to" doc:"The table, as <name> or <schema.name>. It must exist."`
	Checks    string `yaml:"checks" enum:"during after" default:"during" doc:"<after> writes and deletes with triggers and foreign key checks off, and validates the keys once the command has written all its tables."`
	Generated bool   `yaml:"generated" doc:"Says that the database assigns the key."`

	Keyless bool     `yaml:"keyless" doc:"Says that no columns name a row. Each record is inserted as often as a <keyless> source has its row."`
	Filled  []string `yaml:"filled" secret:"no" doc:"Under <keyless>: the columns that the database fills by a default or a trigger. Rows are compared without them."`

	Bytes map[string]sqldb.Encoding `yaml:"bytes" doc:"For each column that it names, how text stands for bytes: <base64>, <hex> or <text>. It reads text into a binary column, and writes bytes into any other."`
}

func (c *Config) Check() error {
	if c.Table == "" {
		return connector.BadSetting("table", "is empty; name the table to write to")
	}
	if len(c.Filled) > 0 && !c.Keyless {
		return connector.BadSetting("filled", "is for a table with no key; set `keyless: true`, or remove it")
	}
	if c.Generated && c.Keyless {
		return connector.BadSetting("generated", "cannot go with `keyless`; name the column that the database assigns under `filled`")
	}
	return dialects.CheckURL(c.URL)
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Keeps each record in a row of a table." }

// Describe implements connector.DestinationDescriber.
func (c *Config) Describe(d connector.Options) (connector.DestinationInfo, error) {
	info := connector.DestinationInfo{AssignsKeys: c.Generated, IgnoresCase: true, Typed: true, Table: c.Table, Unplanned: connector.Unplanned{
		Run:      "CHECK constraints, foreign keys, other unique indexes and triggers",
		Rollback: "whether other rows refer to those to be deleted",
	}}
	switch {
	case c.Keyless:
		// A mapped record has no key yet, since the conversion makes it.
		info.DefaultKey, info.AssignsKeys = []string{rowField}, true
		return info, checkKeyless(d)
	case len(d.Match) > 0 && !c.Generated:
		return info, connector.BadSetting("match", "is for destinations that assign keys; set `generated: true` under sql, or use key")
	case len(d.Match) > 0 && d.Owned:
		return info, connector.BadSetting("match", "adopts records of others, which `owned` rules out; remove one of the two")
	}
	return info, nil
}

func checkKeyless(d connector.Options) error {
	const both = "cannot go with `keyless`, where all columns together name a row; remove one of the two"
	switch {
	case len(d.Key) > 0:
		return connector.BadSetting("key", both)
	case len(d.Match) > 0:
		return connector.BadSetting("match", both)
	case d.Owned:
		return connector.BadSetting("owned", "cannot go with `keyless`, which has to count the rows that are there; remove it")
	}
	return nil
}

// New builds a destination that is Transactional, a Checker, a Converter, a Validator, a Counter and a Quiescer.
func New(config Config, env connector.Env) (connector.Destination, error) {
	if config.Keyless {
		return newKeyless(config, env)
	}
	return newDestination(config, env)
}
