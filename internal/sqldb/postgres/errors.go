package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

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

func classify(ctx context.Context, err error) error {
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
