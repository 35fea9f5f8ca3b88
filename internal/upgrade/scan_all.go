package upgrade

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/broker"
)

// minConsumed is the number of sequences from which a consumer is worth creating. For each page
// of a direct get the server counts all its subjects, which makes a long scan quadratic.
const minConsumed = 5000

// consumerTimeout is how long a consumer may take to be created, or to deliver a message.
const consumerTimeout = 10 * time.Second

// scanAll is a faster Scan of the whole bucket, up to at least last. It may leave out Message.Time.
func (s source) scanAll(ctx context.Context, last uint64, each func(*broker.Message) error) (err error) {
	var cursor uint64
	for failures := 0; cursor+minConsumed < last && failures < 3; {
		from := cursor
		cursor, err = s.consume(ctx, cursor, last, each)
		if err != nil {
			return err
		}
		if cursor == from {
			failures++
		}
	}
	_, err = s.values.Scan(ctx, ">", cursor, last, each)
	return err
}

// consume has a consumer push messages, until the last one, a gap or a timeout, and gives the new cursor.
// It keeps the errors of NATS to itself, since a direct get can always go on from the cursor.
func (s source) consume(ctx context.Context, cursor, last uint64, each func(*broker.Message) error) (uint64, error) {
	// Flow control allows 32 MiB in flight. This holds that much even if all are delete markers.
	messages := make(chan *nats.Msg, 1<<18)
	sub, err := s.values.NATS.ChanSubscribe(s.values.NATS.NewInbox(), messages)
	if err != nil {
		return cursor, nil
	}
	// The server removes the consumer once nobody listens.
	defer func() { _ = sub.Unsubscribe() }()
	bounded, cancel := context.WithTimeout(ctx, consumerTimeout)
	defer cancel()
	_, err = s.values.JS.CreatePushConsumer(bounded, s.values.Name, jetstream.ConsumerConfig{
		Name: nuid.Next(), DeliverSubject: sub.Subject, FilterSubject: s.values.Subject(">"),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: cursor + 1, AckPolicy: jetstream.AckNonePolicy,
		FlowControl: true, IdleHeartbeat: time.Second, InactiveThreshold: time.Second, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return cursor, nil
	}
	idle := time.NewTimer(0)
	defer idle.Stop()
	for delivered := uint64(0); cursor < last; {
		var m *nats.Msg
		select {
		case m = <-messages:
		default:
			idle.Reset(consumerTimeout)
			select {
			case m = <-messages:
			case <-idle.C:
				return cursor, nil
			case <-ctx.Done():
				return cursor, context.Cause(ctx)
			}
		}
		if m.Subject == sub.Subject {
			if !s.answerFlowControl(m, delivered) || ctx.Err() != nil {
				return cursor, context.Cause(ctx)
			}
			continue
		}
		seq, number := sequences(m.Reply)
		delivered++
		if number != delivered || seq <= cursor {
			return cursor, nil
		}
		if err := each(&broker.Message{Subject: m.Subject, Seq: seq, Header: m.Header, Data: m.Data}); err != nil {
			return cursor, err
		}
		cursor = seq
	}
	return cursor, nil
}

// answerFlowControl asks for more messages. It reports false for a heartbeat that shows the consumer has no more to send.
func (s source) answerFlowControl(control *nats.Msg, delivered uint64) bool {
	reply := control.Reply
	if reply == "" && control.Header.Get("Nats-Last-Consumer") == strconv.FormatUint(delivered, 10) {
		reply = control.Header.Get("Nats-Consumer-Stalled")
	}
	return reply != "" && s.values.NATS.Publish(reply, nil) == nil
}

// sequences reads a delivery's place in the stream and in the consumer from its reply subject,
// which ends in these two, the time and the number pending.
func sequences(reply string) (stream, consumer uint64) {
	var tokens [4]string
	for i := range tokens {
		dot := strings.LastIndexByte(reply, '.')
		tokens[i], reply = reply[dot+1:], reply[:max(dot, 0)]
	}
	stream, _ = strconv.ParseUint(tokens[3], 10, 64)
	consumer, _ = strconv.ParseUint(tokens[2], 10, 64)
	return stream, consumer
}
