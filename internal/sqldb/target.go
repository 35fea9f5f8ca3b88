// Package sqldb is what the SQL source and destination share: addresses, connections,
// the description of a table, and exact conversion between JSON values and cells.
package sqldb

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strings"
)

// A Dialect is a kind of database. MariaDB speaks MySQL.
type Dialect string

// The dialects, named as their URL schemes are.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

// Quote makes any text one identifier.
func (d Dialect) Quote(name string) string {
	mark := `"`
	if d == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// QuoteAll gives a list of identifiers.
func (d Dialect) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// A Target is one database.
type Target struct {
	Dialect Dialect
	// Address tells the database from any other, and holds no credentials.
	Address string
	// Path is the absolute path of a SQLite file.
	Path string

	url *url.URL
}

// Its own text, because those of net/url quote the password.
var errBadURL = errors.New("the sql url is not valid; it must look like postgres://user:password@host/database, " +
	"mysql://user:password@host/database or sqlite:path, with any of % / ? # in the password percent-encoded")

// Parse reads a database URL. A relative SQLite path starts at dir.
func Parse(raw, dir string) (Target, error) {
	if path, ok := strings.CutPrefix(raw, "sqlite:"); ok {
		return parseSQLite(strings.TrimPrefix(path, "//"), dir)
	}
	u, err := url.Parse(raw)
	// An unescaped / or ? in a password would move the rest of it into the address.
	if err != nil || u.Opaque != "" || strings.Contains(raw, "#") || strings.Contains(u.EscapedPath(), "@") ||
		u.Path == "" && u.User == nil && u.Host != "" && strings.Contains(u.RawQuery, "@") {
		return Target{}, errBadURL
	}
	query := u.Query()
	t := Target{url: u}
	database, port := strings.TrimPrefix(u.Path, "/"), "5432"
	switch u.Scheme {
	case "postgres", "postgresql":
		t.Dialect, database = Postgres, cmp.Or(query.Get("dbname"), database)
	case "mysql", "mariadb":
		t.Dialect, port = MySQL, "3306"
	default:
		return Target{}, errBadURL
	}
	if database == "" {
		return Target{}, errors.New("the sql url names no database; end it with one, as in " + string(t.Dialect) + "://user:password@host/database")
	}
	host := cmp.Or(query.Get("host"), query.Get("socket"), strings.ToLower(u.Hostname()), "localhost")
	t.Address = string(t.Dialect) + "://" + net.JoinHostPort(host, cmp.Or(query.Get("port"), u.Port(), port)) + "/" + database
	if schemas := query.Get("search_path"); schemas != "" {
		t.Address += "?search_path=" + schemas
	}
	return t, nil
}

func parseSQLite(path, dir string) (Target, error) {
	if path == "" || path == ":memory:" {
		return Target{}, errors.New("the sql url names no file; write it as sqlite:path")
	}
	// The address is as written, so that a folder can be moved together with its state.
	t := Target{Dialect: SQLite, Address: "sqlite:" + filepath.Clean(path), Path: filepath.Clean(path)}
	if !filepath.IsAbs(path) {
		t.Path = filepath.Join(dir, path)
	}
	return t, nil
}
