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

// A carpool sends the commits that are waiting as one. The server takes commits one at a
// time anyway, and each costs several fsyncs whatever its size.
type carpool struct {
	mu      sync.Mutex
	driving bool
	waiting []*rider
}

type rider struct {
	messages []*nats.Msg
	// arrived gets the outcome. drive gets the turn to send, once nobody else is.
	arrived chan arrival
	drive   chan struct{}
}

type arrival struct {
	first uint64
	err   error
}

// share is one attempt at a commit, perhaps together with others.
func (s *Stream) share(ctx context.Context, messages []*nats.Msg) (first uint64, err error) {
	p, me := &s.pool, &rider{messages, make(chan arrival, 1), make(chan struct{}, 1)}
	p.mu.Lock()
	if p.driving {
		p.waiting = append(p.waiting, me)
		p.mu.Unlock()
		// Every driver has a deadline, so this wait ends.
		select {
		case outcome := <-me.arrived:
			return outcome.first, outcome.err
		case <-me.drive:
		}
		p.mu.Lock()
	} else {
		p.driving = true
	}
	room := maxCommit
	if s.Embedded() {
		room = maxEmbeddedCommit
	}
	riders, all := []*rider{me}, slices.Clone(messages)
	p.waiting = slices.DeleteFunc(p.waiting, func(r *rider) bool {
		fits := len(all)+len(r.messages) <= room
		if fits {
			riders, all = append(riders, r), join(all, r.messages)
		}
		return fits
	})
	p.mu.Unlock()

	// The wait for the turn does not count against the server.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*firstTimeout)
	defer cancel()
	last, err := s.publish(ctx, all)
	if len(riders) > 1 && HasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
		// Each must find out alone whose condition failed.
		err = errStale
	} else if len(riders) > 1 && err != nil {
		err = nats.ErrTimeout
	}
	next := last + 1 - uint64(len(all))
	for _, r := range riders {
		r.arrived <- arrival{next, err}
		next += uint64(len(r.messages))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) > 0 {
		p.waiting[0].drive <- struct{}{}
		p.waiting = p.waiting[1:]
	} else {
		p.driving = false
	}
	outcome := <-me.arrived
	return outcome.first, outcome.err
}

// join appends messages, less any condition on another subject that the commit has already:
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
