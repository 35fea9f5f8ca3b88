package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// slack is room for the headers of messages, and for a run's own state.
	slack = 64 << 10

	// ErrCodeStoreFailed is that of a message which a stream could not store.
	ErrCodeStoreFailed jetstream.ErrorCode = 10077
)

// ErrFull says that a stream, an account or a server has reached its limit on storage.
var ErrFull = errors.New("NATS has no room; raise its limit on storage, or free some")

// errStreamFull is the ErrFull of a stream's own max_bytes.
var errStreamFull = fmt.Errorf("%w", ErrFull)

// ExplainFull turns the errors that mean so into ErrFull, which is not tried again.
func ExplainFull(err error) error {
	const accountFull, serverFull jetstream.ErrorCode = 10002, 10023
	switch refused := HasCode(err, ErrCodeStoreFailed); {
	case refused && strings.Contains(err.Error(), "maximum bytes"):
		return errStreamFull
	case HasCode(err, accountFull) || HasCode(err, serverFull) || refused && strings.Contains(err.Error(), "maximum"):
		return fmt.Errorf("%w: %s", ErrFull, err.Error())
	}
	return err
}

// grows reports whether the stream's max_bytes is only there because the account requires one.
func (s *Stream) grows() bool {
	return s.wanted.MaxBytes == 0 && s.MaxBytes() > 0 && s.allowed().MaxBytesRequired
}

func (s *Stream) allowed() allowance { return s.allowance(int(s.copies.Load())) }

// refresh reads the stream's size and limit, and the account's.
func (s *Stream) refresh(ctx context.Context) error {
	if _, err := s.State(ctx); err != nil {
		return err
	}
	return s.readAccount(ctx)
}

// withRoom calls store, which adds so many bytes, and again each time that the stream was full and could grow.
func (s *Stream) withRoom(ctx context.Context, size int, store func() error) error {
	for {
		limit := s.MaxBytes()
		if err := store(); !errors.Is(err, errStreamFull) {
			return err
		}
		if err := s.grow(ctx, limit, int64(size)); err != nil {
			return fmt.Errorf("%w: %w", ErrFull, err)
		}
	}
}

// grow makes room for size bytes beyond a limit that was too low, unless someone has raised that meanwhile.
func (s *Stream) grow(ctx context.Context, limit, size int64) error {
	s.roomMu.Lock()
	defer s.roomMu.Unlock()
	if err := s.refresh(ctx); err != nil || s.MaxBytes() > limit {
		return err
	}
	return s.raiseLimit(ctx, max(s.MaxBytes(), s.bytes.Load())+size+slack, 0)
}

// raiseLimit raises max_bytes to at least need, and leaves so many bytes of the account unreserved.
func (s *Stream) raiseLimit(ctx context.Context, need, leave int64) error {
	if err := s.checkGrowth(need, leave); err != nil {
		return err
	}
	// Twice the need keeps updates rare.
	allowed := s.allowed()
	size := min(2*need, allowed.largest(), s.MaxBytes()+min((allowed.free()-allowed.margin())/2, 2*need))
	err := s.setLimit(ctx, max(size, need))
	if lacksStorage(err) && size > need {
		err = s.setLimit(ctx, need)
	}
	if err != nil {
		return fmt.Errorf("%w. It cannot grow: %w", s.tooSmall(need), err)
	}
	return nil
}

// checkGrowth gives an error if the account's limits rule out raiseLimit. A limit that the account does not require is the user's, and stays.
func (s *Stream) checkGrowth(need, leave int64) error {
	if !s.grows() {
		return s.tooSmall(need)
	}
	allowed := s.allowed()
	if err := cmp.Or(allowed.checkSize(need), allowed.checkFree(need-s.MaxBytes()+leave)); err != nil {
		return fmt.Errorf("%w. It cannot grow: %w", s.tooSmall(need), err)
	}
	return nil
}

func (s *Stream) tooSmall(need int64) error {
	return fmt.Errorf("the max_bytes of stream %s is %s, and %s is needed", s.Name, bytesText(s.MaxBytes()), bytesText(need))
}

// sizeWithRollback is the max_bytes that holds more bytes of tracking, and a rollback of it all.
func (s *Stream) sizeWithRollback(more int64) int64 { return 2*(s.bytes.Load()+more) + slack }

func (s *Stream) setLimit(ctx context.Context, size int64) error {
	_, err := s.update(ctx, func(config *jetstream.StreamConfig) { config.MaxBytes = max(config.MaxBytes, size) })
	return err
}

// Admit gives ErrFull unless so many more bytes of tracking leave room to roll it all back, which may store
// each entry once more. A run calls it before it begins a batch. A rollback does not, and so may use that room.
func (s *Stream) Admit(ctx context.Context, size int) error {
	if s.MaxBytes() <= 0 && s.allowed().MaxStore < 0 {
		return nil
	}
	s.roomMu.Lock()
	defer s.roomMu.Unlock()
	if int64(size) <= s.credit && time.Now().Before(s.creditEnds) {
		s.credit -= int64(size)
		return nil
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	spare, err := s.spare(s.allowed(), int64(size))
	if need := s.sizeWithRollback(int64(size)); err == nil && s.MaxBytes() > 0 {
		if need > s.MaxBytes() {
			err = s.raiseLimit(ctx, need, s.allowed().margin())
		}
		spare = min(spare, s.MaxBytes()-need)
	}
	if err != nil {
		return fmt.Errorf("%w: %w. That includes the room for a rollback, which still works", ErrFull, err)
	}
	// Other processes take from the same room.
	s.credit, s.creditEnds = spare/32, time.Now().Add(time.Second)
	return nil
}

// spare gives what the account has left after more bytes of tracking, and the room to roll back all that is open.
// Where each stream has a max_bytes, that room is within it.
func (c *Conn) spare(allowed allowance, more int64) (int64, error) {
	if allowed.MaxStore < 0 || allowed.MaxBytesRequired {
		return math.MaxInt64, nil
	}
	need := 2*more + allowed.margin()
	for _, s := range c.opened() {
		if s.holdsTracking() {
			need += s.bytes.Load()
		}
	}
	spare := (allowed.MaxStore-allowed.used)/allowed.weight - need
	if spare < 0 {
		return 0, allowed.storageError(allowed.used, need)
	}
	return spare, nil
}

// holdsTracking is true of the buckets and the object store.
func (s *Stream) holdsTracking() bool {
	return strings.HasPrefix(s.Name, "KV_") || strings.HasPrefix(s.Name, "OBJ_")
}

func sizeOf(messages []*nats.Msg) (size int) {
	for _, m := range messages {
		size += m.Size()
	}
	return size
}
