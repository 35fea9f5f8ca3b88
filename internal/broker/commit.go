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

// Commit stores up to 1,000 messages, all or none, and gives the sequence of the first.
// The first carries a mark by which a commit whose reply was lost is recognised. If it is
// conditional on its own subject, the commit is stored at most once.
func (s *Stream) Commit(ctx context.Context, messages ...*nats.Msg) (first uint64, err error) {
	return s.commit(ctx, messages, false)
}

// CommitGrouped is Commit for messages that may go in one commit with others of this process. The
// first must be conditional on its own subject, and none may change a subject on which another depends.
func (s *Stream) CommitGrouped(ctx context.Context, messages ...*nats.Msg) (first uint64, err error) {
	return s.commit(ctx, messages, true)
}

func (s *Stream) commit(ctx context.Context, messages []*nats.Msg, shared bool) (first uint64, err error) {
	mark := nuid.Next()
	if messages[0].Header == nil {
		messages[0].Header = nats.Header{}
	}
	messages[0].Header.Set(commitHeader, mark)
	landed := func() (bool, error) {
		m, err := s.Last(ctx, messages[0].Subject)
		if err != nil || m == nil || m.Header.Get(commitHeader) != mark {
			return false, err
		}
		first = m.Seq
		return true, nil
	}
	unsure := false
	err = s.Do(ctx, func(bounded context.Context) (err error) {
		if shared {
			first, err = s.share(bounded, messages)
		} else if first, err = s.publish(bounded, messages); err == nil {
			first -= uint64(len(messages)) - 1
		}
		// Whatever went wrong, the next attempt goes alone.
		if shared = false; err == nil {
			return nil
		}
		conflict := HasCode(err, jetstream.JSErrCodeStreamWrongLastSequence)
		unsure = unsure || !conflict && !HasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
		if unsure {
			if done, err := landed(); done || err != nil {
				return err
			}
		}
		if conflict {
			return ErrConflict
		}
		return err
	})
	return first, err
}

func (s *Stream) publish(ctx context.Context, messages []*nats.Msg) (last uint64, err error) {
	if len(messages) == 1 {
		ack, err := s.JS.PublishMsg(ctx, messages[0], jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	deadline, _ := ctx.Deadline()
	ack, err := jetstreamext.PublishMsgBatch(ctx, s.commits, messages, jetstreamext.BatchFlowControl{AckFirst: false, AckTimeout: time.Until(deadline)})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
