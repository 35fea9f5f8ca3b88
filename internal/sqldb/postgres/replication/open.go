package replication

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// A log holds no replication connection until Read, so a long first copy has none to keep alive.
type log struct {
	server   server
	name     string
	origin   origin
	start    changelog.Position
	resumed  bool
	coverage []changelog.Coverage
	routes   map[uint32][]route
	marker   marker

	// These are LSNs: the last that Read has given, the last that Confirm was given, and the one that the last Mark waits for.
	given, confirmed, awaited atomic.Uint64
	// wake tells Read that there is something to say to the server.
	wake chan struct{}
	// open ends with Close.
	open  context.Context
	close context.CancelFunc
}

var validName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func (s server) Open(ctx context.Context, name string, tables []changelog.Table, from changelog.Position) (changelog.Log, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a replication slot, which takes up to 63 of a-z, 0-9 and _", name)
	}
	l := &log{server: s, name: name, marker: marker{server: s, query: markQuery(name, tables)}, wake: make(chan struct{}, 1)}
	l.open, l.close = context.WithCancel(context.Background())
	if err := l.prepare(ctx, tables, from); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// prepare makes the publication before the slot, since pgoutput looks for it as of each change that it decodes.
func (l *log) prepare(ctx context.Context, tables []changelog.Table, from changelog.Position) error {
	if err := l.marker.connect(ctx); err != nil {
		return err
	}
	conn := l.marker.conn
	state, err := readState(ctx, conn, l.name)
	if err != nil {
		return err
	}
	if obstacles := state.obstacles(); len(obstacles) > 0 {
		return errors.New(strings.Join(obstacles, "\n"))
	}
	if err := evict(ctx, conn, l.name); err != nil {
		return err
	}
	history, err := l.server.history(ctx)
	if err != nil {
		return err
	}
	if err := publish(ctx, conn, l.name, tables); err != nil {
		return fmt.Errorf("publish the tables: %w", err)
	}
	// The stamp comes first, so that Mark notices whatever is altered during the survey.
	if err := l.marker.takeStamp(ctx); err != nil {
		return err
	}
	s, err := takeSurvey(ctx, conn, l.name, tables)
	if err != nil {
		return err
	}
	if len(s.plan().statements()) > 0 {
		return alteredMeanwhile()
	}
	l.origin, l.routes = origin{history: history, publication: s.publication.stamp}, routesOf(s)
	l.coverage, err = s.coverage(ctx, conn)
	if err != nil {
		return err
	}
	return l.chooseStart(ctx, conn, from)
}

// chooseStart resumes if the slot has all that follows a position, and else replaces the slot.
// A slot that is older than a change to the publication lacks what was written to a table before it was added.
func (l *log) chooseStart(ctx context.Context, conn sqldb.Conn, from changelog.Position) (err error) {
	if from == l.origin.at(lsnOf(from)) {
		l.start = from
		l.resumed, err = slotReaches(ctx, conn, l.name, lsnOf(from))
		if err != nil || l.resumed {
			return err
		}
	}
	lsn, err := replaceSlot(ctx, conn, l.name)
	if err != nil {
		return err
	}
	l.start = l.origin.at(lsn)
	// A commit before the slot's start may not be visible yet, and the caller's next snapshot must show it.
	return awaitWriters(ctx, conn)
}

func (s server) history(ctx context.Context) (string, error) {
	sender, err := s.connectSender(ctx)
	if err != nil {
		return "", err
	}
	defer closeSender(sender)
	return historyOf(ctx, sender)
}

func (l *log) Start() (changelog.Position, bool) { return l.start, l.resumed }

func (l *log) Coverage() []changelog.Coverage { return l.coverage }

func (l *log) Mark(ctx context.Context, exact bool) (changelog.Mark, error) {
	m, err := l.marker.mark(ctx, exact)
	if err != nil {
		return nil, err
	}
	l.awaited.Store(uint64(m.lsn))
	l.nudge()
	return m, nil
}

func (l *log) Confirm(at changelog.Position) {
	if lsn := uint64(lsnOf(at)); lsn > l.confirmed.Load() {
		l.confirmed.Store(lsn)
		l.nudge()
	}
}

func (l *log) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *log) Close() {
	l.close()
	l.marker.disconnect()
}
