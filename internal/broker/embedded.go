package broker

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const socketPrefix = "jetferry-socket-"

// A state folder has a lock, and the data that it guards.
const (
	LockName  = "lock"
	StoreName = "store"
)

// embedded dials the one server of a state folder. Whoever gets the folder's lock runs that
// server, and the others reach it through a socket. Since every reconnect dials anew, one
// of them takes over when the owner ends.
type embedded struct {
	dir     string
	scratch bool
	lock    *flock.Flock
	log     *serverLog

	// shared says that another process has used the server.
	shared atomic.Bool

	mu       sync.Mutex
	server   *server.Server
	listener net.Listener
	err      error
	closed   bool
}

// MakeStateDir makes a state folder if it is missing.
func MakeStateDir(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	// Tracking holds users' records, so it must stay out of version control.
	if err == nil && filepath.Base(dir) == ".jetferry" {
		_ = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
	return err
}

func newEmbedded(dir string, scratch bool) (*embedded, error) {
	if err := MakeStateDir(dir); err != nil {
		return nil, fmt.Errorf("%w; name a writable folder with --state", err)
	}
	return &embedded{dir: dir, scratch: scratch, lock: flock.New(filepath.Join(dir, LockName)), log: &serverLog{dir: dir}}, nil
}

// Dial implements nats.CustomDialer.
func (e *embedded) Dial(string, string) (net.Conn, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, net.ErrClosed
	}
	if e.server == nil && e.err == nil {
		owner, err := e.lock.TryLock()
		if err == nil && !owner {
			path, _ := os.ReadFile(e.addressFile())
			return net.Dial("unix", string(path))
		}
		if err == nil {
			err = e.start()
		}
		if err != nil {
			e.err = fmt.Errorf("open the state in %s: %w", e.dir, err)
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	return e.server.InProcessConn()
}

func (e *embedded) addressFile() string { return filepath.Join(e.dir, "socket") }

func (e *embedded) start() error {
	store := filepath.Join(e.dir, StoreName)
	if err := os.MkdirAll(store, 0o700); err != nil {
		return err
	}
	s, err := server.NewServer(&server.Options{
		DontListen: true,
		NoSigs:     true,
		// Nearly every subject comes only once.
		NoSublistCache: true,
		JetStream:      true,
		StoreDir:       store,
		// An intent must be on disk before its write.
		SyncAlways:        !e.scratch,
		JetStreamMaxStore: 1 << 50,
	})
	if err != nil {
		return err
	}
	s.SetLogger(e.log, false, false)
	s.Start()
	if e.log.fatal != nil || !s.ReadyForConnections(time.Minute) {
		s.Shutdown()
		return errors.Join(errors.New("the embedded NATS server did not start"), e.log.fatal)
	}
	e.server = s
	if e.scratch {
		return nil
	}
	return e.listen()
}

// listen opens a socket in a folder that only this user can enter. It is not in the
// state folder, because socket paths are short.
func (e *embedded) listen() error {
	e.removeSocket()
	base := os.TempDir()
	if len(base) > 60 && runtime.GOOS != "windows" {
		base = "/tmp"
	}
	dir, err := os.MkdirTemp(base, socketPrefix)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "s")
	e.listener, err = net.Listen("unix", path)
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := e.listener.Accept()
			if err != nil {
				return
			}
			e.shared.Store(true)
			go relay(client, e.server)
		}
	}()
	return os.WriteFile(e.addressFile(), []byte(path), 0o600)
}

func (e *embedded) removeSocket() {
	path, _ := os.ReadFile(e.addressFile())
	if dir := filepath.Dir(string(path)); strings.HasPrefix(filepath.Base(dir), socketPrefix) {
		_ = os.Remove(string(path))
		_ = os.Remove(dir)
	}
	_ = os.Remove(e.addressFile())
}

func relay(client net.Conn, s *server.Server) {
	defer client.Close()
	conn, err := s.InProcessConn()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, client)
		_ = conn.Close()
	}()
	_, _ = io.Copy(client, conn)
}

func (e *embedded) failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

func (e *embedded) id() string {
	if e == nil {
		return ""
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.server == nil {
		return ""
	}
	return e.server.ID()
}

func (e *embedded) close() {
	if e == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.listener != nil {
		_ = e.listener.Close()
		e.removeSocket()
	}
	if e.server != nil {
		// The server would sleep 50 ms after telling those who wait for messages, and only other processes could be.
		if !e.shared.Load() {
			_ = e.server.ShutdownJetStream()
		}
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	_ = e.lock.Close()
}

// ScratchPrefix starts the name of a scratch state folder in the temporary folder.
const ScratchPrefix = "jetferry-plan-"

// RemoveAbandoned removes the scratch state folders in parent whose process was killed.
func RemoveAbandoned(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		// The owner takes the lock before it makes the store, so a folder without one may be starting.
		if _, err := os.Lstat(filepath.Join(dir, StoreName)); err != nil {
			continue
		}
		lock := flock.New(filepath.Join(dir, LockName), flock.SetFlag(os.O_RDONLY))
		free, _ := lock.TryLock()
		_ = lock.Close()
		if free {
			_ = os.RemoveAll(dir)
		}
	}
}
