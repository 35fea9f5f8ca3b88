package broker

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// floodFrom is the number of sequences from which a consumer is worth creating. For each page
// of a direct get the server counts all its subjects, which makes a long scan quadratic.
const floodFrom = 5000

// ScanAll is Scan for a stream with one subject, up to its last sequence, and may leave out Message.Time.
func (s *Stream) ScanAll(ctx context.Context, cursor, last uint64, each func(*Message) error) (err error) {
	for failures := 0; cursor+floodFrom < last && failures < 3; {
		from := cursor
		if cursor, err = s.flood(ctx, cursor, last, each); err != nil {
			return err
		}
		if cursor == from {
			failures++
		}
	}
	_, err = s.Scan(ctx, ">", cursor, last, each)
	return err
}

// flood has a consumer push messages until the last, a gap or a silence. It gives only each's
// errors, since a direct get can always go on from the cursor.
func (s *Stream) flood(ctx context.Context, cursor, last uint64, each func(*Message) error) (uint64, error) {
	// Flow control allows 32 MiB on the way, which this holds even of delete markers.
	messages := make(chan *nats.Msg, 1<<18)
	sub, err := s.NATS.ChanSubscribe(s.NATS.NewInbox(), messages)
	if err != nil {
		return cursor, nil
	}
	// The server removes the consumer once nobody listens.
	defer func() { _ = sub.Unsubscribe() }()
	bounded, cancel := context.WithTimeout(ctx, 5*firstTimeout)
	defer cancel()
	_, err = s.handle.CreatePushConsumer(bounded, jetstream.ConsumerConfig{
		Name: nuid.Next(), DeliverSubject: sub.Subject, FilterSubject: s.handle.CachedInfo().Config.Subjects[0],
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: cursor + 1, AckPolicy: jetstream.AckNonePolicy,
		FlowControl: true, IdleHeartbeat: time.Second, InactiveThreshold: time.Second, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return cursor, nil
	}
	silence := time.NewTimer(0)
	defer silence.Stop()
	for delivered := uint64(0); cursor < last; {
		var m *nats.Msg
		select {
		case m = <-messages:
		default:
			silence.Reset(5 * firstTimeout)
			select {
			case m = <-messages:
			case <-silence.C:
				return cursor, nil
			case <-ctx.Done():
				return cursor, context.Cause(ctx)
			}
		}
		if m.Subject == sub.Subject {
			if !s.keepFlowing(m, delivered) || ctx.Err() != nil {
				return cursor, context.Cause(ctx)
			}
			continue
		}
		seq, number := sequences(m.Reply)
		if delivered++; number != delivered || seq <= cursor {
			return cursor, nil
		}
		if err := each(&Message{Subject: m.Subject, Seq: seq, Header: m.Header, Data: m.Data}); err != nil {
			return cursor, err
		}
		cursor = seq
	}
	return cursor, nil
}

// keepFlowing answers flow control. It reports false for a heartbeat that shows the consumer has no more to send.
func (s *Stream) keepFlowing(control *nats.Msg, delivered uint64) bool {
	reply := control.Reply
	if reply == "" && control.Header.Get("Nats-Last-Consumer") == strconv.FormatUint(delivered, 10) {
		reply = control.Header.Get("Nats-Consumer-Stalled")
	}
	return reply != "" && s.NATS.Publish(reply, nil) == nil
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
