package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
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

	errCodeTooFewNodes jetstream.ErrorCode = 10005
	errCodeStandalone  jetstream.ErrorCode = 10074
)

// A Stream is a JetStream stream that exists.
type Stream struct {
	*Conn
	Name   string
	handle jetstream.Stream
}

// Ensure opens a stream and creates it if it is missing. Of an existing stream it changes
// only what the user asked for: more replicas and, with resize, MaxBytes. The owner
// tells apart two names that run together, such as a_b + c and a + b_c.
func (c *Conn) Ensure(ctx context.Context, config jetstream.StreamConfig, owner string, resize bool) (*Stream, error) {
	return c.ensure(ctx, config, c.Namespace+"/"+owner, resize)
}

func (c *Conn) ensure(ctx context.Context, config jetstream.StreamConfig, owner string, resize bool) (*Stream, error) {
	config.Storage, config.Replicas = jetstream.FileStorage, max(c.options.Replicas, 1)
	config.Metadata = map[string]string{formatKey: strconv.Itoa(int(format.Current)), ownerKey: owner}
	s := &Stream{Conn: c, Name: config.Name}
	start := time.Now()
	err := c.Do(ctx, func(ctx context.Context) (err error) {
		s.handle, err = c.JS.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			s.handle, err = c.JS.CreateStream(ctx, config)
		}
		if err == nil {
			err = s.adopt(ctx, config, resize)
		}
		// The other nodes of a cluster may still be starting.
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) || HasCode(err, errCodeTooFewNodes) && time.Since(start) < maxMissingWait {
			return errStale
		}
		return err
	})
	if HasCode(err, errCodeStandalone) || HasCode(err, errCodeTooFewNodes) {
		return nil, fmt.Errorf("open stream %s: %w; --replicas %d needs a cluster with that many nodes and room on each", config.Name, err, config.Replicas)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	c.opened.Store(s.Name, nil)
	return s, nil
}

// adopt checks that an existing stream is ours and readable, and applies the changes that Ensure allows.
func (s *Stream) adopt(ctx context.Context, want jetstream.StreamConfig, resize bool) error {
	have := s.handle.CachedInfo().Config
	if have.Metadata[ownerKey] != want.Metadata[ownerKey] {
		return errors.New("it was not made for this namespace and migration; choose another --namespace")
	}
	if stored, _ := strconv.Atoi(have.Metadata[formatKey]); format.Version(stored) > format.Current {
		return format.NewerError(stored)
	}
	resize = resize && have.MaxBytes != want.MaxBytes
	if have.Replicas >= want.Replicas && !resize {
		return nil
	}
	have.Replicas = max(have.Replicas, want.Replicas)
	if resize {
		have.MaxBytes = want.MaxBytes
	}
	updated, err := s.JS.UpdateStream(ctx, have)
	if err == nil {
		s.handle = updated
	}
	return err
}

// MadeIn gives the format in which the stream was made.
func (s *Stream) MadeIn() format.Version {
	metadata := s.handle.CachedInfo().Config.Metadata
	version, _ := strconv.Atoi(cmp.Or(metadata[madeInKey], metadata[formatKey]))
	return format.Version(version)
}

// MarkedCurrent reports whether the stream is marked with the current format, which earlier releases refuse.
func (s *Stream) MarkedCurrent() bool {
	return s.handle.CachedInfo().Config.Metadata[formatKey] == strconv.Itoa(int(format.Current))
}

// MarkCurrent marks the stream with the current format. Nothing else may use s meanwhile.
func (s *Stream) MarkCurrent(ctx context.Context) error {
	if s.MarkedCurrent() {
		return nil
	}
	return s.Do(ctx, func(ctx context.Context) error {
		// Another process may have raised the replicas since the stream was opened.
		latest, err := s.JS.Stream(ctx, s.Name)
		if err != nil {
			return err
		}
		config := latest.CachedInfo().Config
		config.Metadata[madeInKey], config.Metadata[formatKey] = strconv.Itoa(int(s.MadeIn())), strconv.Itoa(int(format.Current))
		updated, err := s.JS.UpdateStream(ctx, config)
		if err == nil {
			s.handle = updated
		}
		return err
	})
}

// HasCode reports whether err is the JetStream API error with this code.
func HasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}

// MaxBytes is the stream's size limit.
func (s *Stream) MaxBytes() int64 { return s.handle.CachedInfo().Config.MaxBytes }

// Replicated reports whether the stream has several copies, of which some may lag.
func (s *Stream) Replicated() bool { return s.handle.CachedInfo().Config.Replicas > 1 }

// State asks the leader for the stream's bounds.
func (s *Stream) State(ctx context.Context) (state jetstream.StreamState, err error) {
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
		if errors.Is(err, jetstream.ErrConsumerExists) {
			return errStale
		}
		return err
	})
	return consumer, err
}

// Matches reports whether a subject fits a pattern with * and >.
func Matches(subject, pattern string) bool {
	return server.IsValidSubject(pattern) && server.SubjectsCollide(subject, pattern)
}
