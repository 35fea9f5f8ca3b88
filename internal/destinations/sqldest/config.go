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

	Bytes map[string]sqldb.Encoding `yaml:"bytes" doc:"For each column that it names, how text stands for bytes: <base64>, <hex> or <text>. It reads text into a binary column, and writes bytes into any other."`
}

func (c *Config) Check() error {
	if c.Table == "" {
		return connector.BadSetting("table", "is empty; name the table to write to")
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
	case len(d.Match) > 0 && !c.Generated:
		return info, connector.BadSetting("match", "is for destinations that assign keys; set `generated: true` under sql, or use key")
	case len(d.Match) > 0 && d.Owned:
		return info, connector.BadSetting("match", "adopts records of others, which `owned` rules out; remove one of the two")
	}
	return info, nil
}

// New builds a destination that is Transactional, a Checker, a Converter, a Validator, a Counter and a Quiescer.
func New(config Config, env connector.Env) (connector.Destination, error) {
	return newDestination(config, env)
}
