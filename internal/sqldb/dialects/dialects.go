// Package dialects lists the databases that jetferry knows, and finds the one that a URL names.
// Importing it brings in their drivers.
package dialects

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
)

var all = []sqldb.Dialect{
	postgres.Dialect,
	mysql.Dialect,
	sqlite.Dialect,
}

// Of returns the dialect of a URL, going only by how it starts.
func Of(url string) (sqldb.Dialect, bool) {
	for _, dialect := range all {
		for _, prefix := range dialect.Traits().URLPrefixes {
			if strings.HasPrefix(url, prefix) && url != prefix {
				return dialect, true
			}
		}
	}
	return nil, false
}

// CheckURL checks the `url` setting of a source or a destination.
func CheckURL(url string) error {
	if _, known := Of(url); !known {
		return connector.BadSetting("url", "must look like %s", examples())
	}
	return nil
}

// Parse reads a database URL. A relative path starts at dir.
func Parse(url, dir string) (sqldb.Target, error) {
	dialect, known := Of(url)
	if !known {
		return sqldb.Target{}, badURL()
	}
	target, err := dialect.ParseURL(url, dir)
	if errors.Is(err, sqldb.ErrBadURL) {
		return sqldb.Target{}, badURL()
	}
	return target, err
}

func badURL() error {
	return fmt.Errorf("%w; it must look like %s, with any of %% / ? # in the password percent-encoded", sqldb.ErrBadURL, examples())
}

func examples() string {
	urls := sqldb.Map(all, func(d sqldb.Dialect) string { return d.Traits().URLExample })
	last := len(urls) - 1
	return strings.Join(urls[:last], ", ") + " or " + urls[last]
}
