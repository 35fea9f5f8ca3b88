// Package binlog is the changelog.Server of MySQL and MariaDB. It reads the binary log as a replica does, and makes nothing at the server.
//
// Start in server.go. read.go turns events into commits, and mark.go tells which of those a snapshot sees.
package binlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

type server struct{ target sqldb.Target }

// New returns the server of a database.
func New(target sqldb.Target) changelog.Server { return server{target} }

func (server) Held(context.Context, string) (int64, error) { return 0, nil }

func (server) Drop(context.Context, string) error { return nil }

func (server) DropStatement(string) string { return "" }

// connect opens a connection for the catalogue, which SHOW CREATE TABLE prints in one way whatever the server's settings.
func (s server) connect(ctx context.Context) (sqldb.Conn, settings, error) {
	conn, err := s.target.Connect(ctx, sqldb.Access{})
	if err != nil {
		return nil, nil, err
	}
	found, err := readSettings(ctx, conn)
	if err == nil {
		err = conn.Exec(ctx, "SET sql_mode = '', sql_quote_show_create = 1 /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */")
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, found, nil
}

type openLog struct {
	server
	settings settings
	tables   *tables
	start    position
	resumed  bool
	// opened is where the log ended before the tables were described. Earlier events may be of other definitions.
	opened position
	trail  *trail
	// silence is how long the server may take to answer.
	silence time.Duration

	// marks is nil until Mark needs it, and marked is the furthest that the server has stood.
	marks  *link
	marked position
}

func (s server) newLog(found settings) *openLog {
	return &openLog{server: s, settings: found, tables: &tables{}, trail: &trail{}, silence: 45 * time.Second}
}

func (s server) Open(ctx context.Context, _ string, wanted []changelog.Table, from changelog.Position) (changelog.Log, error) {
	conn, found, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	l := s.newLog(found)
	if err := refuse(l.checkServer(ctx, conn)); err != nil {
		return nil, err
	}
	if err := l.locate(ctx, from); err != nil {
		return nil, err
	}
	l.tables, err = describeTables(ctx, conn, found, wanted)
	if err != nil {
		return nil, err
	}
	if err := refuse(l.checkFilters(ctx, conn)); err != nil {
		return nil, err
	}
	return l, nil
}

// refuse returns an error that lists the findings, unless all are warnings.
func refuse(findings []changelog.Finding, err error) error {
	var messages []string
	for _, finding := range findings {
		if !finding.Warning {
			messages = append(messages, finding.Message)
		}
	}
	if err != nil || len(messages) == 0 {
		return err
	}
	return fmt.Errorf("cannot follow the binary log: %s", strings.Join(messages, "\n"))
}

// locate finds the end of the log, and the place where Read begins.
func (l *openLog) locate(ctx context.Context, from changelog.Position) error {
	// Mark may not be called for hours, in which a firewall could drop the connection.
	defer l.Close()
	m, err := l.mark(ctx)
	if err != nil {
		return err
	}
	l.opened = m.end
	l.opened.origin, err = l.originAt(ctx, m.end)
	if err != nil {
		return err
	}
	l.start = l.opened
	if stored, ok := parsePosition(from); ok {
		err := l.verify(ctx, stored)
		if err == nil {
			l.start, l.resumed = stored, true
		} else if !errors.Is(err, changelog.ErrReopen) {
			return err
		}
	}
	if l.resumed && l.settings.mariaDB() {
		// Only an XA COMMIT can be invisible, and Read will give it.
		return nil
	}
	return l.awaitVisible(ctx, m)
}

func (l *openLog) Start() (changelog.Position, bool) { return l.start.text(), l.resumed }

func (l *openLog) Coverage() []changelog.Coverage { return l.tables.coverage }

// Confirm does nothing, since the server purges its log by age, whoever reads it.
func (*openLog) Confirm(changelog.Position) {}

func (l *openLog) Close() {
	if l.marks != nil {
		l.marks.close()
		l.marks = nil
	}
}
