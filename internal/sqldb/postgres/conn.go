package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

type conn struct {
	pg     *pgconn.PgConn
	access sqldb.Access
	row    []sqldb.Cell
	// queued holds statements that give no rows, and go ahead of the next one in its round trip.
	queued []string
}

func (dialect) Connect(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	pg, err := Dial(ctx, t, func(config *pgconn.Config) {
		if !access.Write {
			config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
				return pgproto3.NewFrontend(newRowLimiter(r, maxWireRow), w)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return &conn{pg: pg, access: access}, nil
}

// Dial opens a connection of the driver, once adjust has seen the settings that the URL gives.
func Dial(ctx context.Context, t sqldb.Target, adjust func(*pgconn.Config)) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(t.URL.String())
	if err != nil {
		// The outer error quotes the URL.
		return nil, fmt.Errorf("check the url's parameters: %w", cmp.Or(errors.Unwrap(err), sqldb.ErrBadURL))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, sqldb.ConnectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "jetferry")
	adjust(config)
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, sqldb.Unreachable(Classify(ctx, err))
	}
	return pg, nil
}

func (c *conn) Exec(ctx context.Context, statements ...string) error {
	statements, c.queued = append(c.queued, statements...), nil
	if len(statements) == 0 {
		return nil
	}
	return Classify(ctx, c.pg.Exec(ctx, strings.Join(statements, "; ")).Close())
}

func (c *conn) queue(statements ...string) { c.queued = append(c.queued, statements...) }

// flush sends the queued statements by themselves.
func (c *conn) flush(ctx context.Context) error { return c.Exec(ctx) }

// wireArgs sends an argument that is a []sqldb.Cell as a text[], and any other as text.
func wireArgs(args []sqldb.Cell) (values [][]byte, formats []int16) {
	values, formats = make([][]byte, len(args)), make([]int16, len(args))
	for i, arg := range args {
		if list, ok := arg.([]sqldb.Cell); ok {
			values[i], formats[i] = binaryTextArray(list), pgtype.BinaryFormatCode
		} else if arg != nil {
			values[i] = append([]byte{}, sqldb.CellText(arg)...)
		}
	}
	return values, formats
}

// binaryTextArray returns a text[] in the wire format, which needs no escaping.
func binaryTextArray(cells []sqldb.Cell) []byte {
	out := make([]byte, 0, 20+24*len(cells))
	// The header is: one dimension, may have NULLs, the type of the elements, their number, and the lower bound.
	for _, word := range []uint32{1, 1, pgtype.TextOID, uint32(len(cells)), 1} {
		out = binary.BigEndian.AppendUint32(out, word)
	}
	for _, cell := range cells {
		if cell == nil {
			out = binary.BigEndian.AppendUint32(out, ^uint32(0))
			continue
		}
		text := sqldb.CellText(cell)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
	}
	return out
}

// cells copies a row out of the driver's buffer.
func (c *conn) cells(values [][]byte) []sqldb.Cell {
	c.row = c.row[:0]
	// One string for the whole row saves an allocation for each cell.
	var whole strings.Builder
	size := 0
	for _, value := range values {
		size += len(value)
	}
	whole.Grow(size)
	for _, value := range values {
		whole.Write(value)
		if value == nil {
			c.row = append(c.row, nil)
		} else {
			c.row = append(c.row, whole.String()[whole.Len()-len(value):])
		}
	}
	return c.row
}

func (c *conn) Query(ctx context.Context, statement string, args []sqldb.Cell, each func([]sqldb.Cell)) error {
	_, err := c.run(ctx, statement, args, each)
	return err
}

// change runs an UPDATE or DELETE, and returns the number of rows that it touched.
func (c *conn) change(ctx context.Context, statement string, args []sqldb.Cell) (int, error) {
	tag, err := c.run(ctx, statement, args, nil)
	return int(tag.RowsAffected()), err
}

// run sends a statement behind the queued ones, in one round trip.
func (c *conn) run(ctx context.Context, statement string, args []sqldb.Cell, each func([]sqldb.Cell)) (tag pgconn.CommandTag, _ error) {
	var batch pgconn.Batch
	for _, queued := range c.queued {
		batch.ExecParams(queued, nil, nil, nil, nil)
	}
	c.queued = nil
	values, formats := wireArgs(args)
	batch.ExecParams(statement, values, nil, formats, nil)
	results := c.pg.ExecBatch(ctx, &batch)
	for results.NextResult() {
		result := results.ResultReader()
		for each != nil && result.NextRow() {
			each(c.cells(result.Values()))
		}
		tag, _ = result.Close() // results.Close returns the same error.
	}
	return tag, Classify(ctx, results.Close())
}

// queryEach runs a statement once for each list of arguments, in one round trip, and says which run gave each row.
func (c *conn) queryEach(ctx context.Context, statement string, runs [][]sqldb.Cell, each func(int, []sqldb.Cell)) error {
	if len(runs) == 1 {
		return c.Query(ctx, statement, runs[0], func(row []sqldb.Cell) { each(0, row) })
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	if _, err := c.pg.Prepare(ctx, "", statement, nil); err != nil {
		return Classify(ctx, err)
	}
	var batch pgconn.Batch
	for _, args := range runs {
		values, formats := wireArgs(args)
		batch.ExecPrepared("", values, formats, nil)
	}
	results := c.pg.ExecBatch(ctx, &batch)
	for run := 0; results.NextResult(); run++ {
		result := results.ResultReader()
		for result.NextRow() {
			each(run, c.cells(result.Values()))
		}
		_, _ = result.Close() // results.Close returns the same error.
	}
	return Classify(ctx, results.Close())
}

func (c *conn) Stream(ctx context.Context, query sqldb.Query, header func([]*sqldb.Column) error, each func([]sqldb.Cell) error) error {
	if query.AllRows {
		// The server then refuses a query to which a policy applies, also through a view.
		if err := c.Exec(ctx, "SET LOCAL row_security = off"); err != nil {
			return err
		}
	}
	described, err := c.pg.Prepare(ctx, "", query.SQL, nil)
	if err != nil {
		return Classify(ctx, err)
	}
	oids := sqldb.Map(described.Fields, func(f pgconn.FieldDescription) sqldb.Cell { return f.DataTypeOID })
	catalog := sqldb.NewCatalog(ctx, c)
	types := lookUpTypes(catalog, oids)
	if catalog.Err != nil {
		return catalog.Err
	}
	columns := make([]*sqldb.Column, len(oids))
	for i, f := range described.Fields {
		columns[i] = types.column(sqldb.CellText(oids[i]), int(f.TypeModifier))
		columns[i].Name = f.Name
	}
	if err := header(columns); err != nil {
		return err
	}
	values, formats := wireArgs(query.Args)
	result := c.pg.ExecParams(ctx, query.SQL, values, nil, formats, nil)
	for result.NextRow() {
		if err := each(c.cells(result.Values())); err != nil {
			return err
		}
	}
	_, err = result.Close()
	return Classify(ctx, err)
}

func (c *conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
}

// These are SQLSTATE codes, or the first two characters of a whole class of them.
var (
	notUnique       = []string{"23505", "23P01"}
	brokenReference = []string{"23503", "23001"}
	// A rollback by the server, a lost connection, a lock timeout, four ways of being shut out,
	// too many connections, an idle transaction, and a cancelled statement.
	transient  = []string{"40", "08", "55P03", "57P01", "57P02", "57P03", "57P05", "53300", "25P03", "57014"}
	badValue   = []string{"22", "23", "27", "44", "P0", "54000", "428C9"}
	noOperator = []string{"42883", "42725"}
)

// Classify sorts an error of the driver into those that package sqldb lists.
func Classify(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return &retry.Transient{Err: err}
	}
	is := func(codes []string) bool {
		return slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(e.Code, code) })
	}
	switch {
	case is(notUnique):
		return refusal(e, sqldb.NotUnique)
	case is(brokenReference):
		return refusal(e, sqldb.BrokenReference)
	case is(transient):
		return &retry.Transient{Err: e}
	// A trigger can raise any code, and a policy's check has that of a missing privilege.
	case is(badValue), e.Routine == "exec_stmt_raise", e.Routine == "ExecWithCheckOptions":
		return refusal(e, sqldb.BadValue)
	case e.Routine == "check_enable_rls":
		return sqldb.Classified(e, sqldb.ErrRowsHidden)
	case is(noOperator):
		return sqldb.Classified(e, sqldb.ErrNotComparable)
	default:
		return e
	}
}

// refusal leaves out a detail that only repeats the whole row.
func refusal(e *pgconn.PgError, cause sqldb.Cause) error {
	if strings.HasPrefix(e.Detail, "Failing row") {
		return &sqldb.Refusal{Message: e.Message, Cause: cause}
	}
	return &sqldb.Refusal{Message: e.Message, Detail: e.Detail, Cause: cause}
}

func (*conn) Explain(_ context.Context, _ *sqldb.Table, refusal *sqldb.Refusal, _ func(*sqldb.Column) sqldb.Cell) (string, error) {
	return refusal.Message, nil
}
