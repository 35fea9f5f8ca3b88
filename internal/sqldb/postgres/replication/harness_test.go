package replication_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
	"github.com/jetferry/jetferry/internal/testdaemon"
)

// A test that keeps a transaction open or alters the server is not parallel, since it would hold up the others.
func TestMain(m *testing.M) {
	defer sqltest.Stop()
	m.Run()
}

const plainTable = "CREATE TABLE t (id int PRIMARY KEY, v text)"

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

// ownServer starts a server for one test, once a shell script has run in its folder data. The script finds its programs on the PATH.
func ownServer(t *testing.T, script string, settings ...string) *sqltest.DB {
	bin := sqltest.LogicalPostgres(t).Rows("SELECT setting FROM pg_config WHERE name = 'BINDIR'")[0]
	d, err := testdaemon.New("replication")
	require.NoError(t, err)
	t.Cleanup(d.Stop)
	require.NoError(t, d.LeaveRoot())
	password := rand.Text()
	d.StopSignal, d.Env = "QUIT", []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "PGDATA=" + d.Path("data")}
	require.NoError(t, os.WriteFile(d.Path("password"), []byte(password), 0o644))
	_, err = d.Run("sh", "-ec", "initdb -U tester -A password --pwfile password --no-locale --no-sync --wal-segsize 1; cd data; "+script)
	require.NoError(t, err)
	args := []string{"-h", "127.0.0.1", "-p", d.Port, "-k", "", "-F"}
	require.NoError(t, d.Start(bin+"/postgres", append(args, sqldb.Map(settings, func(s string) string { return "--" + s })...)...))
	require.NoError(t, d.Await(func() error {
		_, err := d.Run(bin+"/pg_isready", "-h", "127.0.0.1", "-p", d.Port, "-U", "tester")
		return err
	}))
	return sqltest.Open(t, "postgres://tester:"+password+"@"+d.Address()+"/postgres")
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
	for deadline := time.Now().Add(patience); len(s.Rows(query)) == 0; time.Sleep(5 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), query)
	}
}

// confirm waits until the slot is at the reader's position.
func (s *source) confirm(r *reader) {
	s.t.Helper()
	r.Confirm(r.at)
	lsn := fmt.Sprintf("%016s", r.at[strings.LastIndexByte(string(r.at), ':')+1:])
	s.await("SELECT 1 FROM pg_replication_slots WHERE slot_name = '" + s.name + "' AND confirmed_flush_lsn = '" + lsn[:8] + "/" + lsn[8:] + "'")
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

func (r *reader) requireReopen() {
	r.t.Helper()
	_, err := r.Mark(r.t.Context(), false)
	require.ErrorIs(r.t, err, changelog.ErrReopen)
	r.Close()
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
