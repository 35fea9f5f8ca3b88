package binlog_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

const patience, tick = 30 * time.Second, 2 * time.Millisecond

func TestMain(m *testing.M) {
	code := m.Run()
	sqltest.Stop()
	os.Exit(code)
}

type database struct {
	*sqltest.DB
	t       *testing.T
	name    string
	mariaDB bool
}

// alone is for a test that changes the server, or logs something that concerns every table.
func alone(t *testing.T, test func(*testing.T, *database)) {
	for name, open := range map[string]func(testing.TB) *sqltest.DB{"MariaDB": sqltest.LoggedMariaDB, "MySQL": sqltest.LoggedMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t)
			test(t, &database{DB: db, t: t, name: db.Rows("SELECT DATABASE()")[0], mariaDB: name == "MariaDB"})
		})
	}
}

func shared(t *testing.T, test func(*testing.T, *database)) {
	t.Parallel()
	alone(t, test)
}

func (db *database) either(forMySQL, forMariaDB string) string {
	if db.mariaDB {
		return forMariaDB
	}
	return forMySQL
}

// setGlobal lasts until the test ends.
func (db *database) setGlobal(name, value string) {
	db.Exec(fmt.Sprintf("SET @old_%s = @@global.%[1]s", name), fmt.Sprintf("SET GLOBAL %s = %s", name, value))
	db.t.Cleanup(func() { db.Exec(fmt.Sprintf("SET GLOBAL %s = @old_%[1]s", name)) })
}

// at returns the database under a changed URL.
func (db *database) at(change func(*url.URL)) *database {
	u, err := url.Parse(db.URL)
	require.NoError(db.t, err)
	change(u)
	other, session := *db, *db.DB
	other.DB, session.URL = &session, u.String()
	return &other
}

// user returns the database as a new user sees it, who has the database's name.
func (db *database) user(host, options string) *database {
	db.Exec(fmt.Sprintf("CREATE USER %s@'%s' IDENTIFIED BY 'secret' %s", db.name, host, options))
	return db.at(func(u *url.URL) { u.User = url.UserPassword(db.name, "secret") })
}

func (db *database) target() sqldb.Target {
	target, err := dialects.Parse(db.URL, "")
	require.NoError(db.t, err)
	return target
}

func (db *database) connect() sqldb.Conn {
	conn, err := db.target().Connect(db.t.Context(), sqldb.Access{Write: true, Timeout: time.Minute})
	require.NoError(db.t, err)
	db.t.Cleanup(conn.Close)
	return conn
}

// wanted reads "table" as keyed by id, and "table:a,b" as keyed by a and b.
func wanted(tables ...string) []changelog.Table {
	return sqldb.Map(tables, func(table string) changelog.Table {
		name, key, _ := strings.Cut(table+":id", ":")
		return changelog.Table{Name: name, Key: strings.Split(strings.TrimSuffix(key, ":id"), ",")}
	})
}

func (db *database) check(tables ...string) []changelog.Finding {
	findings, err := dialects.LogOf(db.target()).Check(db.t.Context(), "", wanted(tables...))
	require.NoError(db.t, err)
	return findings
}

type follower struct {
	changelog.Log
	t       *testing.T
	resumed bool

	mu      sync.Mutex
	at      changelog.Position
	commits []changelog.Commit
	err     error
}

func (db *database) open(from changelog.Position, tables ...string) *follower {
	log, err := dialects.LogOf(db.target()).Open(db.t.Context(), "test", wanted(tables...), from)
	require.NoError(db.t, err)
	db.t.Cleanup(log.Close)
	f := &follower{Log: log, t: db.t}
	f.at, f.resumed = log.Start()
	return f
}

func (db *database) follow(tables ...string) *follower { return db.open("", tables...).read() }

func (db *database) resume(from changelog.Position, tables ...string) *follower {
	f := db.open(from, tables...)
	require.True(db.t, f.resumed)
	require.Equal(db.t, from, f.at)
	return f.read()
}

func (f *follower) read() *follower {
	ctx, cancel := context.WithCancel(context.Background())
	var reading sync.WaitGroup
	reading.Go(func() {
		err := f.Read(ctx, func(commit changelog.Commit) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.at = commit.Position
			if len(commit.Changes) > 0 {
				f.commits = append(f.commits, commit)
			}
		})
		f.mu.Lock()
		defer f.mu.Unlock()
		f.err = err
	})
	f.t.Cleanup(func() { cancel(); reading.Wait() })
	return f
}

func (f *follower) state() (changelog.Position, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.at, f.err
}

func (f *follower) position() changelog.Position {
	at, _ := f.state()
	return at
}

func (f *follower) mark() changelog.Mark {
	mark, err := f.Mark(f.t.Context(), false)
	require.NoError(f.t, err)
	return mark
}

// failure waits for Read to end.
func (f *follower) failure() (err error) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { _, err = f.state(); return err != nil }, patience, tick)
	return err
}

// take reads to the end of the log, and returns the commits since the last call.
func (f *follower) take() []changelog.Commit {
	f.t.Helper()
	mark := f.mark()
	require.Eventually(f.t, func() bool { at, err := f.state(); return err != nil || mark.Reached(at) }, patience, tick)
	f.mu.Lock()
	defer f.mu.Unlock()
	require.NoError(f.t, f.err)
	commits := f.commits
	f.commits = nil
	return commits
}

// changes spells a changed row of the first table as 0+key, a removed one as 0-key, and any row as 0*.
func (f *follower) changes() (all []string) {
	f.t.Helper()
	for _, commit := range f.take() {
		for _, change := range commit.Changes {
			sign := map[bool]string{false: "+", true: "-"}[change.Removed]
			if change.Key == nil {
				sign = "*"
			}
			all = append(all, fmt.Sprint(change.Table, sign, strings.Join(sqldb.Map(change.Key, sqldb.CellText), "|")))
		}
	}
	return all
}

// expect takes the changes in any order, with spaces between them.
func (f *follower) expect(changes string, message ...any) {
	f.t.Helper()
	require.Equal(f.t, slices.Sorted(strings.FieldsSeq(changes)), slices.Sorted(slices.Values(f.changes())), message...)
}
