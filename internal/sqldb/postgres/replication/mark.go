package replication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// answerTimeout limits a small query, so that a server that has gone silent is noticed.
const answerTimeout = 20 * time.Second

// markQuery selects a stamp of all that the coverage depends on, whether the slot is usable, a snapshot and an LSN.
// The stamp has the server's start time, since a new connection may lead to another server.
//
// The server sends only whole records that are flushed, and may leave the log's tail unflushed for many seconds. So if
// the tail matters, the query commits an empty message, which flushes it. It matters for an exact mark, which is $1,
// and if the last flush ended with a page, which may be inside a record.
func markQuery(name string, tables []changelog.Table) string {
	return `
		SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), (SELECT ` + publicationStamp + ` FROM ` + publicationNamed(name) + `),
				(SELECT sum(hashtextextended(concat_ws(' ', n, shape, fitness), 0)) FROM (` + relationsQuery(tables) + `) r)),
			EXISTS (SELECT FROM ` + ownSlot(name) + ` AND ` + slotIsUsable + `),
			pg_current_snapshot(),
			CASE WHEN pg_current_wal_insert_lsn() > flushed AND ($1 OR (flushed - '0/0') % current_setting('wal_block_size')::int = 0)
				THEN pg_logical_emit_message(true, 'jetferry', '') ELSE flushed END
		FROM pg_current_wal_flush_lsn() flushed`
}

// A marker takes marks, each in one round trip.
type marker struct {
	server server
	query  string
	// conn is nil after an error.
	conn     sqldb.Conn
	prepared bool
	// stamp is the one that the coverage holds for.
	stamp string
}

func (m *marker) connect(ctx context.Context) (err error) {
	m.conn, err = m.server.connect(ctx)
	return err
}

func (m *marker) disconnect() {
	if m.conn != nil {
		m.conn.Close()
		m.conn, m.prepared = nil, false
	}
}

func (m *marker) takeStamp(ctx context.Context) error {
	row, err := m.ask(ctx, false)
	if err == nil {
		m.stamp = row[0]
	}
	return err
}

func (m *marker) ask(ctx context.Context, exact bool) (sqldb.TextRow, error) {
	if m.conn == nil {
		if err := m.connect(ctx); err != nil {
			return nil, err
		}
	}
	if !m.prepared {
		if err := m.conn.Exec(ctx, "PREPARE mark(boolean) AS "+m.query); err != nil {
			return nil, err
		}
		m.prepared = true
	}
	rows, err := sqldb.QueryText(ctx, m.conn, fmt.Sprintf("EXECUTE mark(%t)", exact))
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// askInTime drops the connection after an error, so that the next call makes a new one.
func (m *marker) askInTime(ctx context.Context, exact bool) (sqldb.TextRow, error) {
	limited, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	row, err := m.ask(limited, exact)
	if err == nil {
		return row, nil
	}
	m.disconnect()
	if ctx.Err() == nil && limited.Err() != nil {
		return nil, silent()
	}
	return nil, err
}

func silent() error { return &retry.Transient{Err: errors.New("the server has stopped answering")} }

func (m *marker) mark(ctx context.Context, exact bool) (mark, error) {
	row, err := m.askInTime(ctx, exact)
	// The connection may have been cut during hours with no mark.
	if retry.IsTransient(err) {
		row, err = m.askInTime(ctx, exact)
	}
	switch {
	case codeOf(err) == objectUnusable:
		return mark{}, fmt.Errorf("%w: %w", changelog.ErrReopen, err)
	case err != nil:
		return mark{}, err
	case !row.Bool(1):
		return mark{}, fmt.Errorf("%w: the replication slot is lost", changelog.ErrReopen)
	case row[0] != m.stamp:
		return mark{}, fmt.Errorf("%w: a table or the publication was altered, or the server has restarted", changelog.ErrReopen)
	}
	return parseMark(row[2], row[3])
}

// A mark has transaction ids as the log has them, which is their lower 32 bits.
type mark struct {
	lsn pglogrepl.LSN
	// Those transactions had ended that are before xmax and not running.
	xmax    uint32
	running []uint32
}

// parseMark takes a snapshot in the form xmin:xmax:running,running.
func parseMark(snapshot, lsn string) (m mark, err error) {
	var ids []uint32
	for _, text := range strings.FieldsFunc(snapshot, func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return mark{}, err
		}
		ids = append(ids, uint32(id))
	}
	m.xmax, m.running = ids[1], ids[2:]
	m.lsn, err = pglogrepl.ParseLSN(lsn)
	return m, err
}

func (m mark) Shows(commit changelog.Commit) bool {
	if commit.ID == "" {
		return true
	}
	id, err := strconv.ParseUint(commit.ID, 10, 32)
	// Ids wrap around, and the server keeps all that are in use within half their range.
	return err == nil && int32(uint32(id)-m.xmax) < 0 && !slices.Contains(m.running, uint32(id))
}

func (m mark) Reached(at changelog.Position) bool { return lsnOf(at) >= m.lsn }
