package httpdest

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// readBacks remembers what reading records back has shown of the API.
type readBacks struct {
	// Until a GET has shown a record, writes take turns. If GET cannot see one, then no record
	// that was there before is being saved either, and no more may be overwritten.
	visible atomic.Bool
	turn    chan struct{}

	creates trust
}

// sighted reports whether writes need no longer wait for a read to show a record.
func (d *destination) sighted() bool { return d.owned || d.checks.visible.Load() }

// writeAndLearn writes records and finds out how the API stored them.
func (d *destination) writeAndLearn(ctx context.Context, jobs []*job, write step) error {
	c := &d.checks
	written := func() bool { return false }
	if !d.sighted() {
		c.turn <- struct{}{}
		pass := sync.OnceFunc(func() { <-c.turn })
		defer pass()
		if err := d.verdict.standing(); err != nil {
			return err
		}
		if c.visible.Load() {
			pass()
		}
		// A write that hangs says nothing of GET, and must not hold up the others.
		written = time.AfterFunc(time.Second, pass).Stop
	}
	for _, j := range jobs {
		j.echo = nil
	}
	err := write(ctx, jobs)
	written()
	defer d.learnSpellings(jobs)
	if d.owned {
		return err
	}
	unproven := only(jobs, func(j *job) bool { return j.ok() && (!d.reliable(j) || d.checks.creates.sample()) })
	return cmp.Or(err, d.learn(ctx, unproven))
}

// learnSpellings notes what became of the match fields in records that were written.
func (d *destination) learnSpellings(jobs []*job) {
	for _, j := range only(jobs, (*job).ok) {
		stored := j.result.Record
		if d.owned {
			stored = j.echo
		}
		d.spellings.saw(d.match, j.Record, stored)
	}
}

// learn reads back records that were just written.
func (d *destination) learn(ctx context.Context, jobs []*job) error {
	if len(jobs) == 0 {
		return nil
	}
	// The write has landed, so a run that is stopping still allows a moment to read it.
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	for attempt := 1; ; attempt++ {
		reads := lookups(jobs)
		err := d.read(patient, reads)
		var unseen []*job
		for i, j := range jobs {
			if read := reads[i].result; read.Done && read.Record == nil {
				unseen = append(unseen, j)
			} else {
				d.absorb(j, read)
			}
		}
		if jobs = unseen; err == nil && len(jobs) > 0 && attempt == 4 {
			remedy := ownedRemedy
			if jobs[0].result.Key != nil {
				remedy = "check url and the key that `record` gives, and leave the key out of `map` if the API assigns it; or " + remedy
			}
			err = d.verdict.pass(fmt.Errorf("a GET does not find the record %s that was just written, so records cannot be saved for undo; unless its reads were down, %s", item.Preview(jobs[0].Key), remedy))
		}
		if err != nil || len(jobs) == 0 {
			endAll(jobs, connector.Result{Unsure: true})
			return err
		}
		// Some APIs show a new record only after a moment.
		_ = retry.Sleep(patient, time.Duration(attempt)*250*time.Millisecond)
	}
}

// absorb gives a job the record that was read back, or what follows from failing to.
func (d *destination) absorb(j *job, read connector.Result) {
	switch {
	case read.Done:
		d.checks.visible.Store(true)
		d.compare(j, read.Record)
		j.result.Record = read.Record
	case d.reliable(j):
	case read.Failure != nil:
		// With no way to tell an edit from what the API made of our values, the write stays in doubt.
		j.doubt(item.Fail(read.Failure.Category, "written, but not read back: %v", read.Failure))
	default:
		j.end(connector.Result{Unsure: true})
	}
}
