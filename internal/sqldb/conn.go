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

// A Conn is one connection, for one goroutine at a time. errors.go lists the errors that it returns.
// The slice that it passes to a callback is reused for the next row.
type Conn interface {
	// Exec runs statements that take no arguments.
	Exec(ctx context.Context, statements ...string) error
	// Query runs one statement, and calls each for every row of its result. Where there is none, each may be nil.
	Query(ctx context.Context, statement string, args []Cell, each func(row []Cell)) error
	// Stream runs a source's query in constant memory. After an error only Close may follow.
	Stream(ctx context.Context, query Query, header func([]*Column) error, each func(row []Cell) error) error
	Close()

	Objects
	Checks

	// Describe returns the table or view of that name, or ErrNoTable. On a connection that cannot write,
	// it leaves out what only writers need, such as the server's time zone.
	Describe(ctx context.Context, name string) (*Table, error)
	// Altered reports whether a Plain table may have lost a unique index since it was described.
	// For a Copier or a Taker, so does any change to its columns, to what makes it Plain, or to its Referrers.
	Altered(ctx context.Context, table *Table) (bool, error)
	// Referrers lists every foreign key that points at rows of a table, or returns a *HiddenKeys.
	// If it misses one, a delete can cascade to rows that jetferry does not own.
	Referrers(ctx context.Context, table *Table) ([]ForeignKey, error)
	// MissingPrivileges says, with the remedy, what the user lacks to write these columns and to undo that.
	// It returns nothing where the database cannot tell in advance.
	MissingPrivileges(ctx context.Context, table *Table, columns []string) ([]string, error)

	// BeginRead starts a transaction that only reads. The caller ends any transaction with COMMIT or ROLLBACK.
	// Inside one, cells are as the Dialect expects them.
	BeginRead(ctx context.Context) error
	// BeginWrite starts a transaction that writes to a table, and takes the lock that Quiesce waits for.
	// The caller runs the unlock statements once the transaction has ended, or else closes the connection.
	BeginWrite(ctx context.Context, table *Table) (unlock []string, err error)
	// Quiesce returns once every transaction that BeginWrite has started for the table has ended, in any process.
	// It ends those that outlast the timeout, or fails.
	Quiesce(ctx context.Context, table *Table, timeout time.Duration) error

	// Savepoint sets a savepoint, and defers the constraints that can be deferred. Savepoints do not nest.
	Savepoint(ctx context.Context) error
	// ReleaseSavepoint keeps the changes since the savepoint, or returns a *Refusal if they would fail the commit.
	ReleaseSavepoint(ctx context.Context) error
	// RollbackSavepoint undoes the changes since the savepoint, and releases it.
	RollbackSavepoint(ctx context.Context) error

	// Join returns a FROM clause that pairs each row of cells with the table's rows that have those cells in
	// those columns. It calls the table t and the cells k; k.n numbers their rows from 1.
	Join(table *Table, columns []*Column, cells [][]Cell) (from string, args []Cell)
	// Insert adds rows, and returns one result for each. It never replaces a row that exists. After a *Refusal
	// from Insert, Update or Delete, the caller rolls back to the savepoint and tries again with fewer rows.
	Insert(ctx context.Context, rows Rows) ([]Written, error)
	// Update changes the rows under the keys, and returns one result for each.
	Update(ctx context.Context, rows Rows) ([]Written, error)
	// Delete removes the rows under the keys, and may return ErrNotDeleted. No other row refers to them.
	// If they refer to each other, they come in one call however many they are.
	Delete(ctx context.Context, rows Rows, references References) error
	// InServerZone calls change, which calls the three methods above. Defaults and triggers must see the server's
	// own time zone there, as they do for the application, and deferred triggers must have run when it returns.
	InServerZone(ctx context.Context, table *Table, change func() error) error

	// Canonical is Dialect.Canonical for the cells that only the server can compare.
	Canonical(ctx context.Context, c *Column, cells []Cell) ([]string, error)
	// Respell returns cells as the server would print them. It may leave those that Dialect.Normal understands.
	Respell(ctx context.Context, c *Column, cells []Cell) ([]Cell, error)
	// Explain returns the message of a row's refusal, and adds the constraint if the database has not named it.
	Explain(ctx context.Context, table *Table, refusal *Refusal, cell func(*Column) Cell) (string, error)
}

// A Copier is a Conn that has a faster way than Insert to add rows to a Plain table, which returns nothing of them.
type Copier interface {
	// Predict returns what Decode will give, as Restorable, once the cell that Encode made of v is stored.
	// A number may be spelt in another way. The cell is not NULL.
	Predict(c *Column, v any, cell Cell) (stored any, sure bool)
	// Copy adds all rows, or returns a *Refusal. Predict was sure of each of their cells.
	Copy(ctx context.Context, rows Rows) error
}

// A Taker is a Conn that can read and delete rows in one statement.
type Taker interface {
	// Take is Delete for a Plain table. It calls each with the position and the whole of every row that it has deleted.
	Take(ctx context.Context, rows Rows, each func(i int, stored []Cell)) error
}

// A Query is what a source reads.
type Query struct {
	SQL  string
	Args []Cell
	// AllRows asks for ErrRowsHidden if row security applies to any table that the query reads.
	AllRows bool
}

// A Sequence fills a column. Unlike AUTO_INCREMENT, it does not follow the values that rows are given.
type Sequence interface {
	// Last returns the value that was handed out last, or 0 if that is unknown.
	Last(ctx context.Context, conn Conn) (int64, error)
	// Advance moves the sequence past a value, inside a transaction. It never moves it back.
	Advance(ctx context.Context, conn Conn, past int64) error
}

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
