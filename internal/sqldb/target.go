package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"
)

// ConnectTimeout applies unless the URL sets another.
const ConnectTimeout = 10 * time.Second

// A Target is one database.
type Target struct {
	Dialect Dialect
	// Address tells the database from any other, and holds no credentials. It is stored with a migration's state.
	Address string
	// Path is the absolute path of an embedded database's file.
	Path string
	// URL is that of a server. It holds credentials.
	URL *url.URL
}

// Access says what a connection is for.
type Access struct {
	// Write allows changes.
	Write bool
	// Timeout limits a wait for a lock, and how long the server lets a writer stand idle.
	Timeout time.Duration
}

// Connect opens a connection.
func (t Target) Connect(ctx context.Context, access Access) (Conn, error) {
	conn, err := t.Dialect.Connect(ctx, t, access)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", t.Address, err)
	}
	return conn, nil
}

// ParseServerURL is Dialect.ParseURL for a database on a server. database returns the name that the URL gives it.
func ParseServerURL(d Dialect, raw, defaultPort string, database func(*url.URL) string) (Target, error) {
	u, err := url.Parse(raw)
	// The errors of net/url quote the password.
	if err != nil || hasUnescapedPassword(raw, u) {
		return Target{}, ErrBadURL
	}
	name := database(u)
	if name == "" {
		return Target{}, fmt.Errorf("the sql url names no database; end it with one, as in %s", d.Traits().URLExample)
	}
	query := u.Query()
	host := cmp.Or(query.Get("host"), query.Get("socket"), strings.ToLower(u.Hostname()), "localhost")
	address := d.Traits().URLPrefixes[0] + net.JoinHostPort(host, cmp.Or(query.Get("port"), u.Port(), defaultPort)) + "/" + name
	if schemas := query.Get("search_path"); schemas != "" {
		address += "?search_path=" + schemas
	}
	return Target{Dialect: d, Address: address, URL: u}, nil
}

// hasUnescapedPassword reports whether a # / or ? has cut a password short, which would move its rest into the address.
func hasUnescapedPassword(raw string, u *url.URL) bool {
	inQuery := u.Path == "" && u.User == nil && u.Host != "" && strings.Contains(u.RawQuery, "@")
	return strings.Contains(raw, "#") || strings.Contains(u.EscapedPath(), "@") || inQuery
}

const trimAfter = time.Second

// A Pool holds idle connections. It is safe for concurrent use.
type Pool struct {
	// Keep is how many stay open once the pool is unused. A server allows few, and a process may serve many migrations.
	Keep int

	mu      sync.Mutex
	closed  bool
	idle    []Conn
	trimmer *time.Timer
}

// Take returns the connection that was used last, or nil.
func (p *Pool) Take() (conn Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		conn, p.idle = p.idle[last], p.idle[:last]
	}
	return conn
}

// Put takes a connection that is in no transaction.
func (p *Pool) Put(conn Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		conn.Close()
		return
	}
	p.idle = append(p.idle, conn)
	if p.trimmer == nil {
		p.trimmer = time.AfterFunc(trimAfter, p.trim)
	}
	p.trimmer.Reset(trimAfter)
}

func (p *Pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > p.Keep {
		p.idle[0].Close()
		p.idle = p.idle[1:]
	}
}

// Close closes the idle connections, and any that are put later. It never fails.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		conn.Close()
	}
	p.idle, p.closed = nil, true
	return nil
}
