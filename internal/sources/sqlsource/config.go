package sqlsource

import (
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

// Config reads a table or a query.
type Config struct {
	URL   string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address" doc:"The database: <postgres://user:password@host/database>, <mysql://…> or <sqlite:path>."`
	Table string `yaml:"table" secret:"no" choice:"one" doc:"The table, as <name> or <schema.name>."`
	Query string `yaml:"query" choice:"one" doc:"One SELECT. Its placeholders, such as <{since}>, are bound parameters."`

	RowSecurity bool `yaml:"row_security" doc:"Reads just the rows that PostgreSQL's row security shows this user. Without it, a source that a policy may hide rows of is refused."`
}

func (s *Config) Check() error {
	return sqldb.CheckURL(s.URL)
}

// parse finds the query's placeholders whose names are wanted.
func (s *Config) parse(wanted func(field string) bool) (template.Query, error) {
	return template.ParseQuery(s.Query, strings.HasPrefix(s.URL, "mysql:") || strings.HasPrefix(s.URL, "mariadb:"), wanted)
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Reads a table or a query." }

// Describe implements connector.SourceDescriber.
func (s *Config) Describe(role connector.Role, _ string) (connector.SourceInfo, error) {
	info := connector.SourceInfo{Address: []string{s.URL, s.Table, s.Query}, Typed: true, MaxKeys: 1000, Snapshot: true, JSONValues: true}
	query, err := s.parse(role.Fills)
	if err != nil {
		return info, fmt.Errorf("has a query that %w", err)
	}
	info.Placeholders = query.Fields()
	return info, nil
}
