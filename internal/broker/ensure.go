package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/format"
)

const (
	// minSize is the least max_bytes that jetferry chooses.
	minSize = 256 << 10
	// A stream that has a size of its own takes at most a queueShare of the account's free storage.
	queueShare = 8
	// A stream that grows starts with a startShare of it, up to maxStart.
	startShare = 128
	maxStart   = 32 << 20

	// startingWait is how long the default number of copies waits for nodes that may be starting.
	startingWait = 3 * time.Second

	errCodeNoPeers    jetstream.ErrorCode = 10005
	errCodeMaxStreams jetstream.ErrorCode = 10027
	errCodeNoStorage  jetstream.ErrorCode = 10047
	errCodeStandalone jetstream.ErrorCode = 10074
)

// Ensure opens a stream and creates it if it is missing, with the size and the copies that the account
// and the cluster allow. With resize, config.MaxBytes is the user's and applies exactly. Without, it is an upper bound.
// A stream with no MaxBytes gets one only if the account requires that, and then grows as it fills.
//
// Of an existing stream it changes only what the user asked for: more copies, and the size. The owner
// tells apart two names that run together, such as a_b + c and a + b_c.
func (c *Conn) Ensure(ctx context.Context, config jetstream.StreamConfig, owner string, resize bool) (*Stream, error) {
	return c.ensure(ctx, config, c.Namespace+"/"+owner, resize)
}

func (c *Conn) ensure(ctx context.Context, config jetstream.StreamConfig, owner string, resize bool) (*Stream, error) {
	s := c.newStream(config, owner, resize)
	err := s.open(ctx)
	if err == nil && s.missing() && !c.options.ReadOnly {
		err = s.create(ctx)
	}
	if err == nil && !s.missing() {
		err = s.adopt(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	c.streams.Store(s.Name, s)
	return s, nil
}

func (c *Conn) newStream(config jetstream.StreamConfig, owner string, resize bool) *Stream {
	config.Storage = jetstream.FileStorage
	config.Metadata = map[string]string{formatKey: strconv.Itoa(int(format.Current)), ownerKey: owner}
	if c.options.Replicas > 0 {
		config.Metadata[chosenCopiesKey] = "true"
	}
	// A limit on bytes must refuse new messages, and drop none.
	if config.MaxMsgs <= 0 && config.MaxMsgsPerSubject <= 0 {
		config.Discard = jetstream.DiscardNew
	}
	return &Stream{Conn: c, Name: config.Name, wanted: config, exactSize: resize}
}

// opened lists the streams of this connection by name.
func (c *Conn) opened() (streams []*Stream) {
	for _, s := range c.streams.Range {
		streams = append(streams, s.(*Stream))
	}
	slices.SortFunc(streams, func(a, b *Stream) int { return cmp.Compare(a.Name, b.Name) })
	return streams
}

func (s *Stream) open(ctx context.Context) error {
	return s.Do(ctx, func(ctx context.Context) error {
		err := s.take(s.JS.Stream(ctx, s.Name))
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		return err
	})
}

// create makes the stream with the most copies that the cluster can place.
func (s *Stream) create(ctx context.Context) error {
	if err := s.readAccount(ctx); err != nil {
		return err
	}
	choices, err := s.copyChoices()
	if err != nil {
		return err
	}
	var refusal error
	for i, copies := range choices {
		wait := maxMissingWait
		if i < len(choices)-1 {
			wait = startingWait
			if s.fewNodes.Load() {
				wait = 0
			}
		}
		err := s.createWith(ctx, copies, wait)
		if !lacksNodes(err) {
			if err == nil && HasCode(refusal, errCodeNoPeers) && !s.options.ReadOnly && !s.warnedOfCopies.Swap(true) {
				slog.Warn("new streams have fewer copies than they should; each run tries to add the rest, unless --replicas is set",
					"copies", copies, "wanted", choices[0], "cause", refusal)
			}
			return err
		}
		refusal = err
		if HasCode(err, errCodeNoPeers) {
			s.fewNodes.Store(true)
		} else {
			s.noCluster.Store(true)
		}
	}
	return nodesError(refusal, choices[len(choices)-1])
}

// createWith waits so long for enough nodes.
func (s *Stream) createWith(ctx context.Context, copies int, wait time.Duration) error {
	allowed, config, start := s.allowance(copies), s.wanted, time.Now()
	config.Replicas, config.MaxBytes = copies, s.firstSize(allowed)
	if err := allowed.checkSize(config.MaxBytes); err != nil {
		return err
	}
	err := s.Do(ctx, func(ctx context.Context) error {
		err := s.take(s.JS.CreateStream(ctx, config))
		switch {
		case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
			return s.take(s.JS.Stream(ctx, s.Name))
		case lacksStorage(err) && !s.exactSize && config.MaxBytes > minSize:
			// A server's own limit is not among those that it reports.
			config.MaxBytes = max(config.MaxBytes/queueShare, minSize)
			return errStale
		case HasCode(err, errCodeNoPeers) && time.Since(start) < wait:
			return errStale
		}
		return err
	})
	switch {
	case HasCode(err, errCodeMaxStreams):
		return cmp.Or(allowed.checkStreams(1), err)
	case lacksStorage(err):
		return cmp.Or(allowed.checkFree(config.MaxBytes), err)
	}
	return err
}

// firstSize gives the max_bytes with which the stream is made, or 0 for none.
func (s *Stream) firstSize(allowed allowance) int64 {
	switch wanted := s.wanted.MaxBytes; {
	case s.exactSize:
		return wanted
	case wanted > 0:
		return min(max(min(allowed.free()/queueShare, allowed.largest()), minSize), wanted)
	case allowed.MaxBytesRequired:
		return max(min(allowed.free()/startShare, maxStart, allowed.largest()), minSize)
	}
	return 0
}

func lacksStorage(err error) bool {
	return HasCode(err, errCodeNoStorage) || HasCode(err, errCodeNoPeers) && strings.Contains(err.Error(), "insufficient storage")
}

// adopt checks that an existing stream is ours and readable, and applies the changes that Ensure allows.
func (s *Stream) adopt(ctx context.Context) error {
	have := s.config()
	if have.Metadata[ownerKey] != s.wanted.Metadata[ownerKey] {
		return errors.New("it was not made for this namespace and migration; choose another --namespace")
	}
	if stored, _ := strconv.Atoi(have.Metadata[formatKey]); format.Version(stored) > format.Current {
		return format.NewerError(stored)
	}
	resize := s.exactSize && have.MaxBytes != s.wanted.MaxBytes
	if s.options.ReadOnly || have.Replicas >= s.options.Replicas && !resize {
		return nil
	}
	if _, err := s.copyChoices(); err != nil {
		return err
	}
	err := s.take(s.update(ctx, func(config *jetstream.StreamConfig) {
		config.Replicas = max(config.Replicas, s.options.Replicas)
		if resize {
			config.MaxBytes = s.wanted.MaxBytes
		}
	}))
	if lacksNodes(err) {
		return nodesError(err, s.options.Replicas)
	}
	return err
}

// update changes the stream's latest configuration. NATS has no compare-and-set for that, so a late update
// may lower max_bytes again. Under DiscardNew that drops nothing, and the stream grows anew.
func (s *Stream) update(ctx context.Context, change func(*jetstream.StreamConfig)) (updated jetstream.Stream, err error) {
	start := time.Now()
	err = s.Do(ctx, func(ctx context.Context) error {
		latest, err := s.JS.Stream(ctx, s.Name)
		if err != nil {
			return err
		}
		config := latest.CachedInfo().Config
		change(&config)
		updated, err = s.JS.UpdateStream(ctx, config)
		if err == nil {
			s.note(updated.CachedInfo())
		}
		// The nodes that the user has asked for may still be starting.
		if HasCode(err, errCodeNoPeers) && s.options.Replicas > 0 && time.Since(start) < maxMissingWait {
			return errStale
		}
		return err
	})
	return updated, err
}
