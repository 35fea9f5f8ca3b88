package definition

import (
	"errors"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/template"
)

var sqlScheme = regexp.MustCompile(`^((postgres|postgresql|mysql|mariadb)://|sqlite:.)`)

func checkSQLURL(url string) error {
	if !sqlScheme.MatchString(url) {
		return badKey("url", "must look like postgres://user:password@host/database, mysql://user:password@host/database or sqlite:path")
	}
	return nil
}

// SQLSource reads a table or a query.
type SQLSource struct {
	URL   string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address"`
	Table string `yaml:"table"`
	Query string `yaml:"query"`
}

func (s *SQLSource) check() error {
	if count(s.Table != "", s.Query != "") != 1 {
		return errors.New("needs exactly one of table or query")
	}
	return checkSQLURL(s.URL)
}

// Parse finds the query's placeholders whose names are wanted.
func (s *SQLSource) Parse(wanted func(field string) bool) (template.Query, error) {
	return template.ParseQuery(s.Query, strings.HasPrefix(s.URL, "mysql:") || strings.HasPrefix(s.URL, "mariadb:"), wanted)
}

// SQLDestination keeps each record in a row.
type SQLDestination struct {
	URL       string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address"`
	Table     string `yaml:"table" required:"the table to write to"`
	Generated bool   `yaml:"generated"`
}

func (s *SQLDestination) check() error {
	if s.Table == "" {
		return badKey("table", "is empty; name the table to write to")
	}
	return checkSQLURL(s.URL)
}
