package broker

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// A valuePage is the values up to a sequence. left counts them and all that follow.
type valuePage struct {
	values     [][]byte
	last, left uint64
}

// Values passes on the data of a stream's messages, from the first, several times faster than
// Scan because no headers come with it. Without them, only a count shows that none was lost, so
// it ends early if the stream changes. It gives the cursor from which Scan must go on.
func (s *Stream) Values(ctx context.Context, state jetstream.StreamState, each func([]byte) error) (cursor uint64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The server reads the next page while this one is used.
	pages := make(chan valuePage, 1)
	go func() {
		defer close(pages)
		for page, ok := s.valuesAfter(ctx, 0); ok && page.last <= state.LastSeq; {
			var next valuePage
			if page.left > uint64(len(page.values)) {
				next, ok = s.valuesAfter(ctx, page.last)
			}
			if !ok || page.left != state.Msgs || page.left-next.left != uint64(len(page.values)) {
				return
			}
			select {
			case pages <- page:
			case <-ctx.Done():
				return
			}
			page, state.Msgs, ok = next, next.left, next.left > 0
		}
	}()
	for page := range pages {
		for _, value := range page.values {
			if err := each(value); err != nil {
				return cursor, err
			}
		}
		cursor = page.last
	}
	return cursor, nil
}

func (s *Stream) valuesAfter(ctx context.Context, cursor uint64) (page valuePage, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*firstTimeout)
	defer cancel()
	sub, err := s.ask(getRequest{Seq: cursor + 1, Batch: pageMessages, MaxBytes: pageBytes, NoHeaders: true})
	if err != nil {
		return page, false
	}
	defer func() { _ = sub.Unsubscribe() }()
	for page.values = make([][]byte, 0, pageMessages); ; {
		reply, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return page, false
		}
		if len(reply.Header) == 0 {
			page.values = append(page.values, reply.Data)
			continue
		}
		page.last, _ = strconv.ParseUint(reply.Header.Get(jetstream.LastSequenceHeader), 10, 64)
		page.left, err = strconv.ParseUint(reply.Header.Get("Nats-Num-Pending"), 10, 64)
		return page, err == nil && page.last > cursor && reply.Header.Get("Status") == "204"
	}
}
