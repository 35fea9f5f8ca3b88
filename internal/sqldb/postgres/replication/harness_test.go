package replication_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A test that keeps a transaction open or alters the server is not parallel, since it would hold up the others.
func TestMain(m *testing.M) {
	defer sqltest.Stop()
	m.Run()
}

// patience ends a test that hangs.
const patience = time.Minute

// A source is a database with its log's server, and a name that no other test uses.
type source struct {
	*sqltest.DB
	t      *testing.T
	target sqldb.Target
	server changelog.Server
	name   string
}

var names atomic.Int32

func newSource(t *testing.T, statements ...string) *source {
	return sourceIn(t, sqltest.LogicalPostgres(t), statements...)
}

func sourceIn(t *testing.T, db *sqltest.DB, statements ...string) *source {
	db.Exec(statements...)
	s := &source{DB: db, t: t, name: fmt.Sprint("slot_", names.Add(1))}
	s.reachBy(db.URL)
	server := s.server
	t.Cleanup(func() { require.NoError(t, server.Drop(context.Background(), s.name)) })
	return s
}

// reachBy sets the URL that jetferry uses. The test's own session stays as it is.
func (s *source) reachBy(url string) {
	target, err := dialects.Parse(url, "")
	require.NoError(s.t, err)
	s.target, s.server = target, dialects.LogOf(target)
}

// byID wants tables by their column id.
func byID(names ...string) []changelog.Table {
	return sqldb.Map(names, func(name string) changelog.Table { return changelog.Table{Name: name, Key: []string{"id"}} })
}

func (s *source) slot(columns string) []string {
	return s.Rows("SELECT " + columns + " FROM pg_replication_slots WHERE slot_name = '" + s.name + "'")
}

// await waits until a query gives a row.
func (s *source) await(query string) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return len(s.Rows(query)) > 0 }, patience, 5*time.Millisecond, query)
}

// A reader is an open log, which it starts to read when it is first asked for commits.
type reader struct {
	changelog.Log
	t       *testing.T
	at      changelog.Position
	resumed bool
	commits chan changelog.Commit
	ended   chan error
}

func (s *source) open(from changelog.Position, tables []changelog.Table) *reader {
	s.t.Helper()
	log, err := s.server.Open(s.t.Context(), s.name, tables, from)
	require.NoError(s.t, err)
	s.t.Cleanup(log.Close)
	r := &reader{Log: log, t: s.t}
	r.at, r.resumed = log.Start()
	return r
}

func (r *reader) start() {
	if r.commits != nil {
		return
	}
	r.commits, r.ended = make(chan changelog.Commit, 10_000), make(chan error, 1)
	go func() { r.ended <- r.Read(r.t.Context(), func(c changelog.Commit) { r.commits <- c }) }()
}

func (r *reader) mark(exact bool) changelog.Mark {
	r.t.Helper()
	mark, err := r.Mark(r.t.Context(), exact)
	require.NoError(r.t, err)
	return mark
}

// readTo returns the commits that have changes, up to a mark.
func (r *reader) readTo(mark changelog.Mark) (commits []changelog.Commit) {
	r.t.Helper()
	r.start()
	timeout := time.After(patience)
	for !mark.Reached(r.at) {
		select {
		case commit := <-r.commits:
			r.at = commit.Position
			if len(commit.Changes) > 0 {
				commits = append(commits, commit)
			}
		case err := <-r.ended:
			require.FailNow(r.t, "reading has ended", "%v", err)
		case <-timeout:
			require.FailNow(r.t, "the mark is not reached")
		}
	}
	return commits
}

// changes returns what is new, with a line for each commit. A change is its table, then + or - and its key, or * for any row.
func (r *reader) changes() []string {
	r.t.Helper()
	return spell(r.readTo(r.mark(false)))
}

func spell(commits []changelog.Commit) []string {
	return sqldb.Map(commits, func(commit changelog.Commit) string {
		return strings.Join(sqldb.Map(commit.Changes, func(c changelog.Change) string {
			sign := "+"
			if c.Key == nil {
				sign = "*"
			} else if c.Removed {
				sign = "-"
			}
			return fmt.Sprint(c.Table, sign, strings.Join(sqldb.Map(c.Key, sqldb.CellText), ","))
		}), " ")
	})
}

// failure waits for the reading to end.
func (r *reader) failure() error {
	r.start()
	select {
	case err := <-r.ended:
		return err
	case <-time.After(patience):
		return nil
	}
}
