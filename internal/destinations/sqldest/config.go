package sqldest

import (
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// Config keeps each record in a row.
type Config struct {
	URL       string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address" doc:"The database: <postgres://user:password@host/database>, <mysql://…> or <sqlite:path>."`
	Table     string `yaml:"table" secret:"no" required:"the table to write to" doc:"The table, as <name> or <schema.name>. It must exist."`
	Generated bool   `yaml:"generated" doc:"Says that the database assigns the key."`

	Bytes map[string]Spelling `yaml:"bytes" doc:"For each column that it names, how text stands for bytes: <base64>, <hex> or <text>. It reads text into a binary column, and writes bytes into any other."`
}

// A Spelling says how text stands for bytes.
type Spelling string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Spelling) UnmarshalText(text []byte) error {
	*s = Spelling(text)
	if *s != "base64" && *s != "hex" && *s != "text" {
		return errors.New("it must be base64, hex or text")
	}
	return nil
}

func (s *Config) Check() error {
	if s.Table == "" {
		return connector.BadSetting("table", "is empty; name the table to write to")
	}
	return sqldb.CheckURL(s.URL)
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Keeps each record in a row of a table." }

// Describe implements connector.DestinationDescriber.
func (s *Config) Describe(d connector.Options) (connector.DestinationInfo, error) {
	info := connector.DestinationInfo{AssignsKeys: s.Generated, Typed: true, Unplanned: connector.Unplanned{
		Run:      "CHECK constraints, foreign keys, other unique indexes and triggers",
		Rollback: "whether other rows refer to those to be deleted",
	}}
	switch {
	case len(d.Match) > 0 && !s.Generated:
		return info, connector.BadSetting("match", "is for destinations that assign keys; set `generated: true` under sql, or use key")
	case len(d.Match) > 0 && d.Owned:
		return info, connector.BadSetting("match", "adopts records of others, which `owned` rules out; remove one of the two")
	}
	return info, nil
}
