package changelog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// maxRecent is how many changes are kept by commit before the server is asked which of them it shows.
const maxRecent = 20_000

// A Collector reads a Log in the background, and hands its changes out a window at a time.
type Collector struct {
	// logMu lets one call at a time reach the log.
	logMu sync.Mutex
	log   Log
	// notify tells of a change after a window, and of the end of reading.
	notify func()
	stop   context.CancelFunc
	ended  chan struct{}
	// moved gets a signal after each commit.
	moved chan struct{}

	mu sync.Mutex
	// keys has, by table, the changes up to shown that no window has taken. limits bounds each.
	keys   []Keys
	limits []int
	shown  Position
	// recent lists the commits from there up to read, which a snapshot may not see yet. weight counts their changes.
	recent []Commit
	weight int
	read   Position
	// floor is the mark before the snapshot of the window that is being gathered, if any. No later mark says what that snapshot sees.
	floor Mark
	// since is when the oldest change arrived that no window has taken, or zero.
	since time.Time
	err   error
}

// A Window is the rows to read from a snapshot.
type Window struct {
	// Keys is by table.
	Keys []Keys
	// Position is how far the log is applied once those rows are.
	Position Position
	since    time.Time
}

// Collect starts to read a log, which it closes in the end. A table with more changed keys than its limit, or than
// MaxKeys if that is more, counts as changed throughout. notify must not block.
func Collect(ctx context.Context, log Log, limits []int, notify func()) *Collector {
	start, _ := log.Start()
	c := &Collector{
		log: log, notify: notify, ended: make(chan struct{}), moved: make(chan struct{}, 1),
		keys: make([]Keys, len(limits)), limits: limits, shown: start, read: start,
	}
	ctx, c.stop = context.WithCancel(ctx)
	go func() {
		defer notify()
		defer close(c.ended)
		c.fail(cmp.Or(log.Read(ctx, func(commit Commit) { c.receive(ctx, commit) }), errors.New("the log has ended")))
	}()
	return c
}

// Close ends the reading, and closes the log.
func (c *Collector) Close() {
	c.stop()
	<-c.ended
	c.logMu.Lock()
	defer c.logMu.Unlock()
	c.log.Close()
}

// fail keeps the first error.
func (c *Collector) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, err)
	c.stop()
}

func (c *Collector) receive(ctx context.Context, commit Commit) {
	if many := c.keep(commit); many {
		c.foldNow(ctx)
	}
	select {
	case c.moved <- struct{}{}:
	default:
	}
}

// foldNow bounds the memory between two windows.
func (c *Collector) foldNow(ctx context.Context) {
	mark, err := c.mark(ctx, false)
	if err != nil {
		c.fail(err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fold(cmp.Or(c.floor, mark))
}

// keep adds a commit to the recent ones, and reports whether those have grown many.
func (c *Collector) keep(commit Commit) (many bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read = commit.Position
	if len(commit.Changes) == 0 {
		return false
	}
	if c.since.IsZero() {
		c.since = time.Now()
		c.notify()
	}
	c.recent, c.weight = append(c.recent, commit), c.weight+len(commit.Changes)
	return c.weight >= maxRecent
}

// fold moves the first recent commits that a mark shows to the keys.
func (c *Collector) fold(mark Mark) {
	n := 0
	for ; n < len(c.recent) && mark.Shows(c.recent[n]); n++ {
		for _, change := range c.recent[n].Changes {
			c.keys[change.Table].add(change)
		}
		c.shown = c.recent[n].Position
	}
	c.recent, c.weight = slices.Delete(c.recent, 0, n), 0
	if len(c.recent) == 0 {
		c.shown = c.read
	}
	for table := range c.keys {
		if c.keys[table].Len() > max(c.limits[table], MaxKeys) {
			c.keys[table] = Keys{All: true}
		}
	}
}

func (c *Collector) mark(ctx context.Context, exact bool) (Mark, error) {
	c.logMu.Lock()
	defer c.logMu.Unlock()
	return c.log.Mark(ctx, exact)
}

// Confirm is Log.Confirm.
func (c *Collector) Confirm(at Position) {
	c.logMu.Lock()
	defer c.logMu.Unlock()
	c.log.Confirm(at)
}

// Waiting gives the time since which a change has waited for a window, or zero, and the error that has ended the reading.
func (c *Collector) Waiting() (since time.Time, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.since, c.err
}

// Next calls snapshot, which takes one, and gives every row that has changed in it since the last window. A change that the
// snapshot may not see yet is in the next window too.
func (c *Collector) Next(ctx context.Context, snapshot func() error) (*Window, error) {
	if _, err := c.Waiting(); err != nil {
		return nil, err
	}
	before, err := c.mark(ctx, false)
	if err != nil {
		return nil, err
	}
	c.setFloor(before)
	defer c.setFloor(nil)
	if err := snapshot(); err != nil {
		return nil, err
	}
	// The snapshot may show a commit that a crash of the server could still take back.
	after, err := c.mark(ctx, true)
	for err == nil {
		if w := c.take(after); w != nil {
			return w, nil
		}
		select {
		case <-c.moved:
		case <-c.ended:
			_, err = c.Waiting()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, err
}

func (c *Collector) setFloor(mark Mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.floor = mark
}

// take gives nil until the log is read as far as the later mark.
func (c *Collector) take(after Mark) *Window {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !after.Reached(c.read) {
		return nil
	}
	c.fold(c.floor)
	w := &Window{Keys: c.keys, Position: c.shown, since: c.since}
	c.keys, c.since = make([]Keys, len(c.keys)), time.Time{}
	for _, commit := range c.recent {
		for _, change := range commit.Changes {
			w.Keys[change.Table].add(change)
		}
		c.since = time.Now()
	}
	return w
}

// GiveBack returns a window that was not applied, so that the next one includes it.
func (c *Collector) GiveBack(w *Window) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for table := range w.Keys {
		w.Keys[table].addAll(c.keys[table])
	}
	c.keys, c.since = w.Keys, cmp.Or(w.since, c.since)
}
