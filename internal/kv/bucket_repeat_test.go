package kv

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/jetferry/jetferry/internal/broker"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/tracking"
)

// An interceptor hands the next write of a subject to a test, and passes on all others.
type interceptor struct {
	jetstream.JetStream
	subject string
	handle  func(send func() error) error
}

func (i *interceptor) PublishMsg(ctx context.Context, m *nats.Msg, options ...jetstream.PublishOpt) (ack *jetstream.PubAck, err error) {
	send := func() (err error) {
		ack, err = i.JetStream.PublishMsg(ctx, m, options...)
		return err
	}
	handle := i.handle
	if handle == nil || m.Subject != i.subject {
		err = send()
	} else {
		i.handle = nil
		err = handle(send)
	}
	return ack, err
}

// intercept has handle make the next write of a key, which must come.
func (r rig) intercept(key string, handle func(send func() error) error) {
	r.interceptSubject(r.nats.Subject(key), handle)
}

func (r rig) interceptSubject(subject string, handle func(send func() error) error) {
	i := &interceptor{r.nats.JS, subject, handle}
	r.nats.JS = i
	r.t.Cleanup(func() { assert.True(r.t, i.handle == nil, "%s was not written", subject) })
}

// loseReply stores the next write of a key and loses its reply. Another writer then stores the same value, so that
// the write is not recognised, and ends in a conflict.
func (r rig) loseReply(key string) {
	r.intercept(key, func(send func() error) error {
		require.NoError(r.t, send())
		stored, err := r.nats.Last(r.ctx, r.nats.Subject(key))
		require.NoError(r.t, err)
		_, err = r.nats.Commit(r.ctx, &nats.Msg{Subject: stored.Subject, Data: stored.Data})
		require.NoError(r.t, err)
		return nats.ErrTimeout
	})
}

func only(t *tracking.Item) func(add func(tracking.Entry) error) error {
	return func(add func(tracking.Entry) error) error {
		entry, err := t.AppendEntry(nil)
		return cmp.Or(err, add(entry))
	}
}

func TestAPutWhoseReservationIsRepeatedTakesOneSlot(t *testing.T) {
	r := newRig(t)
	run := r.open()
	r.loseReply(runKey)
	r.put(run, 1, 1)

	ledger := r.latest().Ledger
	assert.Equal(t, 1, ledger.Reserved)
	assert.Equal(t, 1, ledger.Settled)
	assert.Equal(t, 1, ledger.Base)
	assert.Equal(t, map[string]byte{"1": 1}, r.versions())
}

func TestAnOverwriteIsRepeatedAfterAConflictWithItself(t *testing.T) {
	for name, replacement := range map[string]*tracking.Item{"in the message": numbered(2, 2), "in an object": bulky(2, 2)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.put(r.open(), 1, 1)
			r.loseReply(segmentKey(1, 1))
			_, err := r.Replace(r.ctx, r.latest(), only(replacement))
			require.NoError(t, err)
			assert.Equal(t, map[string]byte{"2": 2}, r.versions())
		})
	}
}

func TestAnOverwriteIsRepeatedAfterAnEarlierCompactionGotInItsWay(t *testing.T) {
	r := newRig(t)
	r.put(r.open(), 1, 1)
	earlier, later := r.latest(), r.open()
	r.intercept(segmentKey(1, 1), func(send func() error) error {
		_, err := r.Replace(r.ctx, earlier, only(numbered(9, 9)))
		require.ErrorIs(t, err, ErrEnded)
		return send()
	})
	_, err := r.Replace(r.ctx, later, only(numbered(2, 2)))
	require.NoError(t, err)
	assert.Equal(t, map[string]byte{"2": 2}, r.versions())
}

func TestAnOverwriteGivesWayToALaterCompaction(t *testing.T) {
	r := newRig(t)
	r.put(r.open(), 1, 1)
	earlier, later := r.latest(), r.open()
	r.intercept(segmentKey(1, 1), func(send func() error) error {
		_, err := r.Replace(r.ctx, later, only(numbered(2, 2)))
		require.NoError(t, err)
		return send()
	})
	_, err := r.Replace(r.ctx, earlier, only(numbered(9, 9)))
	require.ErrorIs(t, err, ErrConflict)
	assert.Equal(t, map[string]byte{"2": 2}, r.versions())
}

func TestAProcessThatStoodStillDoesNotLowerTheMark(t *testing.T) {
	r := newRig(t)
	first := r.open()
	var newest broker.Message
	r.interceptSubject("$O.test-large.C.note.m", func(send func() error) (err error) {
		r.put(r.open(), 1, 1)
		newest, err = r.large.Note(r.ctx)
		return cmp.Or(err, send())
	})
	require.NoError(t, r.Reserve(r.ctx, first, 1))
	note, err := r.large.Note(r.ctx)
	require.NoError(t, err)
	assert.Equal(t, newest.Data, note.Data)
}

func TestACompactionWithNoRoomFreesWhatAKilledOneLeft(t *testing.T) {
	r := newRig(t)
	run := r.open()
	for version := range byte(2) {
		for n := range 3 {
			it := bulky(n, 3*version+byte(n)+1)
			it.Stored = version > 0
			require.NoError(t, r.Put(r.ctx, run, []*tracking.Item{it}))
		}
	}
	stream, err := r.nats.JS.Stream(r.ctx, "OBJ_test-large")
	require.NoError(t, err)
	// There is room for one copy of the three items, and not for two.
	config, size := stream.CachedInfo().Config, int64(stream.CachedInfo().State.Bytes)
	config.MaxBytes = size + 3*size/4
	_, err = r.nats.JS.UpdateStream(r.ctx, config)
	require.NoError(t, err)
	killed := errors.New("killed")
	r.intercept(segmentKey(1, 3), func(func() error) error { return killed })
	_, err = r.Compact(r.ctx, r.latest())
	require.ErrorIs(t, err, killed)

	_, err = r.Compact(r.ctx, r.open())
	require.ErrorIs(t, err, broker.ErrFull)
	_, err = r.Compact(r.ctx, r.open())
	require.NoError(t, err)
	assert.Equal(t, map[string]byte{"0": 4, "1": 5, "2": 6}, r.versions())
}
