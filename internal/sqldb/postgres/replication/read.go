package replication

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

const (
	// The server is asked for an answer every pingInterval, and more often while a mark waits.
	pingInterval                 = 10 * time.Second
	firstHurried, slowestHurried = 2 * time.Millisecond, 100 * time.Millisecond
	// silenceTimeout is how long the server may send nothing, and senderTimeout how long it lets us do so.
	silenceTimeout = 30 * time.Second
	senderTimeout  = time.Minute
)

func (l *log) Read(ctx context.Context, each func(changelog.Commit)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	err := l.stream(ctx, each)
	switch code := codeOf(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	// The slot is gone, invalid or taken, or the publication or a file of the log is gone.
	case code == undefinedObject, code == objectUnusable, code == objectInUse, code == undefinedFile:
		return fmt.Errorf("%w: %w", changelog.ErrReopen, err)
	case errors.Is(err, context.DeadlineExceeded):
		return silent()
	case retry.IsTransient(err):
		return fmt.Errorf("read the replication slot %s: %w", l.name, err)
	default:
		// The server may be unable to send a row, such as one that has no form in UTF-8, and would stop at it each time.
		return fmt.Errorf("read the replication slot %s: %w; to go on from a full scan, run: %s", l.name, err, dropSlotStatement(l.name))
	}
}

// stream returns only with an error.
func (l *log) stream(ctx context.Context, each func(changelog.Commit)) error {
	starting, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	sender, err := l.server.connectSender(starting)
	if err != nil {
		return err
	}
	defer closeSender(sender)
	if err := l.startReplication(starting, sender); err != nil {
		return err
	}
	l.given.Store(uint64(lsnOf(l.start)))

	// Closing the socket ends both a read and a write. That spares the driver watching ctx for each message.
	ctx, stop := context.WithCancel(ctx)
	socket := sender.Conn()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer stop()
	reporter.Go(func() { l.report(ctx, socket) })

	d := &decoder{routes: l.routes, emit: func(end pglogrepl.LSN, commit changelog.Commit) {
		commit.Position = l.origin.at(end)
		l.given.Store(uint64(end))
		each(commit)
	}}
	for {
		data, err := l.receive(ctx, sender)
		if err != nil {
			return err
		}
		if err := l.handle(d, data); err != nil {
			return err
		}
	}
}

func (l *log) startReplication(ctx context.Context, sender *pgconn.PgConn) error {
	history, err := historyOf(ctx, sender)
	if err != nil {
		return err
	}
	if history != l.origin.history {
		return fmt.Errorf("%w: the server was replaced, restored or promoted", changelog.ErrReopen)
	}
	quoted := postgres.Dialect.Quote(l.name)
	err = pglogrepl.StartReplication(ctx, sender, quoted, lsnOf(l.start), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + quoted + "'"},
	})
	if err != nil {
		return postgres.Classify(ctx, err)
	}
	// If someone has moved the slot on since Open, the server silently starts there. Now nobody else can move it.
	conn, err := l.server.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	reaches, err := slotReaches(ctx, conn, l.name, lsnOf(l.start))
	if err == nil && !reaches {
		return fmt.Errorf("%w: the slot has moved past its position", changelog.ErrReopen)
	}
	return err
}

// receive returns the next message of the replication protocol, which is valid until the next call.
func (l *log) receive(ctx context.Context, sender *pgconn.PgConn) ([]byte, error) {
	for {
		_ = sender.Conn().SetReadDeadline(time.Now().Add(silenceTimeout)) // If the socket is closed, the read says so.
		message, err := sender.ReceiveMessage(context.Background())
		switch {
		case pgconn.Timeout(err) && l.senderIsBusy(ctx, sender.PID()):
			continue
		case pgconn.Timeout(err):
			return nil, silent()
		case err != nil:
			return nil, postgres.Classify(ctx, err)
		}
		switch message := message.(type) {
		case *pgproto3.CopyData:
			if len(message.Data) > 0 {
				return message.Data, nil
			}
		case *pgproto3.ErrorResponse:
			return nil, postgres.Classify(ctx, pgconn.ErrorResponseToPgError(message))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, &retry.Transient{Err: errors.New("the server is shutting down")}
		}
	}
}

// senderIsBusy tells a sender that is at work from a broken connection. One may answer nothing while it
// passes over a large transaction, such as a table's rewrite, and would start that again on a new connection.
func (l *log) senderIsBusy(ctx context.Context, pid uint32) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	conn, err := l.server.connect(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	busy, err := sqldb.QueryText(ctx, conn, `SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND pid = (SELECT active_pid FROM `+ownSlot(l.name)+`)
		AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')`, pid)
	return err == nil && len(busy) > 0
}

func (l *log) handle(d *decoder, data []byte) error {
	switch data[0] {
	case pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		return d.decode(record.WALData)
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return err
		}
		// The server has sent every commit up to this point, whatever database the log there is of.
		if !d.inTransaction && uint64(keepalive.ServerWALEnd) > l.given.Load() {
			d.emit(keepalive.ServerWALEnd, changelog.Commit{})
		}
		if keepalive.ReplyRequested {
			l.nudge()
		}
	}
	return nil
}

// report sends status updates until ctx ends or a write fails, which the reader notices too.
// A sender says where it stands when it runs out of work, but a busy one has to be asked.
func (l *log) report(ctx context.Context, socket net.Conn) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var confirmed uint64
	hurried, asked := firstHurried, time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
			hurried = firstHurried
		case <-timer.C:
		}
		given := l.given.Load()
		waiting := l.awaited.Load() > given
		ask := waiting || time.Since(asked) >= pingInterval
		if ask {
			asked = time.Now()
		}
		var updates []byte
		if latest := l.confirmed.Load(); latest > confirmed {
			updates, confirmed = appendStatus(updates, given, latest, false), latest
		}
		// The last update names no flushed position. A server that is shutting down would wait for that to reach the log's end.
		if _, err := socket.Write(appendStatus(updates, given, 0, ask)); err != nil {
			return
		}
		if waiting {
			timer.Reset(hurried)
			hurried = min(2*hurried, slowestHurried)
		} else {
			timer.Reset(pingInterval - time.Since(asked))
		}
	}
}

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// appendStatus appends a standby status update. That of pglogrepl would confirm all that was received if flushed is 0.
func appendStatus(out []byte, received, flushed uint64, wantsReply bool) []byte {
	data := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, word := range []uint64{received, flushed, flushed, uint64(time.Since(postgresEpoch).Microseconds())} {
		data = binary.BigEndian.AppendUint64(data, word)
	}
	var reply byte
	if wantsReply {
		reply = 1
	}
	out, _ = (&pgproto3.CopyData{Data: append(data, reply)}).Encode(out) // It fails only for a gigabyte.
	return out
}
