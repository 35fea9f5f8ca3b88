package sqltest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// A server is started by the first test that needs it.
type server struct {
	// find returns the server's program, or "" if it is not installed.
	find func() string
	// prepare fills the folder, sets base and returns the server's arguments.
	prepare func(s *server) (args []string, err error)
	admin   string

	once                         sync.Once
	err                          error
	program, dir, port, password string
	// base is a URL that lacks only a database's name.
	base          string
	owner         *syscall.Credential
	watchdog      *exec.Cmd
	watchdogInput io.Closer
}

var (
	postgreSQL = &server{find: findPostgres, prepare: preparePostgres, admin: "postgres"}
	mariaDB    = &server{find: func() string { return findProgram("mariadbd", "/usr/sbin/mariadbd") }, prepare: prepareMariaDB, admin: "mysql"}
	mySQL      = &server{find: findMySQL, prepare: prepareMySQL, admin: "mysql"}
)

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
	for _, s := range []*server{postgreSQL, mariaDB, mySQL} {
		if s.watchdog != nil {
			_ = s.watchdogInput.Close()
			_ = s.watchdog.Wait()
		}
		if s.dir != "" {
			_ = os.RemoveAll(s.dir)
		}
	}
}

func findProgram(candidates ...string) string {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

func findPostgres() string {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	return findProgram(append([]string{"postgres"}, debian...)...)
}

func preparePostgres(s *server) ([]string, error) {
	s.base = "postgres://tester:" + s.password + "@127.0.0.1:" + s.port + "/"
	if err := os.WriteFile(s.path("password"), []byte(s.password), 0o644); err != nil {
		return nil, err
	}
	err := s.run(filepath.Join(filepath.Dir(s.program), "initdb"), "-D", s.path("data"), "-U", "tester", "-A", "password", "--pwfile", s.path("password"),
		"-E", "UTF8", "--no-locale", "--no-sync")
	// Only a benchmark needs to wait for the disk.
	fsync := fmt.Sprint("fsync=", flag.Lookup("test.bench").Value.String() != "")
	// The unusual settings are ones that jetferry must not depend on.
	return []string{"-D", s.path("data"), "-h", "127.0.0.1", "-p", s.port, "-k", "", "-c", fsync, "-N", "200", "-c", "deadlock_timeout=100ms",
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
	return []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir, "--innodb-flush-log-at-trx-commit=0", "--innodb-log-buffer-size=8M"}
}

func (s *server) mysqlArgs() ([]string, error) {
	s.base = "mysql://tester:" + s.password + "@127.0.0.1:" + s.port + "/"
	grant := fmt.Sprintf("CREATE USER tester@'127.0.0.1' IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;\n", s.password)
	return append(s.mysqlBasics(), "--bind-address=127.0.0.1", "--port="+s.port, "--socket="+s.path("socket"), "--skip-name-resolve", "--init-file="+s.path("init.sql"),
		"--max-allowed-packet=16M", "--default-time-zone=+05:45", "--sql-mode="), os.WriteFile(s.path("init.sql"), []byte(grant), 0o644)
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	// Locale builds locales there.
	cmd.Env = append(os.Environ(), "LOCPATH="+s.dir)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	return cmd
}

func (s *server) run(program string, args ...string) error {
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// leaveRoot gives the folder to the user "nobody", since database servers refuse to run as root.
func (s *server) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

// The shell ends the server when its input closes, which it does even if the tests are killed.
const watch = `"$@" >log 2>&1 & read -r _; kill -s "$0" $!; wait; rm -rf "$PWD"`

func (s *server) start() (err error) {
	s.dir, err = os.MkdirTemp("", "jetferry-sql-")
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	s.port, s.password = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), rand.Text()
	if err := s.leaveRoot(); err != nil {
		return err
	}
	args, err := s.prepare(s)
	if err != nil {
		return err
	}
	signal := "KILL"
	if s.admin == "postgres" {
		signal = "QUIT" // It then ends its own children.
	}
	watchdog := s.command("sh", append([]string{"-c", watch, signal, s.program}, args...)...)
	s.watchdogInput, err = watchdog.StdinPipe()
	if err != nil {
		return err
	}
	if err := errors.Join(listener.Close(), watchdog.Start()); err != nil {
		return err
	}
	s.watchdog = watchdog
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		err := s.administer("SELECT 1")
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(s.path("log"))
			return fmt.Errorf("%w\n%s", err, log)
		}
	}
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
