package replication

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

// An origin says which log an LSN is a point of.
type origin struct {
	// history is the server's system identifier and timeline, and publication is the publication's stamp.
	history, publication string
}

func (o origin) at(lsn pglogrepl.LSN) changelog.Position {
	return changelog.Position(o.history + ":" + o.publication + ":" + strconv.FormatUint(uint64(lsn), 16))
}

// lsnOf returns 0 for a position that is empty or of another form.
func lsnOf(at changelog.Position) pglogrepl.LSN {
	lsn, err := strconv.ParseUint(string(at[strings.LastIndexByte(string(at), ':')+1:]), 16, 64)
	if err != nil {
		return 0
	}
	return pglogrepl.LSN(lsn)
}

// historyOf differs on another server, and after a promotion or a recovery from a backup.
func historyOf(ctx context.Context, sender *pgconn.PgConn) (string, error) {
	system, err := pglogrepl.IdentifySystem(ctx, sender)
	return fmt.Sprintf("%s.%d", system.SystemID, system.Timeline), postgres.Classify(ctx, err)
}
