package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

var errLogOff = fmt.Errorf("the binary log was switched off: %w", changelog.ErrReopen)

// A mark is the end of the log, with the commits before it that InnoDB may not have made yet.
type mark struct {
	end position
	// committing counts MySQL's transactions that hold a GTID, be it an anonymous one. Each holds it from before it is logged until it is
	// visible, and they become visible in the order of the log. So a commit is visible if that many follow it. Its ID is its number in trail.
	committing int
	trail      *trail
	// prepared lists MariaDB's XA transactions. Its end is that of the visible commits, but passes an XA COMMIT early, whose ID is in this list.
	prepared []string
}

func (m mark) Shows(commit changelog.Commit) bool {
	if m.committing > 0 {
		number, err := strconv.Atoi(commit.ID)
		return err == nil && m.trail.endsBy(number+m.committing, m.end)
	}
	at, ok := parsePosition(commit.Position)
	return ok && !m.end.before(at) && !slices.Contains(m.prepared, commit.ID)
}

func (m mark) Reached(text changelog.Position) bool {
	at, ok := parsePosition(text)
	return ok && !at.before(m.end)
}

// Mark is always exact, since a commit is written to the log before anyone sees it.
func (l *openLog) Mark(ctx context.Context, _ bool) (changelog.Mark, error) { return l.mark(ctx) }

func (l *openLog) mark(ctx context.Context) (m mark, err error) {
	if l.settings.mariaDB() {
		m, err = l.markMariaDB(ctx)
	} else {
		m, err = l.markMySQL(ctx)
	}
	if err != nil {
		return mark{}, err
	}
	if m.end.before(l.marked) {
		return mark{}, errReplaced
	}
	l.marked = m.end
	return m, nil
}

func (l *openLog) markMySQL(ctx context.Context) (m mark, err error) {
	read := l.trail.last()
	// The end must be read before the count.
	results, err := l.ask(ctx, l.settings.showStatus()+
		"; SHOW STATUS LIKE 'Ongoing_anonymous_transaction_count'; SELECT @@global.gtid_owned, @@binlog_order_commits")
	if err != nil {
		return m, err
	}
	if len(results[0]) == 0 {
		return m, errLogOff
	}
	status, anonymous, owned, ordered := results[0][0], results[1][0].Int(1), results[2][0][0], results[2][0].Bool(1)
	if !ordered {
		return m, fmt.Errorf("binlog_order_commits was switched off: %w", changelog.ErrReopen)
	}
	end := positionOf(status[0], status[1])
	if end.before(read) {
		// After a reset, MySQL lets Read wait for the new file to grow as long as the old one.
		return m, errReplaced
	}
	// gtid_owned reads uuid:number#thread:number#thread.
	return mark{end: end, committing: anonymous + strings.Count(owned, "#"), trail: l.trail}, nil
}

func (l *openLog) markMariaDB(ctx context.Context) (m mark, err error) {
	results, err := l.ask(ctx, `SHOW STATUS LIKE 'binlog_snapshot_%'; XA RECOVER`)
	if err != nil {
		return m, err
	}
	status := settingsOf(results[0])
	m.end = positionOf(status["binlog_snapshot_file"], status["binlog_snapshot_position"])
	if m.end.file == "" {
		return m, errLogOff
	}
	// This is how the log spells an XA transaction's id.
	m.prepared = sqldb.Map(results[1], func(r sqldb.TextRow) string {
		return fmt.Sprintf("X'%x',X'%x',%s", r[3][:r.Int(1)], r[3][r.Int(1):], r[0])
	})
	return m, nil
}

func positionOf(file, offset string) position {
	n, _ := strconv.ParseUint(offset, 10, 64)
	return position{file: file, offset: n}
}

func (l *openLog) ask(ctx context.Context, statements string) (results [][]sqldb.TextRow, err error) {
	if l.marks == nil {
		l.marks, err = l.dial(ctx)
		if err != nil {
			return nil, err
		}
	}
	results, err = l.marks.ask(ctx, statements)
	if err != nil || ctx.Err() != nil {
		l.Close()
	}
	return results, err
}

// awaitVisible waits until a snapshot sees every commit up to the mark at which the log was opened.
func (l *openLog) awaitVisible(ctx context.Context, opened mark) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probe := l.newLog(l.settings)
	defer probe.Close()
	waiting, cause := opened.prepared, "an XA transaction stays prepared; XA RECOVER lists it, and XA COMMIT or XA ROLLBACK ends it"
	failed := make(chan error, 1)
	if opened.committing > 0 {
		// A busy server is always committing, so the commits that follow must be counted.
		waiting, cause = []string{"0"}, "a transaction holds a GTID but does not commit; SHOW PROCESSLIST lists it"
		probe.start = l.opened
		go func() { failed <- probe.Read(ctx, func(changelog.Commit) {}) }()
	}
	for patience := time.After(l.silence); len(waiting) > 0; {
		select {
		case err := <-failed:
			return err
		case <-patience:
			return &retry.Transient{Err: errors.New("cannot find a place to start in the binary log: " + cause)}
		case <-time.After(10 * time.Millisecond):
		}
		m, err := probe.mark(ctx)
		if err != nil {
			return err
		}
		waiting = slices.DeleteFunc(waiting, func(id string) bool { return m.Shows(changelog.Commit{Position: l.opened.text(), ID: id}) })
	}
	return nil
}
