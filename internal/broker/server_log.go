package broker

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
)

const (
	freeSpace = "free some space on its disk, or move it and name it with --state"
	moreFiles = "raise the limit on open files (ulimit -n)"
	checkDisk = "check its disk"
)

// remedies gives the remedy for each error that leaves a stream unable to store until the server starts again.
var remedies = map[syscall.Errno]string{
	syscall.ENOSPC: freeSpace, syscall.EDQUOT: freeSpace, syscall.EFBIG: freeSpace,
	syscall.EMFILE: moreFiles, syscall.ENFILE: moreFiles,
	syscall.EIO: checkDisk, syscall.EROFS: checkDisk,
}

// serverLog passes on the embedded server's errors, and nothing else. Only the log tells why
// the server cannot store: a request just times out, or is asked to try again.
type serverLog struct {
	dir   string
	fatal error
	// storageError is the first failure to store.
	storageError atomic.Pointer[error]
	// critical says that some stream stores nothing any more.
	critical atomic.Bool
}

func (l *serverLog) Fatalf(format string, v ...any) { l.fatal = fmt.Errorf(format, v...) }

func (l *serverLog) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.note(text)
	if l.storageError.Load() == nil {
		slog.Error("embedded NATS: " + text)
	}
}

func (l *serverLog) Warnf(format string, v ...any) { l.note(fmt.Sprintf(format, v...)) }
func (*serverLog) Noticef(string, ...any)          {}
func (*serverLog) Debugf(string, ...any)           {}
func (*serverLog) Tracef(string, ...any)           {}

func (l *serverLog) note(text string) {
	keep := func(cause, remedy string) {
		l.storageError.CompareAndSwap(nil, new(fmt.Errorf("cannot write the state in %s: %s; %s, and run the same command again", l.dir, cause, remedy)))
	}
	for errno, remedy := range remedies {
		if strings.Contains(text, errno.Error()) {
			keep(errno.Error(), remedy)
		}
	}
	if _, cause, found := strings.Cut(strings.ToLower(text), "critical write error: "); found {
		keep(cause, checkDisk)
		l.critical.Store(true)
	}
}

// storageError gives the reason why the server in this process cannot store, if there is one.
func (c *Conn) storageError() error {
	if c.embedded == nil {
		return nil
	}
	if err := c.embedded.log.storageError.Load(); err != nil {
		return *err
	}
	return nil
}

// storageDisabled reports whether the server has given up on a stream, so that even reads would only time out.
func (c *Conn) storageDisabled() bool { return c.embedded != nil && c.embedded.log.critical.Load() }
