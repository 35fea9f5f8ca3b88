package kv

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/tracking"
)

// readings gives what each way to read a Store says of it.
func (r rig) readings(store Store, after Position) (lists [][]string) {
	run, err := store.Run(r.ctx)
	require.NoError(r.t, err)
	var list []string
	add := func(c Change) error {
		list = append(list, string(c.Entry))
		return nil
	}
	end := func(err error) {
		require.NoError(r.t, err)
		lists, list = append(lists, list), nil
	}
	end(store.Scan(r.ctx, add))
	end(store.Glance(r.ctx, add))
	end(store.GlanceBack(r.ctx, run, add))
	end(store.Skim(r.ctx, after, add))
	end(store.Segments(r.ctx, run, after, func(at Position, entries []tracking.Entry) error {
		list = append(list, strconv.Itoa(at.Settled), string(slices.Concat(entries...)))
		return nil
	}))
	found, err := store.Find(r.ctx, run, after, []string{"1", "2", "3", "99"})
	for _, token := range slices.Sorted(maps.Keys(found)) {
		list = append(list, string(found[token]))
	}
	end(err)
	return lists
}

func (r rig) fork() (rig, Store) {
	scratch := newRig(r.t)
	forked, err := Fork(r.ctx, scratch.bucket, r.Monitor(r.latest()))
	require.NoError(r.t, err)
	return scratch, forked
}

func TestAForkReadsAsItsOriginWouldAfterTheSameWrites(t *testing.T) {
	for seed := range uint64(5) {
		random, origin := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		stored := map[int]bool{}
		batch := func() (items []*tracking.Item) {
			for _, n := range random.Perm(8)[:3] {
				it := numbered(n, byte(random.IntN(3)))
				it.Stored, stored[n] = stored[n], it.State != ""
				items = append(items, it)
			}
			return items
		}
		run := origin.open()
		require.NoError(t, origin.Put(origin.ctx, run, batch()))
		early := origin.latest().Ledger.Position
		for range 3 {
			require.NoError(t, origin.Put(origin.ctx, run, batch()))
		}
		// A replica dies with its claim.
		run = origin.latest()
		require.NoError(t, origin.Save(origin.ctx, run, origin.claim(run, 1), batch()))

		before, err := origin.Revision(origin.ctx)
		require.NoError(t, err)
		scratch, forked := origin.fork()
		require.Equal(t, origin.readings(origin.bucket, early), origin.readings(forked, early))
		later := [][]*tracking.Item{batch(), batch()}
		goOn := func(r rig) {
			run := r.open()
			for _, items := range later {
				require.NoError(t, r.Put(r.ctx, run, items))
			}
		}
		goOn(scratch)
		after, err := origin.Revision(origin.ctx)
		require.NoError(t, err)
		require.Equal(t, before, after)
		goOn(origin)
		for _, from := range []Position{{}, early} {
			require.Equal(t, origin.readings(origin.bucket, from), origin.readings(forked, from), "seed %d", seed)
		}
	}
}

func TestAForkFailsOnceItsOriginIsCompacted(t *testing.T) {
	origin := newRig(t)
	run := origin.open()
	for version := range byte(3) {
		origin.put(run, version+1, 1)
	}
	_, forked := origin.fork()
	origin.compact()
	require.ErrorIs(t, forked.Glance(origin.ctx, func(Change) error { return nil }), errOriginCompacted)
}
