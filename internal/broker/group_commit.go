package broker

import (
	"context"
	"maps"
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
	// turn is full while one caller sends.
	turn chan struct{}

	mu      sync.Mutex
	waiting []*queuedCommit
}

type queuedCommit struct {
	messages []*nats.Msg
	// sent is closed once first and err are set.
	sent  chan struct{}
	first uint64
	err   error
}

// publishGrouped is one attempt at a commit, perhaps together with others.
func (s *Stream) publishGrouped(ctx context.Context, messages []*nats.Msg) (first uint64, err error) {
	q := &s.commitQueue
	own := &queuedCommit{messages: messages, sent: make(chan struct{})}
	q.mu.Lock()
	q.waiting = append(q.waiting, own)
	q.mu.Unlock()
	// Every sender has a deadline, so this wait ends.
	select {
	case <-own.sent:
	case q.turn <- struct{}{}:
		s.sendGroup(ctx, own)
		<-q.turn
	}
	return own.first, own.err
}

// sendGroup sends a commit together with others that wait, unless an earlier group had it.
func (s *Stream) sendGroup(ctx context.Context, own *queuedCommit) {
	limit := maxCommit
	if s.Embedded() {
		limit = maxEmbeddedCommit
	}
	group, all := s.commitQueue.takeGroup(own, limit)
	if len(group) == 0 {
		return
	}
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
		commit.first, commit.err = next, err
		close(commit.sent)
		next += uint64(len(commit.messages))
	}
}

// takeGroup removes the sender's own commit and those that fit in one with it, and gives all their messages.
func (q *commitQueue) takeGroup(own *queuedCommit, limit int) (group []*queuedCommit, all []*nats.Msg) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Contains(q.waiting, own) {
		return nil, nil
	}
	group, all = []*queuedCommit{own}, slices.Clone(own.messages)
	for _, commit := range q.waiting {
		if commit != own && len(all)+len(commit.messages) <= limit {
			group, all = append(group, commit), join(all, commit.messages)
		}
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(commit *queuedCommit) bool { return slices.Contains(group, commit) })
	return group, all
}

// join appends messages, without any condition on another subject that the commit has already:
// the server refuses to test one subject twice.
func join(all, more []*nats.Msg) []*nats.Msg {
	condition := func(m *nats.Msg) [2]string {
		return [2]string{m.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader), m.Header.Get(jetstream.ExpectedLastSubjSeqHeader)}
	}
	for _, m := range more {
		if want := condition(m); want[0] != "" && slices.ContainsFunc(all, func(other *nats.Msg) bool { return condition(other) == want }) {
			m = &nats.Msg{Subject: m.Subject, Data: m.Data, Header: maps.Clone(m.Header)}
			m.Header.Del(jetstream.ExpectedLastSubjSeqSubjHeader)
			m.Header.Del(jetstream.ExpectedLastSubjSeqHeader)
		}
		all = append(all, m)
	}
	return all
}
