package broker

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The most messages in one commit: what any server takes, and what the embedded one is set to.
const (
	maxCommit         = 1000
	maxEmbeddedCommit = 4000
)

// A commitQueue sends the commits that are waiting as one. The server takes commits one at a
// time anyway, and each costs several fsyncs whatever its size.
type commitQueue struct {
	mu sync.Mutex
	// sending says that one caller has the turn to send.
	sending bool
	waiting []*queuedCommit
}

type queuedCommit struct {
	messages []*nats.Msg
	// A waiting commit either gets its result, since another caller has sent it, or the turn to send.
	result chan commitResult
	turn   chan struct{}
}

type commitResult struct {
	first uint64
	err   error
}

// publishGrouped is one attempt at a commit, perhaps together with others.
func (s *Stream) publishGrouped(ctx context.Context, messages []*nats.Msg) (first uint64, err error) {
	own := &queuedCommit{messages, make(chan commitResult, 1), make(chan struct{}, 1)}
	s.commitQueue.add(own)
	// Every sender has a deadline, so this wait ends.
	select {
	case result := <-own.result:
		return result.first, result.err
	case <-own.turn:
	}
	defer s.commitQueue.passTurn()
	limit := maxCommit
	if s.Embedded() {
		limit = maxEmbeddedCommit
	}
	group, all := s.commitQueue.takeGroup(own, limit)

	// The wait for the turn does not count against the server.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*firstTimeout)
	defer cancel()
	next, err := s.publish(ctx, all)
	if len(group) > 1 && HasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
		// Each must try again alone, to find out whose condition failed.
		err = errStale
	} else if len(group) > 1 && err != nil {
		err = nats.ErrTimeout
	}
	for _, commit := range group {
		commit.result <- commitResult{next, err}
		next += uint64(len(commit.messages))
	}
	result := <-own.result
	return result.first, result.err
}

// add queues a commit, or gives it the turn if nobody has that.
func (q *commitQueue) add(commit *queuedCommit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sending {
		q.waiting = append(q.waiting, commit)
		return
	}
	q.sending = true
	commit.turn <- struct{}{}
}

// takeGroup removes the waiting commits that fit in one with the sender's own, and gives all their messages.
func (q *commitQueue) takeGroup(own *queuedCommit, limit int) (group []*queuedCommit, all []*nats.Msg) {
	q.mu.Lock()
	defer q.mu.Unlock()
	group, all = []*queuedCommit{own}, slices.Clone(own.messages)
	var left []*queuedCommit
	for _, commit := range q.waiting {
		if len(all)+len(commit.messages) <= limit {
			group, all = append(group, commit), join(all, commit.messages)
		} else {
			left = append(left, commit)
		}
	}
	q.waiting = left
	return group, all
}

func (q *commitQueue) passTurn() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.sending = false
		return
	}
	q.waiting[0].turn <- struct{}{}
	q.waiting = q.waiting[1:]
}

// join appends messages, without any condition on another subject that the commit has already:
// the server refuses to test one subject twice.
func join(all, more []*nats.Msg) []*nats.Msg {
	condition := func(m *nats.Msg) [2]string {
		return [2]string{m.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader), m.Header.Get(jetstream.ExpectedLastSubjSeqHeader)}
	}
	for _, m := range more {
		if want := condition(m); want[0] != "" && slices.ContainsFunc(all, func(other *nats.Msg) bool { return condition(other) == want }) {
			bare := &nats.Msg{Subject: m.Subject, Data: m.Data, Header: nats.Header{}}
			for name, values := range m.Header {
				if name != jetstream.ExpectedLastSubjSeqSubjHeader && name != jetstream.ExpectedLastSubjSeqHeader {
					bare.Header[name] = values
				}
			}
			m = bare
		}
		all = append(all, m)
	}
	return all
}
