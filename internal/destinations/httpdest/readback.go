package httpdest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	first    atomic.Pointer[trial]
	writes   atomic.Int64
	agreed   atomic.Int64
	disagree atomic.Bool
}

// A trial is the first write, which goes alone. If GET cannot see it, then no record that
// was there before is being saved either, and no more may be overwritten.
type trial struct {
	done chan struct{}
	once sync.Once
	err  error
}

func (t *trial) end(err error) { t.once.Do(func() { t.err = err; close(t.done) }) }

// writeAndLearn writes records and finds out how the API stored them.
func (d *destination) writeAndLearn(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	mine := &trial{done: make(chan struct{})}
	d.checks.first.CompareAndSwap(nil, mine)
	first := cmp.Or(d.checks.first.Load(), mine)
	var started atomic.Bool
	return d.spread.Each(ctx, requests, func(ctx context.Context, r destinations.Request) (result destinations.Result, err error) {
		stopTimer := func() bool { return false }
		if first == mine && !started.Swap(true) {
			// A write that hangs says nothing of GET, and must not hold up the others.
			stopTimer = time.AfterFunc(time.Second, func() { mine.end(nil) }).Stop
			defer func() {
				if mine.end(err); err != nil {
					d.checks.first.Store(nil)
				}
			}()
		} else if <-first.done; first.err != nil {
			return destinations.Result{Unfinished: true}, first.err
		}
		result, err = d.spread.One(ctx, "write", d.put, r)
		stopTimer()
		if err != nil || result.Failure != nil || result.Unfinished {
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
		case err != nil || read.Failure != nil || read.Unfinished:
			result.Record = maps.Clone(sent)
			if complete {
				result.Record = reply
			}
			return result, err
		case read.Record != nil:
			if complete && sameFields(sent, reply, read.Record) {
				c.agreed.Add(1)
			} else if complete {
				c.disagree.Store(true)
			}
			result.Record = read.Record
			return result, nil
		case attempt == 4:
			return destinations.Result{Unfinished: true, Unsure: true}, fmt.Errorf(
				"a GET does not find the record %s that was just written, so records cannot be saved for undo; %s", item.Preview(r.Key), ownedRemedy)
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
