package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/format"
)

const (
	formatKey = "jetferry.format"
	ownerKey  = "jetferry.owner"
	// madeInKey is set only in a stream that was made in an earlier format.
	madeInKey = "jetferry.made-in"

	errCodeMaxAckPending jetstream.ErrorCode = 10121
)

// A Stream is a JetStream stream. On a read-only connection it may be missing, and then reads as empty.
type Stream struct {
	*Conn
	Name   string
	handle jetstream.Stream
	// wanted and exactSize are what Ensure was given.
	wanted    jetstream.StreamConfig
	exactSize bool
	// These are the stream's limit, size and number of copies when it was last seen.
	maxBytes, bytes, copies atomic.Int64
	// keptUp is the time of the last Upkeep, under its lock.
	keptUp time.Time

	roomMu sync.Mutex
	// credit is how many bytes Admit allows, until creditEnds, with no new look at the sizes.
	credit     int64
	creditEnds time.Time
}

func (s *Stream) missing() bool { return s.handle == nil }

// config is the stream's configuration when it was opened.
func (s *Stream) config() jetstream.StreamConfig {
	if s.missing() {
		return s.wanted
	}
	return s.handle.CachedInfo().Config
}

// take keeps the handle that a request gave. Nothing else may use s meanwhile.
func (s *Stream) take(handle jetstream.Stream, err error) error {
	if err == nil {
		s.handle = handle
		s.note(handle.CachedInfo())
	}
	return err
}

func (s *Stream) note(info *jetstream.StreamInfo) {
	s.maxBytes.Store(info.Config.MaxBytes)
	s.bytes.Store(int64(info.State.Bytes))
	s.copies.Store(int64(info.Config.Replicas))
}

// MadeIn gives the format in which the stream was made.
func (s *Stream) MadeIn() format.Version {
	metadata := s.config().Metadata
	version, _ := strconv.Atoi(cmp.Or(metadata[madeInKey], metadata[formatKey]))
	return format.Version(version)
}

// MarkedCurrent reports whether the stream is marked with the current format, which earlier releases refuse.
func (s *Stream) MarkedCurrent() bool {
	return s.config().Metadata[formatKey] == strconv.Itoa(int(format.Current))
}

// MarkCurrent marks the stream with the current format. Nothing else may use s meanwhile.
func (s *Stream) MarkCurrent(ctx context.Context) error {
	if s.MarkedCurrent() {
		return nil
	}
	return s.take(s.update(ctx, func(config *jetstream.StreamConfig) {
		config.Metadata[madeInKey], config.Metadata[formatKey] = strconv.Itoa(int(s.MadeIn())), strconv.Itoa(int(format.Current))
	}))
}

// HasCode reports whether err is the JetStream API error with this code.
func HasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}

// MaxBytes is the stream's size limit, if that is above 0.
func (s *Stream) MaxBytes() int64 { return s.maxBytes.Load() }

// Replicated reports whether the stream may have several copies, of which some may lag.
// In a cluster, another process may add them at any time.
func (s *Stream) Replicated() bool { return !s.missing() && inCluster(s.handle.CachedInfo()) }

// State asks the leader for the stream's bounds.
func (s *Stream) State(ctx context.Context) (state jetstream.StreamState, err error) {
	if s.missing() {
		return state, nil
	}
	err = s.Do(ctx, func(ctx context.Context) error {
		// A fresh handle, since Info is not safe for concurrent use.
		handle, err := s.JS.Stream(ctx, s.Name)
		if err != nil {
			return err
		}
		info := handle.CachedInfo()
		if info.Cluster != nil && info.Cluster.Leader == "" {
			return errStale
		}
		s.note(info)
		state = info.State
		return nil
	})
	return state, err
}

// Count gives the number of messages under a subject that has no wildcard.
func (s *Stream) Count(ctx context.Context, subject string) (uint64, error) {
	counts, err := s.counts(ctx, subject)
	return counts[subject], err
}

// Subjects lists the subjects under a filter that have a message.
func (s *Stream) Subjects(ctx context.Context, filter string) (subjects []string, err error) {
	err = s.Do(ctx, func(ctx context.Context) error {
		counts, err := s.counts(ctx, filter)
		subjects = slices.Collect(maps.Keys(counts))
		return err
	})
	return subjects, err
}

func (s *Stream) counts(ctx context.Context, filter string) (map[string]uint64, error) {
	if s.missing() {
		return nil, nil
	}
	handle, err := s.JS.Stream(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	info, err := handle.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// Delete removes a message, if it is still there.
func (s *Stream) Delete(ctx context.Context, seq uint64) error {
	return s.Do(ctx, func(ctx context.Context) error {
		err := s.handle.DeleteMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			if m, err := s.At(ctx, seq); err != nil || m.Seq == 0 {
				return err
			}
			return errStale
		}
		return err
	})
}

// Purge removes a subject's messages up to and including a sequence. They may come back
// after a crash of the server, so it is only for streams in which that does no harm.
func (s *Stream) Purge(ctx context.Context, subject string, through uint64) error {
	if through == 0 {
		return nil
	}
	return s.Do(ctx, func(ctx context.Context) error {
		return s.handle.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
	})
}

// Consumer opens a durable consumer, creating it if it is missing. With update, it also
// applies config to an existing one.
func (s *Stream) Consumer(ctx context.Context, config jetstream.ConsumerConfig, update bool) (consumer jetstream.Consumer, err error) {
	config.AckPolicy = jetstream.AckExplicitPolicy
	// An embedded server takes several fsyncs to create a consumer on disk, and 10 ms to stop each. Losing one
	// only has its messages delivered again, which a crash may do anyway.
	config.MemoryStorage = s.Embedded()
	err = s.Do(ctx, func(ctx context.Context) error {
		consumer, err = s.handle.Consumer(ctx, config.Durable)
		switch {
		case errors.Is(err, jetstream.ErrConsumerNotFound):
			consumer, err = s.handle.CreateConsumer(ctx, config)
		case err == nil && update:
			if have := consumer.CachedInfo().Config; have.AckWait != config.AckWait || have.MaxAckPending != config.MaxAckPending {
				config.MemoryStorage = have.MemoryStorage
				consumer, err = s.handle.UpdateConsumer(ctx, config)
			}
		}
		if HasCode(err, errCodeMaxAckPending) && config.MaxAckPending > 0 {
			// With none given, the server takes the lowest of its default and its limits.
			config.MaxAckPending = 0
			return errStale
		}
		if errors.Is(err, jetstream.ErrConsumerExists) {
			return errStale
		}
		return err
	})
	if allowed := s.allowed(); HasCode(err, jetstream.JSErrCodeMaximumConsumersLimit) && allowed.MaxConsumers > 0 {
		return nil, fmt.Errorf("create consumer %s: %s is %d, and stream %s needs more; `jetferry check` says how many",
			config.Durable, allowed.limit("max_consumers"), allowed.MaxConsumers, s.Name)
	}
	return consumer, err
}

// Matches reports whether a subject fits a pattern with * and >.
func Matches(subject, pattern string) bool {
	return server.IsValidSubject(pattern) && server.SubjectsCollide(subject, pattern)
}
