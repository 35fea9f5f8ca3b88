package sqltest

import (
	"bytes"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/testdaemon"
)

// A server is started by the first test that needs it.
type server struct {
	// find returns the server's program, or "" if it is not installed.
	find func() string
	// prepare fills the folder, sets base and returns the server's arguments.
	prepare func(s *server) (args []string, err error)
	admin   string

	once              sync.Once
	err               error
	program, password string
	// base is a URL that lacks only a database's name.
	base string
	*testdaemon.Daemon
}

var (
	postgreSQL = &server{find: findPostgres, prepare: preparePostgres, admin: "postgres"}
	// A slot is made only once every transaction on its server has ended, so other tests must not share that.
	logical = &server{find: findPostgres, prepare: with(preparePostgres, "-c", "wal_level=logical", "-c", "max_replication_slots=30", "-c", "max_wal_senders=30"), admin: "postgres"}
	mariaDB = &server{find: findMariaDB, prepare: prepareMariaDB, admin: "mysql"}
	mySQL   = &server{find: findMySQL, prepare: prepareMySQL, admin: "mysql"}
	// A binary log slows every write, so only the tests that read one get it.
	loggedMariaDB = &server{find: findMariaDB, prepare: with(prepareMariaDB, "--log-bin=binlog", "--binlog-format=ROW"), admin: "mysql"}
	loggedMySQL   = &server{find: findMySQL, prepare: with(prepareMySQL, "--log-bin=binlog", "--sync-binlog=0"), admin: "mysql"}
)

// with adds arguments, which override the earlier ones.
func with(prepare func(*server) ([]string, error), more ...string) func(*server) ([]string, error) {
	return func(s *server) ([]string, error) {
		args, err := prepare(s)
		return append(args, more...), err
	}
}

func findMariaDB() string { return testdaemon.Find("mariadbd", "/usr/sbin/mariadbd") }

// mysqlVariable names a mysqld of Oracle's MySQL that is not on the PATH.
const mysqlVariable = "JETFERRY_TEST_MYSQLD"

// findMySQL skips the mysqld that is another name for MariaDB.
func findMySQL() string {
	if program := os.Getenv(mysqlVariable); program != "" {
		return program
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin") {
		program := filepath.Join(dir, "mysqld")
		if version, err := exec.Command(program, "--version").Output(); err == nil && !bytes.Contains(version, []byte("MariaDB")) {
			return program
		}
	}
	return ""
}

// Stop ends the servers and removes their folders. Call it when the tests have run.
func Stop() {
	for _, s := range []*server{postgreSQL, logical, mariaDB, mySQL, loggedMariaDB, loggedMySQL} {
		if s.Daemon != nil {
			s.Stop()
		}
	}
}

func findPostgres() string {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	return testdaemon.Find(append([]string{"postgres"}, debian...)...)
}

func preparePostgres(s *server) ([]string, error) {
	s.StopSignal = "QUIT" // It then ends its own children.
	s.base = "postgres://tester:" + s.password + "@127.0.0.1:" + s.Port + "/"
	if err := os.WriteFile(s.Path("password"), []byte(s.password), 0o644); err != nil {
		return nil, err
	}
	err := s.run(filepath.Join(filepath.Dir(s.program), "initdb"), "-D", s.Path("data"), "-U", "tester", "-A", "password", "--pwfile", s.Path("password"),
		"-E", "UTF8", "--no-locale", "--no-sync")
	// Only a benchmark needs to wait for the disk.
	fsync := fmt.Sprint("fsync=", flag.Lookup("test.bench").Value.String() != "")
	// The unusual settings are ones that jetferry must not depend on.
	return []string{"-D", s.Path("data"), "-h", "127.0.0.1", "-p", s.Port, "-k", "", "-c", fsync, "-N", "200", "-c", "deadlock_timeout=100ms",
		"-c", "TimeZone=Pacific/Chatham", "-c", "DateStyle=SQL, DMY", "-c", "bytea_output=escape", "-c", "extra_float_digits=0"}, err
}

func prepareMariaDB(s *server) ([]string, error) {
	if err := s.run("mariadb-install-db", append(s.mysqlBasics(), "--skip-test-db")...); err != nil {
		return nil, err
	}
	return s.mysqlArgs()
}

func prepareMySQL(s *server) ([]string, error) {
	if err := s.run(s.program, append(s.mysqlBasics(), "--initialize-insecure", "--innodb-flush-method=nosync")...); err != nil {
		return nil, err
	}
	args, err := s.mysqlArgs()
	return append(args, "--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF", "--innodb-doublewrite=OFF", "--innodb-flush-method=nosync"), err
}

func (s *server) mysqlBasics() []string {
	return []string{"--no-defaults", "--datadir=" + s.Path("data"), "--tmpdir=" + s.Dir, "--innodb-flush-log-at-trx-commit=0", "--innodb-log-buffer-size=8M"}
}

func (s *server) mysqlArgs() ([]string, error) {
	s.base = "mysql://tester:" + s.password + "@127.0.0.1:" + s.Port + "/"
	grant := fmt.Sprintf("CREATE USER tester@'127.0.0.1' IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;\n", s.password)
	return append(s.mysqlBasics(), "--bind-address=127.0.0.1", "--port="+s.Port, "--socket="+s.Path("socket"), "--skip-name-resolve", "--init-file="+s.Path("init.sql"),
		"--max-allowed-packet=16M", "--default-time-zone=+05:45", "--sql-mode="), os.WriteFile(s.Path("init.sql"), []byte(grant), 0o644)
}

func (s *server) run(program string, args ...string) error {
	_, err := s.Run(program, args...)
	return err
}

func (s *server) start() (err error) {
	s.Daemon, err = testdaemon.New("sql")
	if err != nil {
		return err
	}
	// Locale builds locales there.
	s.Env = []string{"LOCPATH=" + s.Dir}
	s.password = rand.Text()
	if err := s.LeaveRoot(); err != nil {
		return err
	}
	args, err := s.prepare(s)
	if err != nil {
		return err
	}
	if err := s.Start(s.program, args...); err != nil {
		return err
	}
	return s.Await(func() error { return s.administer("SELECT 1") })
}

func (s *server) administer(statement string) error {
	conn, err := connect(s.base + s.admin)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(context.Background(), statement)
}

func connect(url string) (sqldb.Conn, error) {
	target, err := dialects.Parse(url, "")
	if err != nil {
		return nil, err
	}
	return target.Connect(context.Background(), sqldb.Access{Write: true, Timeout: 10 * time.Minute})
}
