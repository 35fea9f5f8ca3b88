package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

// A phase says where in a transaction the reader is.
type phase int

const (
	between phase = iota
	// single follows a GTID, and ends with the next statement unless that begins a longer transaction.
	single
	begun
)

// maxPrepared bounds the XA transactions whose changes are kept until they commit.
const maxPrepared = 10_000

// A reader turns events into commits.
type reader struct {
	*openLog
	each func(changelog.Commit)
	// at follows the last event, and given the last commit.
	at, given position
	nextFile  string

	phase   phase
	commit  changelog.Commit
	changes changelog.Changes
	// number is that of the last commit in the trail.
	number int
	// xid is that of the XA transaction which is being read.
	xid      string
	prepared map[string][]changelog.Change
	// doubted has the tables whose rows do not look as the catalogue said.
	doubted []*table
}

func (l *openLog) Read(ctx context.Context, each func(changelog.Commit)) error {
	if err := l.read(ctx, each); ctx.Err() == nil {
		return fmt.Errorf("read the binary log: %w", err)
	}
	return ctx.Err()
}

func (l *openLog) read(ctx context.Context, each func(changelog.Commit)) error {
	s, err := l.openStream(ctx, l.start, 0)
	if err != nil {
		return err
	}
	defer s.close()
	defer s.parser.Close()
	defer context.AfterFunc(ctx, s.close)()
	if s.origin != l.start.origin {
		return errReplaced
	}
	r := &reader{openLog: l, each: each, at: l.start, given: l.start, prepared: map[string][]changelog.Change{}}
	s.parser.SetRowsEventDecodeFunc(r.rows)
	for err == nil {
		var event *replication.BinlogEvent
		event, err = s.next(ctx)
		if err == nil {
			err = r.read(ctx, event)
		}
	}
	if mysql.Is(err, unreadable) || errors.Is(err, errStopped) {
		// If the position is still there, the first error stands. Opening a damaged log again would only lead back here.
		if lost := l.verify(ctx, r.given); lost != nil {
			return lost
		}
	}
	return err
}

// old reports whether the transaction was logged before Open described the tables.
func (r *reader) old() bool { return r.given.before(r.opened) }

func (r *reader) read(ctx context.Context, event *replication.BinlogEvent) error {
	if err := r.settleDoubts(ctx); err != nil {
		return err
	}
	switch e := event.Event.(type) {
	case *replication.HeartbeatEvent:
		return nil
	case *replication.RotateEvent:
		r.nextFile = string(e.NextLogName)
		return nil
	case *replication.FormatDescriptionEvent:
		return r.beginFile(event.Header, e)
	}
	if end := event.Header.LogPos; end != 0 {
		// An event has only the low 32 bits, and one transaction can take a file past them.
		r.at.offset += uint64(end - uint32(r.at.offset))
	}
	if err := r.apply(event); err != nil {
		return err
	}
	if r.phase == between {
		r.give()
	}
	return nil
}

func (r *reader) beginFile(header *replication.EventHeader, e *replication.FormatDescriptionEvent) error {
	next := position{file: r.nextFile, offset: uint64(header.LogPos), origin: r.originOf(header)}
	if next.fileNumber() <= r.at.fileNumber() {
		return errReplaced
	}
	if restarted := e.CreateTimestamp != 0; restarted {
		// A crash may have cut the last file short, and a server that was down may have been restored or run with no log.
		r.changeAll()
	}
	r.at, r.phase = next, between
	r.give()
	return nil
}

// give ends a commit.
func (r *reader) give() {
	r.commit.ID = cmp.Or(r.commit.ID, strconv.Itoa(r.number))
	r.commit.Position, r.commit.Changes = r.at.text(), r.changes.Take()
	r.each(r.commit)
	r.given, r.commit = r.at, changelog.Commit{}
}

func (r *reader) apply(event *replication.BinlogEvent) error {
	switch e := event.Event.(type) {
	case *replication.GTIDEvent:
		r.phase, r.commit.Time = single, e.ImmediateCommitTime()
	case *replication.GtidTaggedLogEvent:
		r.phase, r.commit.Time = single, e.ImmediateCommitTime()
	case *replication.MariadbGTIDEvent:
		r.phase, r.commit.Time = begun, time.Unix(int64(event.Header.Timestamp), 0)
		if e.IsStandalone() {
			r.phase = single
		}
	case *replication.QueryEvent:
		return r.query(string(e.Schema), string(e.Query))
	case *replication.XIDEvent:
		// Only these are counted, since a statement that also writes to MyISAM is logged as two transactions under one GTID.
		r.phase, r.number = between, r.trail.add(r.at)
	case *skippedTransaction:
		r.phase = between
		r.changeAll()
	case *replication.TransactionPayloadEvent:
		for _, inner := range e.Events {
			if err := r.apply(inner); err != nil {
				return err
			}
		}
	case *replication.TableMapEvent, *replication.RowsEvent:
		// The parser has called rows.
	default:
		if event.Header.EventType == replication.XA_PREPARE_LOG_EVENT {
			onePhase := event.RawData[replication.EventHeaderSize] != 0
			r.prepare(onePhase)
		} else if !changesNothing[event.Header.EventType] && event.Header.Flags&replication.LOG_EVENT_IGNORABLE_F == 0 {
			// This is LOAD DATA as a statement, the server's notice of lost events, or an event of a later version.
			r.changeAll()
		}
	}
	return nil
}

var changesNothing = map[replication.EventType]bool{
	replication.STOP_EVENT: true, replication.INTVAR_EVENT: true, replication.RAND_EVENT: true, replication.USER_VAR_EVENT: true,
	replication.ROWS_QUERY_EVENT: true, replication.PREVIOUS_GTIDS_EVENT: true, replication.TRANSACTION_CONTEXT_EVENT: true,
	replication.VIEW_CHANGE_EVENT: true, replication.MARIADB_ANNOTATE_ROWS_EVENT: true, replication.MARIADB_BINLOG_CHECKPOINT_EVENT: true,
	replication.MARIADB_GTID_LIST_EVENT: true, replication.MARIADB_START_ENCRYPTION_EVENT: true,
}

// prepare ends the first half of an XA transaction. Its rows are logged here, and change at its XA COMMIT.
func (r *reader) prepare(onePhase bool) {
	r.phase = between
	if onePhase {
		return
	}
	if len(r.prepared) == maxPrepared {
		clear(r.prepared)
	}
	r.prepared[r.xid] = r.changes.Take()
}

func (r *reader) commitPrepared(xid string) {
	changes, known := r.prepared[xid]
	if !known {
		r.changeAll()
	}
	for _, change := range changes {
		r.changes.Add(change)
	}
	delete(r.prepared, xid)
	if r.settings.mariaDB() {
		r.commit.ID = xid
	}
}

// changeWhole says that any row of some wanted tables may have changed.
func (r *reader) changeWhole(indexes []int) {
	for _, index := range indexes {
		r.changes.Add(changelog.Change{Table: index})
	}
}

func (r *reader) changeAll() { r.changeWhole(r.tables.logged) }
