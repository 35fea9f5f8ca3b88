package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// A Survey says whether a run could use the streams that a read-only connection has opened.
type Survey struct {
	// Missing names the streams that a run would create, each with Copies.
	Missing []string
	Copies  int
	// Grows says that streams are updated as they fill.
	Grows bool
	// Faults would stop a run. Warnings would not.
	Faults, Warnings []error
}

// Survey compares the account's limits with what the open streams need, and with the consumers of each, by its name.
// With tryStream it makes one empty stream and deletes it, since nothing else shows what the servers can place.
func (c *Conn) Survey(ctx context.Context, consumers map[string]int, tryStream bool) (v Survey, _ error) {
	if err := c.readAccount(ctx); err != nil {
		return v, err
	}
	choices, err := c.copyChoices()
	if err != nil {
		return v, err
	}
	streams := c.opened()
	for _, s := range streams {
		if s.missing() {
			v.Missing = append(v.Missing, s.Name)
		}
	}
	v.Copies = choices[0]
	raises := slices.ContainsFunc(streams, func(s *Stream) bool { return s.config().Replicas < c.options.Replicas })
	var refusal error
	if tryStream && (v.Missing != nil || raises) && c.allowance(v.Copies).checkStreams(1) == nil {
		var placed int
		placed, refusal = c.tryStream(ctx)
		v.Copies = cmp.Or(placed, v.Copies)
	}
	if v.Copies < choices[0] && c.fewNodes.Load() {
		v.warn(fmt.Errorf("the cluster can place %d copies of a new stream, and not %d; each run tries to add the rest, unless --replicas is set", v.Copies, choices[0]))
	}
	allowed := c.allowance(v.Copies)
	v.Grows = allowed.MaxBytesRequired
	v.fault(allowed.checkStreams(len(v.Missing)))
	var reserved int64
	for _, s := range streams {
		reserved += v.addStream(s, allowed, consumers[s.Name])
	}
	_, full := c.spare(allowed, 0)
	v.fault(cmp.Or(allowed.checkFree(reserved), full))
	// The faults above say more exactly why the servers refuse.
	if v.Faults == nil {
		v.fault(refusal)
	}
	return v, nil
}

// addStream gives the least that a run would add to the account's reservations for the stream.
func (v *Survey) addStream(s *Stream, allowed allowance, consumers int) (reserves int64) {
	if !s.missing() {
		allowed = s.allowed()
	}
	if allowed.MaxConsumers > 0 && consumers > allowed.MaxConsumers {
		v.fault(fmt.Errorf("%s is %d, and stream %s needs %d", allowed.limit("max_consumers"), allowed.MaxConsumers, s.Name, consumers))
	}
	if s.exactSize {
		v.fault(allowed.checkSize(s.wanted.MaxBytes))
		return max(s.wanted.MaxBytes-s.MaxBytes(), 0)
	}
	if s.missing() {
		if s.firstSize(allowed) == 0 {
			return 0
		}
		v.fault(allowed.checkSize(minSize))
		return minSize
	}
	if s.holdsTracking() && s.missingCopies() != nil {
		v.warn(fmt.Errorf("stream %s has %s; the next run raises that to %d if it can", s.Name, CopiesText(s.config().Replicas), s.missingCopies()[0]))
	}
	if need := s.sizeWithRollback(0); s.holdsTracking() && s.MaxBytes() > 0 && need > s.MaxBytes() {
		v.fault(s.checkGrowth(need, allowed.margin()))
	}
	return 0
}

func (v *Survey) fault(err error) {
	if err != nil && !slices.ContainsFunc(v.Faults, func(known error) bool { return known.Error() == err.Error() }) {
		v.Faults = append(v.Faults, err)
	}
}

func (v *Survey) warn(err error) { v.Warnings = append(v.Warnings, err) }

// TrialStream names the stream that a Survey makes and deletes.
func (c *Conn) TrialStream() string { return c.Namespace + "-check" }

// tryStream gives the number of copies that a new stream gets.
func (c *Conn) tryStream(ctx context.Context) (copies int, _ error) {
	s := c.newStream(jetstream.StreamConfig{Name: c.TrialStream(), Subjects: []string{c.Namespace + ".check"}, MaxBytes: minSize}, "check", false)
	if err := s.create(ctx); err != nil {
		return 0, fmt.Errorf("create a stream: %w", err)
	}
	// One of the same name may be the user's.
	if err := s.adopt(ctx); err != nil {
		return 0, nil
	}
	return s.config().Replicas, c.Do(context.WithoutCancel(ctx), func(ctx context.Context) error {
		if err := c.JS.DeleteStream(ctx, s.Name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

// CopiesText gives a number of copies in words.
func CopiesText(n int) string {
	if n == 1 {
		return "1 copy"
	}
	return strconv.Itoa(n) + " copies"
}
