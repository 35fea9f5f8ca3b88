package httpdest

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// readsWork reports whether a read has returned a record, or none is needed or can be waited for.
func (d *destination) readsWork() bool { return d.owned || d.visible.Load() || d.slowTasks.Load() }

// writeAndReadBack writes records and finds out how the API stored them.
func (d *destination) writeAndReadBack(ctx context.Context, jobs []*job, write step) error {
	stopTimer := func() bool { return false }
	if !d.readsWork() {
		d.blindWrite <- struct{}{}
		unlock := sync.OnceFunc(func() { <-d.blindWrite })
		defer unlock()
		if err := d.fatal.get(); err != nil {
			return err
		}
		if d.visible.Load() {
			unlock()
		}
		// A write that hangs shows nothing about reads, and must not hold up the others.
		stopTimer = time.AfterFunc(time.Second, unlock).Stop
	}
	for _, j := range jobs {
		j.echo = nil
	}
	err := write(ctx, jobs)
	stopTimer()
	if err == nil {
		err = d.awaitFirst(ctx, jobs)
	}
	defer d.observeNormalization(jobs)
	if d.owned {
		return err
	}
	var unproven []*job
	for _, j := range filter(jobs, (*job).ok) {
		if !d.echoSuffices(j) || d.echoes.trusted.Add(1)%sampleEvery == 0 {
			unproven = append(unproven, j)
		}
	}
	return cmp.Or(err, d.readBack(ctx, unproven))
}

// observeNormalization records how the API stored the match fields of records that were written.
func (d *destination) observeNormalization(jobs []*job) {
	for _, j := range filter(jobs, (*job).ok) {
		stored := j.result.Record
		if d.owned {
			stored = j.echo
		}
		d.normalization.observe(d.match, j.Record, stored)
	}
}

// readBack reads records that were just written.
func (d *destination) readBack(ctx context.Context, jobs []*job) error {
	if len(jobs) == 0 {
		return nil
	}
	// The write has been applied, so a run that is stopping still allows two seconds to read it.
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	for attempt := 1; ; attempt++ {
		reads := newReads(jobs)
		err := d.read(grace, reads)
		var unseen []*job
		for i, j := range jobs {
			if read := reads[i].result; read.Done && read.Record == nil {
				unseen = append(unseen, j)
			} else {
				d.applyReadBack(j, read)
			}
		}
		jobs = unseen
		if err == nil && len(jobs) > 0 && attempt == 4 {
			remedy := ownedRemedy
			if jobs[0].result.Key != nil {
				remedy = "check url and the key that `record` gives, and leave the key out of `map` if the API assigns it; or " + remedy
			}
			err = d.fatal.set(fmt.Errorf("a GET does not find the record %s that was just written, so records cannot be saved for undo; unless its reads were down, %s", item.Preview(jobs[0].Key), remedy))
		}
		if err != nil || len(jobs) == 0 {
			endAll(jobs, connector.Result{Unsure: true})
			return err
		}
		// Some APIs show a new record only after a moment.
		_ = retry.Sleep(grace, time.Duration(attempt)*250*time.Millisecond)
	}
}

// applyReadBack gives a job the record that was read back, or marks it unsure if that failed.
func (d *destination) applyReadBack(j *job, read connector.Result) {
	switch {
	case read.Done:
		d.visible.Store(true)
		d.compareEcho(j, read.Record)
		j.result.Record = read.Record
	case d.echoSuffices(j):
	case read.Failure != nil:
		// Without the stored values, a later run could not tell normalisation from an edit, so the write stays unsure.
		j.failUnsure(item.Fail(read.Failure.Category, "written, but not read back: %v", read.Failure))
	default:
		j.end(connector.Result{Unsure: true})
	}
}
