package httpdest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// A reply to a PUT stands for the stored record once this many agreed with a read-back.
	trustAfter = 100
	// From then on one write in so many is still read back.
	sampleEvery = 50
)

// readBacks remembers what reading records back has shown of the API.
type readBacks struct {
	// Until a GET has shown a record, writes take turns. If GET cannot see one, then no record
	// that was there before is being saved either, and no more may be overwritten.
	visible atomic.Bool
	turn    chan struct{}
	blind   atomic.Pointer[blindness]

	writes   atomic.Int64
	agreed   atomic.Int64
	disagree atomic.Bool
}

type blindness struct {
	err error
	at  time.Time
}

// writeAndLearn writes records and finds out how the API stored them.
func (d *destination) writeAndLearn(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	c := &d.checks
	if slices.ContainsFunc(requests, func(r destinations.Request) bool { return r.Current != nil }) {
		c.visible.Store(true)
	}
	return d.spread.Each(ctx, requests, func(ctx context.Context, r destinations.Request) (destinations.Result, error) {
		written := func() bool { return false }
		if !c.visible.Load() {
			c.turn <- struct{}{}
			pass := sync.OnceFunc(func() { <-c.turn })
			defer pass()
			// The verdict holds while the run stops. A later run may find the API mended.
			if blind := c.blind.Load(); blind != nil && time.Since(blind.at) < 10*time.Second {
				return destinations.Result{Unfinished: true}, blind.err
			}
			if c.visible.Load() {
				pass()
			}
			// A write that hangs says nothing of GET, and must not hold up the others.
			written = time.AfterFunc(time.Second, pass).Stop
		}
		result, err := d.spread.One(ctx, "write", d.put, r)
		if written(); err != nil || result.Failure != nil || result.Unfinished {
			return result, err
		}
		return d.learn(ctx, r, result)
	})
}

func (d *destination) learn(ctx context.Context, r destinations.Request, result destinations.Result) (destinations.Result, error) {
	c, reply, sent := &d.checks, result.Record, r.Merged()
	complete := true
	for name := range sent {
		_, echoed := reply[name]
		complete = complete && echoed
	}
	if complete && c.agreed.Load() >= trustAfter && !c.disagree.Load() && c.writes.Add(1)%sampleEvery != 0 {
		return result, nil
	}

	// The write has landed, so a run that is stopping still allows a moment to read it.
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	for attempt := 1; ; attempt++ {
		read, err := d.spread.One(patient, "read", d.get, r)
		switch {
		case (err != nil || read.Failure != nil || read.Unfinished) && complete && !c.disagree.Load():
			return result, err
		case read.Failure != nil:
			// With no way to tell an edit from what the API made of our values, the write stays in doubt.
			read.Failure = item.Fail(read.Failure.Category, "written, but not read back: %v", read.Failure)
			fallthrough
		case err != nil || read.Unfinished:
			read.Unsure, read.Severed = true, result.Severed
			return read, err
		case read.Record != nil:
			c.visible.Store(true)
			if complete && sameFields(sent, reply, read.Record) {
				c.agreed.Add(1)
			} else if complete {
				c.disagree.Store(true)
			}
			result.Record = read.Record
			return result, nil
		case attempt == 4:
			err := fmt.Errorf("a GET does not find the record %s that was just written, so records cannot be saved for undo; %s", item.Preview(r.Key), ownedRemedy)
			c.blind.Store(&blindness{err, time.Now()})
			return destinations.Result{Unfinished: true, Unsure: true}, err
		}
		// Some APIs show a new record only after a moment.
		_ = retry.Sleep(patient, time.Duration(attempt)*250*time.Millisecond)
	}
}

func sameFields(names, a, b item.Object) bool {
	for name := range names {
		x, inA := a[name]
		y, inB := b[name]
		hx, _ := item.HashOf(x)
		hy, _ := item.HashOf(y)
		if inA != inB || hx != hy {
			return false
		}
	}
	return true
}
