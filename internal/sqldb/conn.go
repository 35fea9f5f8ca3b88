package sqldb

import (
	"context"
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

	// Describe returns the table or view of that name, or ErrNoTable. On a connection that cannot write,
	// it leaves out what only writers need, such as the server's time zone.
	Describe(ctx context.Context, name string) (*Table, error)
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
