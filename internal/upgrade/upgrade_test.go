package upgrade

import (
	"archive/zip"
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A rig is a server on the state folder in testdata/format1.zip, which commit 679d9d4 wrote against an API.
//
// The migration "finished" ran twice, and one request of its second run was cut off. In the first run of "killed", item 2 wrote
// over a value of 40 kB, item 5 was rejected with a payload of 1.1 MB, and a row had no identity. The second updated item 1 and was
// refused a prune of item 6. The third got kill -9 once the API had stored items 3 and 7, and before it answered.
// The zip also has the definition and sources, the API's records.json, and the export.jsonl that the same binary made then.
type rig struct {
	t      *testing.T
	ctx    context.Context
	dir    string
	server *server.Server
}

func newRig(t *testing.T, users ...*server.User) rig {
	t.Parallel()
	fixture, err := zip.OpenReader("testdata/format1.zip")
	require.NoError(t, err)
	defer fixture.Close()
	r := rig{t: t, ctx: t.Context(), dir: t.TempDir()}
	require.NoError(t, os.CopyFS(r.dir, fixture))
	r.server, err = server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: filepath.Join(r.dir, ".jetferry", broker.StoreName), Users: users,
	})
	require.NoError(t, err)
	r.server.Start()
	t.Cleanup(func() {
		r.server.Shutdown()
		r.server.WaitForShutdown()
	})
	require.True(t, r.server.ReadyForConnections(time.Minute))
	return r
}

// A process has one migration open. Everything that it sends passes through beforeWrite.
type process struct {
	upgrader
	conn        *broker.Conn
	server      *server.Server
	beforeWrite func([]byte)
}

func (p *process) Dial(string, string) (net.Conn, error) {
	conn, err := p.server.InProcessConn()
	return watchedConn{conn, p}, err
}

type watchedConn struct {
	net.Conn
	process *process
}

func (c watchedConn) Write(data []byte) (int, error) {
	c.process.beforeWrite(data)
	return c.Conn.Write(data)
}

// SetWriteDeadline does nothing, so that what a frozen process was sending arrives once it wakes.
func (watchedConn) SetWriteDeadline(time.Time) error { return nil }

func (r rig) start(migration string, ttl time.Duration, beforeWrite func([]byte)) *process {
	p := &process{server: r.server, beforeWrite: beforeWrite}
	conn, err := broker.Connect(r.ctx, broker.Options{URL: "nats://test", Dialer: p, Namespace: "jetferry", User: "service"})
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	p.conn, p.migration = conn, migration
	p.heartbeat, err = lease.Start(r.ctx, conn, "test", "", ttl)
	require.NoError(r.t, err)
	r.t.Cleanup(p.heartbeat.Close)
	p.large, err = conn.Large(r.ctx, migration)
	require.NoError(r.t, err)
	p.store, err = kv.Open(r.ctx, conn, p.large, migration)
	require.NoError(r.t, err)
	p.values = kv.Values(p.store)
	return p
}

func (r rig) open(migration string) *process { return r.start(migration, time.Minute, func([]byte) {}) }

func (p *process) upgrade(ctx context.Context) error {
	return Bucket(ctx, p.migration, p.store, p.large, p.heartbeat)
}

// A step is a request of the upgrade that changes something.
var step = regexp.MustCompile(`PUB (\$KV\.jetferry_|\$O\.|\$JS\.API\.STREAM\.(UPDATE|PURGE))\S*`)

// freeze upgrades "killed" in a process that stands still just before the step that at picks. finish wakes it, and waits for its end.
func (r rig) freeze(at func(step string) bool) (finish func() error) {
	var mu sync.Mutex
	frozen, thawed, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	signal, thaw := sync.OnceFunc(func() { close(frozen) }), sync.OnceFunc(func() { close(thawed) })
	p := r.start("killed", 500*time.Millisecond, func(data []byte) {
		mu.Lock()
		defer mu.Unlock()
		if found := step.Find(data); found != nil && at(string(found)) {
			signal()
			<-thawed
		}
	})
	r.t.Cleanup(thaw)
	go func() { result <- p.upgrade(r.ctx) }()
	select {
	case <-frozen:
	case err := <-result:
		r.t.Fatalf("the upgrade ended before that step: %v", err)
	}
	return func() error {
		thaw()
		return <-result
	}
}

// requireWhole compares "killed" with what the first release exported of it.
func (r rig) requireWhole(store kv.Store) *kv.Run {
	export, err := os.ReadFile(filepath.Join(r.dir, "export.jsonl"))
	require.NoError(r.t, err)
	want, migration := map[string]string{}, ""
	var exported *kv.Run
	for text := range bytes.Lines(export) {
		var line struct {
			Migration string
			Run       *kv.Run
			Item      struct{ Tracking *tracking.Item }
			Intent    []struct{ Tracking *tracking.Item }
		}
		require.NoError(r.t, json.Unmarshal(text, &line, json.MatchCaseInsensitiveNames(true)))
		if line.Run != nil {
			migration, exported = line.Migration, line.Run
		}
		for _, it := range append(line.Intent, line.Item) {
			if it.Tracking != nil && migration == "killed" {
				want[it.Tracking.Token()] = r.jsonOf(it.Tracking)
			}
		}
	}
	got := map[string]string{}
	require.NoError(r.t, store.Scan(r.ctx, func(change kv.Change) error {
		require.NotContains(r.t, got, change.Token)
		got[change.Token] = r.jsonOf(change.Tracking)
		return nil
	}))
	require.Len(r.t, want, 8)
	require.Equal(r.t, want, got)

	run, err := store.Run(r.ctx)
	require.NoError(r.t, err)
	monitor := store.Monitor(run)
	require.NoError(r.t, monitor.Sync(r.ctx))
	require.Len(r.t, monitor.Held(), 2)
	require.Equal(r.t, exported.Counts, monitor.Summed().Counts)
	require.Equal(r.t, exported.State, run.State)
	history, err := store.History(r.ctx)
	require.NoError(r.t, err)
	require.Len(r.t, history, 2)
	return run
}

func (r rig) jsonOf(t *tracking.Item) string {
	data, err := json.Marshal(t, json.Deterministic(true))
	require.NoError(r.t, err)
	return string(data)
}

func (r rig) requireUpgraded(p *process) {
	run := r.requireWhole(p.store)
	require.Equal(r.t, format.Current, run.V)
	require.Equal(r.t, kv.Stopped, run.Phase)
	keys, err := p.values.Subjects(r.ctx, p.values.Subject(">"))
	require.NoError(r.t, err)
	for _, key := range keys {
		require.Regexp(r.t, `^\$KV\.jetferry_killed\.(run\.(state|fence)|history\.\d|seg\.0\.[123])$`, key)
	}
}

// To the others a frozen process is one that was killed, except that it wakes.
func TestAnUpgradeThatStopsAtAnyStepIsFinishedByTheNext(t *testing.T) {
	r := newRig(t)
	var mu sync.Mutex
	steps := map[string]bool{}
	p := r.start("killed", time.Minute, func(data []byte) {
		mu.Lock()
		defer mu.Unlock()
		// The name of an object's chunk differs each time.
		if found := step.Find(data); found != nil && !bytes.Contains(found, []byte(".C.")) {
			steps[string(found)] = true
		}
	})
	require.NoError(t, p.upgrade(r.ctx))
	r.requireUpgraded(p)
	mu.Lock()
	defer mu.Unlock()
	// Of the different steps, the run is stored twice and the purge has several parts.
	require.Len(t, steps, 9)
	for n := range len(steps) + len(obsolete) {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			r, left := newRig(t), n
			finish := r.freeze(func(string) bool {
				left--
				return left == -1
			})
			next := r.open("killed")
			require.NoError(t, next.upgrade(r.ctx))
			r.requireUpgraded(next)
			require.NoError(t, finish())
			r.requireUpgraded(next)
		})
	}
}

func TestProcessesThatStartTogetherAllGetTheUpgrade(t *testing.T) {
	r := newRig(t)
	all := []*process{r.open("killed"), r.open("killed"), r.open("killed")}
	var group sync.WaitGroup
	for _, p := range all {
		group.Go(func() { assert.NoError(t, p.upgrade(r.ctx)) })
	}
	group.Wait()
	r.requireUpgraded(all[0])
}

func TestAFrozenReplicaOfTheEarlierReleaseStoresNothing(t *testing.T) {
	r := newRig(t)
	old := r.open("killed")
	run, err := old.run(r.ctx)
	require.NoError(t, err)
	claims, err := old.claims(r.ctx, run)
	require.NoError(t, err)
	fence, err := old.values.Last(r.ctx, old.values.Subject(fenceKey))
	require.NoError(t, err)
	held := []*broker.Message{&run.message, &fence}
	for _, claim := range claims {
		if claim.Holder != nil {
			held = append(held, claim.message)
		}
	}
	require.Len(t, held, 4)
	requireFenced := func() {
		for _, m := range held {
			_, err := old.values.Commit(r.ctx, broker.If(old.values.DeleteMsg("item.1"), m.Subject, m.Seq))
			require.ErrorIs(t, err, kv.ErrConflict, m.Subject)
		}
	}
	finish := r.freeze(regexp.MustCompile(`\.seg\.`).MatchString)
	requireFenced()
	assert.True(t, r.open("killed").values.MarkedCurrent())
	require.NoError(t, finish())
	requireFenced()
	r.requireUpgraded(old)
}

func TestARequestThatMayStillLandIsKept(t *testing.T) {
	r := newRig(t)
	p := r.open("finished")
	require.NoError(t, p.upgrade(r.ctx))
	run, err := p.store.Run(r.ctx)
	require.NoError(t, err)
	assert.Equal(t, kv.Done, run.Phase)
	assert.EqualValues(t, 1000, run.Ledger.Late.TimeoutMS)
	assert.WithinRange(t, run.Ledger.Late.Stored, run.Opened, run.Ended)
}

func TestOldKeysThatComeBackAreIgnoredAndPurged(t *testing.T) {
	r := newRig(t)
	p := r.open("killed")
	old, err := p.values.Last(r.ctx, p.values.Subject("item.3"))
	require.NoError(t, err)
	require.NoError(t, p.upgrade(r.ctx))
	_, err = p.values.Commit(r.ctx, &nats.Msg{Subject: old.Subject, Data: old.Data})
	require.NoError(t, err)
	// A key that comes back is never the last message.
	_, err = p.values.Commit(r.ctx, p.values.DeleteMsg(fenceKey))
	require.NoError(t, err)
	r.requireWhole(p.store)
	require.NoError(t, r.open("killed").upgrade(r.ctx))
	r.requireUpgraded(p)
}

func TestADamagedBucketIsRefusedAndLeftAsItIs(t *testing.T) {
	for lost, want := range map[string]string{
		"item.4": "run 3 left 8 items, and the bucket has 7", "intent.1": "the intent of batch 1 is missing",
		runKey: "its bucket has no run.state", "objects": "the object store lacks the value of",
	} {
		t.Run(lost, func(t *testing.T) {
			r := newRig(t)
			p := r.open("killed")
			before, err := p.values.State(r.ctx)
			require.NoError(t, err)
			require.NoError(t, p.values.Purge(r.ctx, p.values.Subject(lost), before.LastSeq))
			require.NoError(t, p.large.DeleteWhere(r.ctx, "killed/", func(string) bool { return lost == "objects" }))
			err = p.upgrade(r.ctx)
			require.ErrorIs(t, err, kv.ErrDamaged)
			require.ErrorContains(t, err, want)
			r.requireUnchanged(before.LastSeq)
		})
	}
}

func (r rig) requireUnchanged(lastSeq uint64) {
	values := r.open("killed").values
	state, err := values.State(r.ctx)
	require.NoError(r.t, err)
	require.Equal(r.t, lastSeq, state.LastSeq)
	require.False(r.t, values.MarkedCurrent())
}

func TestACopyIsWholeAndLeavesTheBucketAsItIs(t *testing.T) {
	r := newRig(t)
	p := r.open("killed")
	before, err := p.values.State(r.ctx)
	require.NoError(t, err)
	_, err = p.store.Run(r.ctx)
	require.ErrorContains(t, err, "stored format 1")
	var copies Copies
	copied, err := copies.Of(r.ctx, "killed", p.store, p.large)
	require.NoError(t, err)
	assert.Equal(t, kv.Sealed, r.requireWhole(copied).Phase)
	r.requireUnchanged(before.LastSeq)

	_, err = p.values.Commit(r.ctx, p.values.DeleteMsg("item.1"))
	require.NoError(t, err)
	_, err = copied.Revision(r.ctx)
	require.ErrorIs(t, err, errChanged)
	copies.Close()
	assert.NoDirExists(t, copies.dir)
}

func TestAUserWhoMayNotUpgradeIsToldWhoMay(t *testing.T) {
	r := newRig(t, &server.User{Username: "service", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.UPDATE.*"}}}})
	require.ErrorContains(t, r.open("killed").upgrade(r.ctx), "Run `jetferry status` once as the ADMIN user")
}

func TestALiveProcessOfTheEarlierReleaseIsNamed(t *testing.T) {
	r := newRig(t)
	conn := r.open("killed").conn
	ctx, end := context.WithCancel(r.ctx)
	beat := func() error {
		_, err := conn.JS.Publish(ctx, "$KV.jetferry-control.replica.a", []byte(`{"v":1,"id":"a","host":"h","pid":7,"program":"processor","lease_ms":15000}`))
		return err
	}
	require.NoError(t, beat())
	var beating sync.WaitGroup
	beating.Go(func() {
		for retry.Sleep(ctx, 20*time.Millisecond) == nil {
			_ = beat()
		}
	})
	err := RefuseEarlierRelease(r.ctx, conn)
	end()
	beating.Wait()
	require.ErrorContains(t, err, "processor on h (pid 7); end all its processes")
	// Its heartbeat stays, as after a kill. One more beat may still be on its way.
	require.Eventually(t, func() bool { return RefuseEarlierRelease(r.ctx, conn) == nil }, time.Minute, time.Millisecond)
}
