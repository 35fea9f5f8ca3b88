package kv

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/tracking"
)

func connect(t *testing.T, dir string) *broker.Conn {
	conn, err := broker.Connect(t.Context(), broker.Options{StateDir: dir, Scratch: true, Namespace: "test"})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// A rig is a bucket, with the steps of the protocol as a test needs them.
type rig struct {
	*bucket
	t   *testing.T
	ctx context.Context
}

func newRig(t *testing.T) rig {
	ctx, conn := t.Context(), connect(t, t.TempDir())
	large, err := conn.Large(ctx, "m")
	require.NoError(t, err)
	store, err := Open(ctx, conn, large, "m")
	require.NoError(t, err)
	return rig{store.(*bucket), t, ctx}
}

func (r rig) latest() *Run {
	run, err := r.Run(r.ctx)
	require.NoError(r.t, err)
	return run
}

// open opens a run, and closes what earlier ones have reserved.
func (r rig) open() *Run {
	previous := r.latest()
	run := &Run{Number: previous.Number + 1, ID: strconv.Itoa(previous.Number + 1), Kind: Migrate, Phase: Discovering}
	require.NoError(r.t, r.Open(r.ctx, previous, run))
	require.ErrorIs(r.t, r.Open(r.ctx, previous, &Run{}), ErrConflict)
	for slot := run.Ledger.Settled + 1; slot <= run.Ledger.Reserved; slot++ {
		claim, err := r.Claim(r.ctx, run, slot)
		require.NoError(r.t, err)
		items, err := r.Tracking(r.ctx, claim)
		require.NoError(r.t, err)
		if !claim.Final() {
			claim.Holder = nil
			claim.Close(time.Now())
			require.NoError(r.t, r.Save(r.ctx, run, claim, items))
		}
	}
	earlier := r.Monitor(previous)
	require.NoError(r.t, earlier.Sync(r.ctx))
	_, err := r.TakeOver(r.ctx, run, earlier.Checkpoint())
	require.NoError(r.t, err)
	ready, err := r.Update(r.ctx, run.ID, func(stored *Run) { stored.Fence = run.Fence })
	require.NoError(r.t, err)
	return ready
}

// claim reads a batch's claim as a replica does, and takes it in memory.
func (r rig) claim(run *Run, batch int) *Claim {
	require.NoError(r.t, r.Reserve(r.ctx, run, batch))
	claim, err := r.Claim(r.ctx, run, run.SlotOf(batch))
	require.NoError(r.t, err)
	claim.Run, claim.Batch, claim.Holder = run.Number, batch, &lease.Holder{ID: "a"}
	return claim
}

// put stores the items with these numbers at a version, or removes them at version 0.
func (r rig) put(run *Run, version byte, numbers ...int) {
	stored := r.versions()
	var items []*tracking.Item
	for _, n := range numbers {
		items = append(items, numbered(n, version))
		items[len(items)-1].Stored = stored[strconv.Itoa(n)] > 0
	}
	require.NoError(r.t, r.Put(r.ctx, run, items))
}

func numbered(n int, version byte) *tracking.Item {
	t := &tracking.Item{Identity: item.Identity(strconv.Quote(strconv.Itoa(n))), Version: item.Hash{version}}
	if version > 0 {
		t.State = tracking.Migrated
	}
	return t
}

func (r rig) versions() map[string]byte {
	versions := map[string]byte{}
	require.NoError(r.t, r.Scan(r.ctx, func(c Change) error {
		require.NotContains(r.t, versions, c.Token)
		versions[c.Token] = c.Tracking.Version[0]
		return nil
	}))
	return versions
}

func (r rig) compact() *Run {
	run, err := r.Compact(r.ctx, r.latest())
	require.NoError(r.t, err)
	return run
}

func TestNoReplicaOfAnEarlierRunCanSaveAClaim(t *testing.T) {
	r := newRig(t)
	first := r.open()
	held, rival, unsaved := r.claim(first, 1), r.claim(first, 1), r.claim(first, 2)
	items := []*tracking.Item{numbered(1, 1)}
	require.NoError(t, r.Save(r.ctx, first, held, items))
	require.ErrorIs(t, r.Save(r.ctx, first, rival, items), ErrConflict)
	assert.Equal(t, map[string]byte{"1": 1}, r.versions(), "a scan shows the intent")
	reserved := r.latest()

	second := r.open()
	require.ErrorIs(t, r.Save(r.ctx, first, held, nil), ErrConflict)
	require.ErrorIs(t, r.Save(r.ctx, first, unsaved, items), ErrConflict)
	require.ErrorIs(t, r.Reserve(r.ctx, first, 100), ErrEnded)
	require.ErrorIs(t, r.Put(r.ctx, first, items), ErrEnded)
	require.ErrorIs(t, r.SetVault(r.ctx, first, connector.Vault{}), ErrEnded)

	// A replica that wakes up later reads its slot anew, whatever has become of that.
	for version := range byte(4) {
		for batch := 1; batch <= reserved.Ledger.Reserved; batch++ {
			late := r.claim(reserved, batch)
			assert.True(t, late.Closed)
			require.ErrorIs(t, r.Save(r.ctx, reserved, late, items), ErrConflict)
		}
		r.put(second, version+2, 1)
		assert.NotEqual(t, r.latest().Ledger.Era, r.compact().Ledger.Era)
		second = r.open()
	}
	assert.Equal(t, map[string]byte{"1": 5}, r.versions())
}

func TestACompactionThatWasOvertakenChangesNothing(t *testing.T) {
	r := newRig(t)
	first := r.open()
	r.put(first, 1, 1, 2)
	r.put(first, 2, 1, 2)
	overtaken := r.latest()
	r.put(r.open(), 3, 1)
	_, err := r.Compact(r.ctx, overtaken)
	require.ErrorIs(t, err, ErrEnded)
	want := map[string]byte{"1": 3, "2": 2}
	assert.Equal(t, want, r.versions())

	r.compact()
	_, err = r.Replace(r.ctx, overtaken, func(add func(tracking.Entry) error) error {
		entry, err := numbered(9, 9).AppendEntry(nil)
		return cmp.Or(err, add(entry))
	})
	require.ErrorIs(t, err, ErrConflict)
	assert.Equal(t, want, r.versions())
}

func TestTheNewestEntryCountsAndTheBucketStaysSmall(t *testing.T) {
	r, random, want := newRig(t), rand.New(rand.NewPCG(1, 0)), map[string]byte{}
	for range 30 {
		run := r.open()
		for range 1 + random.IntN(3) {
			version, numbers := byte(random.IntN(5)), random.Perm(40)[:1+random.IntN(20)]
			r.put(run, version, numbers...)
			for _, n := range numbers {
				want[strconv.Itoa(n)] = version
			}
		}
		maps.DeleteFunc(want, func(_ string, version byte) bool { return version == 0 })
		require.Equal(t, want, r.versions())

		token := strconv.Itoa(random.IntN(40))
		found, err := r.Find(r.ctx, r.latest(), Position{}, []string{token})
		require.NoError(t, err)
		require.Equal(t, want[token] > 0, found[token].State() != "")

		ledger := r.compact().Ledger
		require.Equal(t, want, r.versions())
		require.Equal(t, len(want), ledger.Live)
		require.LessOrEqual(t, ledger.Entries, 2*len(want))
	}
	subjects, err := r.nats.Subjects(r.ctx, r.nats.Subject(segmentPrefix+">"))
	require.NoError(t, err)
	assert.Less(t, len(subjects), 30, "keys are used again")
}

func TestAScanStartsAgainAfterACompaction(t *testing.T) {
	r := newRig(t)
	run := r.open()
	for n := range 20 {
		r.put(run, 1, n)
		r.put(run, 2, n)
	}
	seen := map[string]byte{}
	require.NoError(t, r.Scan(r.ctx, func(c Change) error {
		if len(seen) == 0 {
			r.compact()
		}
		seen[c.Token] = c.Tracking.Version[0]
		return nil
	}))
	assert.Len(t, seen, 20)
	assert.Equal(t, r.versions(), seen)
}

// bulky gives an item whose segment does not fit in a message.
func bulky(n int, version byte) *tracking.Item {
	t, text := numbered(n, version), make([]byte, 1800_000)
	_, _ = rand.NewChaCha8([32]byte{version}).Read(text)
	t.Records = []*tracking.Record{{Destination: "d", State: tracking.Written, Runs: []int{1}, Receipt: string(text)}}
	return t
}

func TestTheObjectsOfLargeSegmentsGoWithThem(t *testing.T) {
	r := newRig(t)
	objects := func() (n int) {
		require.NoError(t, r.large.DeleteWhere(r.ctx, r.objectPrefix(), func(string) bool { n++; return false }))
		return n
	}
	run := r.open()
	claim := r.claim(run, 1)
	require.NoError(t, r.Save(r.ctx, run, claim, []*tracking.Item{bulky(1, 1)}))
	require.NoError(t, r.Save(r.ctx, run, claim, []*tracking.Item{bulky(1, 2)}))
	assert.Equal(t, 1, objects())
	run = r.open()
	assert.Equal(t, map[string]byte{"1": 2}, r.versions())
	r.put(run, 0, 1)
	r.compact()
	assert.Zero(t, objects())
}

func TestDamageIsRefused(t *testing.T) {
	publish := func(r rig, key string, data []byte) {
		_, err := r.nats.Commit(r.ctx, &nats.Msg{Subject: r.nats.Subject(key), Data: data})
		require.NoError(t, err)
	}
	value := func(r rig, key string) []byte {
		m, err := r.nats.Last(r.ctx, r.nats.Subject(key))
		require.NoError(t, err)
		return m.Data
	}
	purge := func(r rig, key string) {
		require.NoError(t, r.nats.Purge(r.ctx, r.nats.Subject(key), math.MaxInt32))
	}
	for name, damage := range map[string]func(r rig){
		"a segment is gone": func(r rig) { purge(r, "seg.0.2") },
		"the run is gone":   func(r rig) { purge(r, runKey) },
		"an older run is back": func(r rig) {
			older := value(r, runKey)
			r.put(r.latest(), 1, 4)
			publish(r, runKey, older)
		},
		"the bucket is older than its mark": func(r rig) {
			publish(r, runKey, value(r, runKey))
			require.NoError(t, r.mark(r.ctx, &Run{revision: Revision{1000}}))
		},
		"everything is gone":     func(r rig) { purge(r, ">") },
		"a segment is cut off":   func(r rig) { publish(r, "seg.0.1", value(r, "seg.0.1")[:len(value(r, "seg.0.1"))-1]) },
		"a segment is deleted":   func(r rig) { publish(r, "seg.0.1", nil) },
		"a segment is misplaced": func(r rig) { publish(r, "seg.0.1", value(r, "seg.0.2")) },
		"a segment is of another copy": func(r rig) {
			other := newRig(t)
			other.put(other.open(), 7, 1)
			publish(r, "seg.0.1", value(other, "seg.0.1"))
		},
		"an object is gone": func(r rig) {
			require.NoError(t, r.large.DeleteWhere(r.ctx, r.objectPrefix(), func(string) bool { return true }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			run := r.open()
			r.put(run, 1, 1)
			r.put(run, 1, 2)
			require.NoError(t, r.Put(r.ctx, run, []*tracking.Item{bulky(3, 1)}))
			damage(r)
			err := r.Scan(r.ctx, func(Change) error { return nil })
			require.ErrorIs(t, err, ErrDamaged)
			assert.ErrorContains(t, err, "jetferry forget m")
		})
	}
}

func TestTheLossOfASegmentThatAKilledRunBeganIsRefused(t *testing.T) {
	r := newRig(t)
	run := r.open()
	monitor := r.Monitor(run)
	for batch := 1; batch <= 3; batch++ {
		require.NoError(t, r.Save(r.ctx, run, r.claim(r.latest(), batch), []*tracking.Item{numbered(batch, 1)}))
	}
	require.NoError(t, monitor.Sync(r.ctx))
	monitor.advancedAt = time.Now().Add(-checkpointEvery)
	require.True(t, monitor.CheckpointDue())
	require.NoError(t, r.Account(r.ctx, monitor))
	require.NoError(t, monitor.Sync(r.ctx))
	monitor.advancedAt = time.Now().Add(-checkpointEvery)
	require.False(t, monitor.CheckpointDue())

	require.NoError(t, r.nats.Purge(r.ctx, r.nats.Subject("seg.0.2"), math.MaxInt32))
	require.ErrorIs(t, r.Scan(r.ctx, func(Change) error { return nil }), ErrDamaged)
	_, err := r.Claim(r.ctx, r.latest(), 2)
	require.ErrorIs(t, err, ErrDamaged)
	_, err = r.Claim(r.ctx, r.latest(), 4)
	assert.NoError(t, err, "this slot was never used")
}

func TestTheCountOfSegmentsLeavesOutMarkers(t *testing.T) {
	r := newRig(t)
	run := r.open()
	for version := range byte(4) {
		r.put(run, version+1, 1)
	}
	r.compact()
	r.put(run, 9, 1)
	run = r.compact()
	require.Zero(t, run.Ledger.Half)
	require.NoError(t, r.CountSegments(r.ctx, run))
	require.NoError(t, r.nats.Purge(r.ctx, r.nats.Subject("seg.0.1"), math.MaxInt32))
	assert.ErrorIs(t, r.CountSegments(r.ctx, run), ErrDamaged)
}

func TestTheRequestThatMayLandLastIsWaitedFor(t *testing.T) {
	now := time.Now()
	var c Checkpoint
	c.add(&segment{storedAt: now, Claim: Claim{WriteTimeoutMS: 25_000}})
	c.add(&segment{storedAt: now.Add(-time.Minute), Claim: Claim{WriteTimeoutMS: 30_000}})
	c.add(&segment{storedAt: now.Add(time.Minute)})
	assert.Equal(t, 20*time.Second, c.Late.Left(now.Add(5*time.Second)))
}

func TestAMonitorOfAnEarlierEraTakesNoNewSlotForFinal(t *testing.T) {
	r := newRig(t)
	run := r.open()
	for version := range byte(4) {
		r.put(run, version+1, 1)
	}
	lagging := r.Monitor(r.latest())
	run = r.compact()
	assert.False(t, lagging.Final(run.Ledger.Era, 2))

	claim := r.claim(run, 1)
	claim.Holder, claim.Complete = nil, true
	require.NoError(t, r.Save(r.ctx, run, claim, nil))
	_, err := r.Update(r.ctx, run.ID, func(*Run) {})
	require.NoError(t, err)
	require.NoError(t, lagging.Sync(r.ctx))
	assert.True(t, lagging.Final(run.Ledger.Era, 2), "it meets the segment before the run that tells of the era")
}

func TestACompactionWithNoRoomGivesThatBack(t *testing.T) {
	r := newRig(t)
	run := r.open()
	for version := range byte(2) {
		for n := range 3 {
			items := []*tracking.Item{bulky(2*n, version+1), bulky(2*n+1, version+1)}
			for i, it := range items {
				it.Stored, it.Records[0].Receipt = version > 0, it.Records[0].Receipt[(2*n+i)*300_000:][:300_000]
			}
			require.NoError(t, r.Put(r.ctx, run, items[:1]))
			require.NoError(t, r.Put(r.ctx, run, items[1:]))
		}
	}
	stream, err := r.nats.JS.Stream(r.ctx, r.nats.Name)
	require.NoError(t, err)
	config, size := stream.CachedInfo().Config, stream.CachedInfo().State.Bytes
	config.MaxBytes = int64(size) + 20_000
	_, err = r.nats.JS.UpdateStream(r.ctx, config)
	require.NoError(t, err)

	_, err = r.Compact(r.ctx, r.latest())
	require.ErrorIs(t, err, broker.ErrFull)
	state, err := r.nats.State(r.ctx)
	require.NoError(t, err)
	assert.Less(t, state.Bytes, size+2000)
	assert.Len(t, r.versions(), 6)
}

func FuzzSegment(f *testing.F) {
	var p packer
	require.NoError(f, p.addItems([]*tracking.Item{numbered(1, 1), numbered(2, 1)}))
	f.Add(slices.Clone(p.data), 2)
	f.Fuzz(func(t *testing.T, data []byte, count int) {
		s := &segment{}
		(&packer{data: data, entries: count}).pack(s)
		value, err := s.marshal()
		require.NoError(t, err)
		read, err := parseSegment(&broker.Message{Seq: 1, Data: value})
		require.NoError(t, err)
		require.Equal(t, s.checksum, read.checksum)
		if entries, err := read.unpack(read.body); err == nil {
			require.Len(t, entries, count)
		}
	})
}
