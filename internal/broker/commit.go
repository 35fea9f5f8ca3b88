package broker

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// ErrConflict says that a condition of a commit did not hold, so none of it was stored.
var ErrConflict = errors.New("changed by another process meanwhile")

// MaxCommit is the most messages that a server takes in one commit.
const MaxCommit = 1000

const commitHeader = "Jetferry-Commit"

// If makes a commit depend on a subject's last sequence, which is 0 if it has no message.
func If(m *nats.Msg, subject string, seq uint64) *nats.Msg {
	if m.Header == nil {
		m.Header = nats.Header{}
	}
	m.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
	if subject != m.Subject {
		m.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, subject)
	}
	return m
}

// Commit stores up to MaxCommit messages, all or none, and gives the sequence of the first.
// The first carries an ID by which a commit whose reply was lost is recognised. If it is
// conditional on its own subject, the commit is stored at most once.
func (s *Stream) Commit(ctx context.Context, messages ...*nats.Msg) (first uint64, err error) {
	id := nuid.Next()
	if messages[0].Header == nil {
		messages[0].Header = nats.Header{}
	}
	messages[0].Header.Set(commitHeader, id)
	mayBeStored := false
	attempt := func(bounded context.Context) (err error) {
		first, err = s.publish(bounded, messages)
		if err == nil {
			return nil
		}
		conflict := HasCode(err, jetstream.JSErrCodeStreamWrongLastSequence)
		if !conflict && !HasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
			mayBeStored = true
		}
		// After a lost reply, even a conflict may be one with this commit's own earlier attempt.
		if mayBeStored {
			stored, err := s.Last(ctx, messages[0].Subject)
			if err != nil {
				return err
			}
			if stored.Header.Get(commitHeader) == id {
				first = stored.Seq
				return nil
			}
		}
		if conflict {
			return ErrConflict
		}
		return ExplainFull(err)
	}
	err = s.withRoom(ctx, sizeOf(messages), func() error { return s.Do(ctx, attempt) })
	return first, err
}

// PublishOnce stores a message that is not worth sending again after a failure.
func (s *Stream) PublishOnce(ctx context.Context, m *nats.Msg) error {
	return s.withRoom(ctx, m.Size(), func() error {
		_, err := s.publish(ctx, []*nats.Msg{m})
		return ExplainFull(err)
	})
}

// publish is one attempt at a commit.
func (s *Stream) publish(ctx context.Context, messages []*nats.Msg) (first uint64, err error) {
	if len(messages) == 1 {
		m := messages[0]
		ack, err := s.JS.PublishMsg(ctx, &nats.Msg{Subject: s.route(m.Subject), Header: m.Header, Data: m.Data}, jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	// No bucket takes atomic batches, so these need no route.
	deadline, _ := ctx.Deadline()
	ack, err := jetstreamext.PublishMsgBatch(ctx, s.commits, messages, jetstreamext.BatchFlowControl{AckFirst: false, AckTimeout: time.Until(deadline)})
	if err != nil {
		return 0, err
	}
	return ack.Sequence + 1 - uint64(len(messages)), nil
}
