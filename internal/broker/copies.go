package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// chosenCopiesKey marks a stream that was made with --replicas, so that the default leaves it alone.
	chosenCopiesKey = "jetferry.chosen-replicas"
	// upkeepEvery keeps a follower's many runs from asking again and again.
	upkeepEvery = 10 * time.Minute
)

// copyChoices lists the numbers of copies that a new stream may have, the best first.
func (c *Conn) copyChoices() ([]int, error) {
	allowed := func(choices ...int) []int {
		return slices.DeleteFunc(choices, func(copies int) bool { return c.allowance(copies).MaxStore == 0 })
	}
	choices := allowed(3, 2, 1)
	switch {
	case c.options.Replicas > 0:
		choices = allowed(c.options.Replicas)
	case c.standalone():
		choices = allowed(1)
	case len(choices) == 0:
		choices = allowed(4, 5)
	}
	if len(choices) > 0 {
		return choices, nil
	}
	if tiers := c.account.Load().Tiers; len(tiers) > 0 {
		return nil, fmt.Errorf("%s is 0, and jetferry keeps its streams on disk; the account has the tiers %s, of which --replicas picks one",
			c.allowance(max(c.options.Replicas, 1)).limit("storage (max_file)"), strings.Join(slices.Sorted(maps.Keys(tiers)), ", "))
	}
	return nil, errors.New("the account's storage (max_file) is 0, and jetferry keeps its streams on disk")
}

// standalone reports whether JetStream is known to be in no cluster.
func (c *Conn) standalone() bool {
	return c.Embedded() || c.noCluster.Load() || c.domain == "" && c.NATS.ConnectedClusterName() == "" && c.NATS.IsConnected()
}

// inCluster reports whether a stream can have several copies. A lone leaf node calls itself a cluster, by its own name.
func inCluster(info *jetstream.StreamInfo) bool {
	return info.Config.Replicas > 1 || info.Cluster != nil && info.Cluster.Name != "" && info.Cluster.Name != info.Cluster.Leader
}

func lacksNodes(err error) bool {
	return HasCode(err, errCodeStandalone) || HasCode(err, errCodeNoPeers)
}

func nodesError(cause error, copies int) error {
	return fmt.Errorf("%w; --replicas %d needs a cluster with that many nodes and room on each", cause, copies)
}

// Upkeep gives the open streams the copies that they lack, and room to those that are half full. A run's leader calls it,
// so that a command which only reads changes no stream. What it cannot do is a warning, since the run works without.
func (c *Conn) Upkeep(ctx context.Context) {
	if c.Embedded() {
		return
	}
	c.upkeepMu.Lock()
	defer c.upkeepMu.Unlock()
	var short []string
	var cause error
	// By name, the buckets and the object store usually come first, and so get the room.
	for _, s := range c.opened() {
		if time.Since(s.keptUp) < upkeepEvery {
			continue
		}
		s.keptUp = time.Now()
		if !errors.Is(cause, nats.ErrPermissionViolation) {
			err := s.addCopies(ctx)
			cause = cmp.Or(cause, err)
		}
		if s.missingCopies() != nil {
			short = append(short, s.Name)
		}
		// Rollback commands come from other programs, which cannot make their stream grow.
		if s.grows() && 2*s.bytes.Load() > s.MaxBytes() {
			_ = s.grow(ctx, s.MaxBytes(), 0)
		}
	}
	if short != nil && ctx.Err() == nil {
		slog.Warn("streams have fewer copies than they should; a later run tries again, and `jetferry status --replicas 3` as the ADMIN user adds them",
			"streams", strings.Join(short, " "), "cause", cause)
	}
}

// missingCopies lists the numbers of copies that would be better than the stream's, the best first.
func (s *Stream) missingCopies() []int {
	if s.missing() || !s.Replicated() || s.options.Replicas > 0 || s.config().Metadata[chosenCopiesKey] != "" {
		return nil
	}
	choices, _ := s.copyChoices()
	choices = slices.DeleteFunc(choices, func(copies int) bool { return int64(copies) <= s.copies.Load() })
	if len(choices) == 0 {
		return nil
	}
	return choices
}

// addCopies gives an error unless the stream ends up with the best number of copies.
func (s *Stream) addCopies(ctx context.Context) (refusal error) {
	if s.missingCopies() == nil {
		return nil
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	for _, copies := range s.missingCopies() {
		err := s.checkRoomForCopies(copies)
		if err == nil {
			_, err = s.update(ctx, func(config *jetstream.StreamConfig) { config.Replicas = max(config.Replicas, copies) })
		}
		refusal = cmp.Or(refusal, err)
		if !lacksNodes(err) {
			break
		}
	}
	return refusal
}

// checkRoomForCopies keeps more copies from filling the account. The server compares only reservations.
func (s *Stream) checkRoomForCopies(copies int) error {
	allowed := s.allowance(copies)
	if allowed.MaxStore < 0 || allowed.MaxBytesRequired {
		return nil
	}
	// The account's use lags behind new copies, so this counts all open streams as if they had theirs.
	var content, counted int64
	for _, other := range s.opened() {
		content += other.bytes.Load()
		if have := s.allowance(int(other.copies.Load())); have.tier == allowed.tier {
			counted += other.bytes.Load() * have.weight
		}
	}
	allowed.used = max(allowed.used-counted, 0)
	_, err := s.spare(allowed, content)
	return err
}
