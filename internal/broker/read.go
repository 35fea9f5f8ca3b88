package broker

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/format"
)

const (
	pageMessages = 2048
	pageBytes    = 8 << 20
	maxSingles   = 16
)

// A Message is a stored message. The zero Message stands for none, and a delete marker has no Data.
type Message struct {
	Subject string      `json:"subject"`
	Seq     uint64      `json:"seq"`
	Time    time.Time   `json:"time"`
	Header  nats.Header `json:"-"`
	Data    []byte      `json:"data"`
}

type getRequest struct {
	Seq      uint64 `json:"seq,omitzero"`
	LastFor  string `json:"last_by_subj,omitzero"`
	NextFor  string `json:"next_by_subj,omitzero"`
	Batch    int    `json:"batch,omitzero"`
	MaxBytes int    `json:"max_bytes,omitzero"`
}

// Last asks the stream's leader for a subject's latest message. It is zero if there is none.
func (s *Stream) Last(ctx context.Context, subject string) (Message, error) {
	return s.fromLeader(ctx, getRequest{LastFor: subject})
}

// At asks the stream's leader for the message at a sequence. It is zero if there is none.
func (s *Stream) At(ctx context.Context, seq uint64) (Message, error) {
	return s.fromLeader(ctx, getRequest{Seq: seq})
}

// Next asks the stream's leader for a subject's first message after a sequence. It is zero if there is none.
func (s *Stream) Next(ctx context.Context, subject string, after uint64) (Message, error) {
	return s.fromLeader(ctx, getRequest{Seq: after + 1, NextFor: subject})
}

// fromLeader avoids the client library's getters, which ask any replica.
func (s *Stream) fromLeader(ctx context.Context, request getRequest) (m Message, err error) {
	body, err := json.Marshal(request)
	if err != nil || s.missing() {
		return m, err
	}
	err = s.Do(ctx, func(ctx context.Context) error {
		reply, err := s.NATS.RequestWithContext(ctx, s.route("$JS.API.STREAM.MSG.GET."+s.Name), body)
		if err != nil {
			return err
		}
		var answer struct {
			Error  *jetstream.APIError `json:"error"`
			Stored struct {
				Message
				RawHeader []byte `json:"hdrs"`
			} `json:"message"`
		}
		if err := json.Unmarshal(reply.Data, &answer); err != nil {
			return err
		}
		if answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
			return nil
		} else if answer.Error != nil {
			return answer.Error
		}
		m = answer.Stored.Message
		if len(answer.Stored.RawHeader) > 0 {
			m.Header, err = nats.DecodeHeadersMsg(answer.Stored.RawHeader)
		}
		return err
	})
	return m, err
}

// Scan passes on the messages under a filter from after the cursor to the end, and returns
// the new cursor. Any replica may answer, so it goes on until it has seen sequence atLeast
// or a later one; the caller must know that the filter holds such a message.
func (s *Stream) Scan(ctx context.Context, filter string, cursor, atLeast uint64, each func(*Message) error) (uint64, error) {
	// Before it sends a page, the server counts all that match. A caller with a cursor usually
	// expects few messages, so it asks for the first ones singly.
	singles := 0
	if cursor > 0 {
		singles = maxSingles
	}
	for ; ; singles-- {
		request := getRequest{Seq: cursor + 1, NextFor: filter}
		if singles <= 0 {
			request.Batch, request.MaxBytes = pageMessages, pageBytes
		}
		var page []*Message
		var more bool
		err := s.Do(ctx, func(ctx context.Context) (err error) {
			page, more, err = s.direct(ctx, request)
			if err == nil && len(page) == 0 && cursor < atLeast {
				return errStale
			}
			return err
		})
		if err != nil {
			return cursor, fmt.Errorf("read %s: %w", s.Name, err)
		}
		for _, m := range page {
			if err := each(m); err != nil {
				return cursor, err
			}
			cursor = m.Seq
		}
		if !more && cursor >= atLeast {
			return cursor, nil
		}
	}
}

// LastFromAny is a faster Last that any replica may answer, and so may be out of date.
func (s *Stream) LastFromAny(ctx context.Context, subject string) (m Message, err error) {
	err = s.Do(ctx, func(ctx context.Context) error {
		page, _, err := s.direct(ctx, getRequest{LastFor: subject})
		if len(page) > 0 {
			m = *page[0]
		}
		return err
	})
	return m, err
}

// direct makes one batched direct get, and checks that no message of the reply was lost.
func (s *Stream) direct(ctx context.Context, request getRequest) (page []*Message, more bool, err error) {
	body, err := json.Marshal(request)
	if err != nil || s.missing() {
		return nil, false, err
	}
	conn := s.reads.Conn()
	sub, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := conn.PublishRequest(s.route("$JS.API.DIRECT.GET."+s.Name), sub.Subject, body); err != nil {
		return nil, false, err
	}
	batched := request.Batch > 0
	for previous := "0"; ; {
		reply, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, false, err
		}
		// The server's headers follow the stored ones.
		header := func(name string) string {
			if values := reply.Header[name]; len(values) > 0 {
				return values[len(values)-1]
			}
			return ""
		}
		switch status := header("Status"); {
		case status == "404" && len(page) == 0:
			return nil, false, nil
		case status != "" && status != "204", batched && header(jetstream.LastSequenceHeader) != previous:
			return nil, false, fmt.Errorf("%w: %s %s", errStale, status, header("Description"))
		case status == "204":
			return page, header("Nats-Num-Pending") != "0", nil
		}
		previous = header(jetstream.SequenceHeader)
		m := &Message{Subject: header(jetstream.SubjectHeader), Header: reply.Header, Data: reply.Data}
		m.Seq, err = strconv.ParseUint(previous, 10, 64)
		if err != nil {
			return nil, false, err
		}
		m.Time, err = time.Parse(time.RFC3339Nano, header(jetstream.TimeStampHeaer))
		if err != nil {
			return nil, false, err
		}
		page = append(page, m)
		if !batched {
			return page, true, nil
		}
	}
}

// Decode reads a stored value. Its error names the subject, and says so if a newer jetferry stored the value.
func Decode(subject string, data []byte, value any) error {
	err := json.Unmarshal(data, value)
	if err == nil {
		return nil
	}
	var head struct {
		V int `json:"v"`
	}
	if json.Unmarshal(data, &head) == nil && format.Version(head.V) > format.Current {
		err = format.NewerError(head.V)
	}
	return fmt.Errorf("read %s: %w", subject, err)
}
