package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (p *project) discoverer(args ...string) *process {
	return p.start("discoverer", append(args, "--json")...)
}

// awaitRun waits until the latest run is of this kind and in this state.
func (p *project) awaitRun(kind, state string) (run runStatus) {
	p.t.Helper()
	await(p.t, "a "+kind+" run that is "+state, func() bool {
		run = p.latestRun()
		return run.Kind == kind && run.State == state
	})
	return run
}

func TestServicesMigrateAndRollBackOnCommand(t *testing.T) {
	t.Parallel()
	document, want := people(500, "a")
	r := newRig(t, document)
	nats := r.onNATS()
	r.api.set("1", `{"id":1,"name":"theirs"}`)
	original := r.api.all()
	// Only the discoverer needs the source's variables.
	services := &project{t, r.dir, slices.DeleteFunc(slices.Clone(r.env), func(v string) bool { return strings.HasPrefix(v, "SOURCE=") })}
	processors := []*process{services.serve("processor"), services.serve("processor")}
	rollbacker := services.serve("rollbacker")
	services.discoverer().wait().exits(2).says("SOURCE is not set")

	r.discoverer().wait().is(0, counts{"created": 499, "updated": 1})
	assert.Equal(t, want, r.api.all())
	assert.Equal(t, 500, r.api.count(http.MethodPut))
	bucket, err := nats.KeyValue(t.Context(), "jetferry_m")
	require.NoError(t, err)
	entry, err := bucket.Get(t.Context(), "run.state")
	require.NoError(t, err)
	assert.Contains(t, string(entry.Value()), `{"v":2,"number":1,`)

	bad := []string{"", "all", `{}`, `{"all":false}`, `{"ids":[]}`, `{"all":true,"run":1}`, `{"all":true,"dry":true}`, `{"force":true}`, `{"run":99}`}
	for _, body := range bad {
		nats.command(body)
	}
	nats.command(`{"ids":["2",3]}`)
	rollbacker.awaitLog("deleted=2")
	assert.Equal(t, len(bad), strings.Count(rollbacker.stderr.String(), "command refused"))
	assert.Len(t, r.api.all(), 498)
	nats.command(`{"all":true}`)
	rollbacker.awaitLog("deleted=497 restored=1")
	assert.Equal(t, original, r.api.all())

	for _, service := range append(processors, rollbacker) {
		service.signal(syscall.SIGTERM)
		service.wait().exits(0)
	}
	assert.Empty(t, r.status().Replicas)
}

func TestAnOldCommandIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	nats := r.onNATS()
	r.jetferry("run").exits(0)
	rollbacker := r.serve("rollbacker")
	nats.command(`{"all":true}`)
	rollbacker.awaitLog("deleted=1")
	rollbacker.kill()
	r.jetferry("run").is(0, counts{"created": 1})

	// Without its consumer, the stream delivers every command again.
	require.NoError(t, nats.DeleteConsumer(t.Context(), "jetferry-rollback", "rollback-m"))
	r.serve("rollbacker").awaitLog("published before the latest run")
	assert.Len(t, r.api.all(), 1)
}

func TestARollbackerForAnotherDestinationLeavesTheCommand(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	nats := r.onNATS()
	r.jetferry("run").exits(0)
	stranger := r.with("API=" + newAPI(t).URL).serve("rollbacker")
	nats.command(`{"all":true}`)
	stranger.awaitLog("not those of the latest run")
	stranger.signal(syscall.SIGTERM)
	stranger.wait().exits(0)
	r.serve("rollbacker").awaitLog("deleted=1")
}

func TestAKilledRollbackerIsSucceeded(t *testing.T) {
	t.Parallel()
	document, _ := people(200, "a")
	r := quickRig(t, document, "to concurrency: 2")
	nats := r.onNATS()
	r.project = r.with("JETFERRY_LEASE=2s")
	r.jetferry("run").exits(0)
	release := r.api.holdAfter(50)
	defer release()
	first := r.serve("rollbacker")
	nats.command(`{"all":true}`)
	await(t, "deletes", func() bool { return r.api.count(http.MethodDelete) > 50 })
	first.kill()
	release()
	r.serve("rollbacker")
	r.awaitRun("rollback", "done")
	assert.Empty(t, r.api.all())
}

func TestAWriteLongerThanTheLeaseIsMadeOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	r.onNATS()
	r.project = r.with("JETFERRY_LEASE=2s", "TIMEOUT=1m")
	r.api.onPut(func(c *call) {
		time.Sleep(5 * time.Second)
		c.apply()
	})
	r.serve("processor")
	r.serve("processor")
	r.discoverer().wait().is(0, counts{"created": 1})
	assert.Equal(t, 1, r.api.count(http.MethodPut))
}

func TestReplicasJoinAndLeave(t *testing.T) {
	t.Parallel()
	document, want := people(400, "a")
	r := newRig(t, document, "to concurrency: 2")
	r.onNATS()
	r.project = r.with("TIMEOUT=2m")
	release := r.api.holdAfter(20)
	defer release()
	first := r.serve("processor")
	discoverer := r.discoverer()
	r.api.awaitWrites(t, 22)
	var replicas string
	await(t, "status to show the work", func() bool {
		replicas = fmt.Sprint(r.status().Replicas)
		return strings.Contains(replicas, "leading migrate run 1 of m")
	})
	assert.Contains(t, replicas, fmt.Sprint(first.cmd.Process.Pid))

	first.signal(syscall.SIGTERM)
	first.awaitLog("stopping")
	release()
	first.wait().exits(0)
	assert.Less(t, len(r.api.all()), 400)
	r.serve("processor")
	// No timeout is waited out and nothing is written twice, since the first settled its part.
	discoverer.wait().is(0, counts{"created": 400})
	assert.Equal(t, want, r.api.all())
	assert.Equal(t, 400, r.api.count(http.MethodPut))
}

func TestAReplicaWithAnotherDefinitionTakesNoWork(t *testing.T) {
	t.Parallel()
	document, want := people(100, "a")
	r, elsewhere := newRig(t, document), newAPI(t)
	r.onNATS()
	stranger := r.with("API=" + elsewhere.URL).serve("processor")
	r.discoverer().wait().is(1, counts{"pending": 100}).says("no replica has this definition")
	stranger.awaitLog("taking no work")

	r.serve("processor")
	r.discoverer().wait().is(0, counts{"created": 100})
	assert.Equal(t, want, r.api.all())
	assert.Zero(t, elsewhere.count(http.MethodGet))
}

func TestPauseResumeAndStop(t *testing.T) {
	t.Parallel()
	document, want := people(3000, "a")
	r := newRig(t, document, "to rate: 50/s", "to owned: true")
	r.onNATS()
	r.serve("processor")
	discoverer := r.discoverer()
	r.api.awaitWrites(t, 10)

	r.jetferry("pause").exits(0)
	writes := r.api.count(http.MethodPut)
	assert.Equal(t, "paused", r.latestRun().State)
	r.jetferry("status").is(0, counts{"migrated": writes, "pending": 3000 - writes})
	time.Sleep(time.Second)
	assert.Equal(t, writes, r.api.count(http.MethodPut))

	r.jetferry("resume", "m").exits(0)
	r.api.awaitWrites(t, writes+10)
	r.jetferry("stop").exits(0)
	writes = r.api.count(http.MethodPut)
	discoverer.wait().is(1, counts{"created": writes, "pending": 3000 - writes}).says("jetferry stop")

	r.define(rigDefinition("to owned: true"))
	r.jetferry("run").is(0, counts{"unchanged": writes, "created": 3000 - writes})
	assert.Equal(t, want, r.api.all())
}

func TestABatchThatWasReadingWritesNothingInAPause(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	r.project = r.with("TIMEOUT=2m")
	reading, paused := make(chan struct{}, 10), make(chan struct{})
	r.api.on(func(c *call) {
		reading <- struct{}{}
		<-paused
		c.apply()
	})
	run := r.start("jetferry", "run", "--json")
	<-reading
	result := r.jetferry("pause")
	close(paused)
	result.exits(0)
	time.Sleep(time.Second)
	assert.Zero(t, r.api.count(http.MethodPut))
	r.jetferry("resume").exits(0)
	run.wait().is(0, counts{"created": 1})
}

// arrivals notes when each request reaches the api.
func (a *api) arrivals(answer func(c *call, n int)) (times func() []time.Time) {
	var mu sync.Mutex
	var seen []time.Time
	a.on(func(c *call) {
		mu.Lock()
		seen = append(seen, time.Now())
		n := len(seen)
		mu.Unlock()
		answer(c, n)
	})
	return func() []time.Time {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func TestTheRateHoldsOverAllReplicas(t *testing.T) {
	t.Parallel()
	document, _ := people(40, "a")
	r := newRig(t, document, "to rate: 30/s", "to concurrency: 2")
	r.onNATS()
	for range 3 {
		r.serve("processor")
	}
	arrivals := r.api.arrivals(func(c *call, _ int) { c.apply() })
	start := time.Now()
	r.discoverer().wait().is(0, counts{"created": 40})
	// A lower bound, which no slow machine can break. Reads count too.
	require.GreaterOrEqual(t, len(arrivals()), 120)
	for i, at := range arrivals() {
		require.GreaterOrEqual(t, at.Sub(start), time.Duration(i-1)*time.Second/30, "request %d", i)
	}
}

func TestRetryAfterHoldsEveryReplica(t *testing.T) {
	t.Parallel()
	document, _ := people(100, "a")
	r := newRig(t, document, "to owned: true", "to concurrency: 1")
	nats := r.onNATS()
	held, err := nats.Conn().SubscribeSync("$KV.jetferry-control.hold.>")
	require.NoError(t, err)
	arrivals := r.api.arrivals(func(c *call, n int) {
		if n > 1 {
			c.apply()
			return
		}
		c.ResponseWriter.Header().Set("Retry-After", time.Now().Add(6*time.Second).UTC().Format(http.TimeFormat))
		c.refuse(http.StatusTooManyRequests, "")
	})
	r.serve("processor")
	discoverer := r.discoverer()
	_, err = held.NextMsg(patience)
	require.NoError(t, err)
	r.serve("processor")
	discoverer.wait().is(0, counts{"created": 100})
	// The first replica's other worker may have had one request under way.
	assert.GreaterOrEqual(t, arrivals()[2].Sub(arrivals()[0]), 4*time.Second)
}

func TestNoWaitStagesASourceInAQueueThatFills(t *testing.T) {
	t.Parallel()
	document, want := people(300, "a")
	r := newRig(t, document, "to owned: true")
	nats := r.onNATS()
	r.project = r.with("JETFERRY_QUEUE_SIZE=64KiB")
	r.discoverer("--no-wait").wait().is(0, counts{"pending": 300})
	r.jetferry("status").is(0, counts{"pending": 300})
	processor := r.serve("processor")
	r.awaitRun("migrate", "done")
	assert.Equal(t, want, r.api.all())
	processor.signal(syscall.SIGTERM)
	processor.wait().exits(0)

	document, want = people(1200, "b")
	r.feed.set(document)
	discoverer := r.discoverer("--no-wait")
	discoverer.awaitLog("the queue is full")
	r.serve("processor")
	assert.Equal(t, 1200, discoverer.wait().exits(0).summary()[0]["read"])
	r.awaitRun("migrate", "done")
	assert.Equal(t, want, r.api.all())
	await(t, "an empty queue", func() bool { return len(nats.messages("jetferry-items")) == 0 })
}

func TestAPurgedQueueEndsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	nats := r.onNATS()
	discoverer := r.discoverer()
	discoverer.awaitLog("waiting for a processor")
	stream, err := nats.Stream(t.Context(), "jetferry-items")
	require.NoError(t, err)
	require.NoError(t, stream.Purge(t.Context()))
	discoverer.wait().is(1, counts{"pending": 1}).says("removed from the queue")
}

func get(t testing.TB, url string) (int, string) {
	resp, err := http.Get(url)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

// listening gives the URL of a service that was started with --listen.
func (p *process) listening() string {
	p.awaitLog("listening")
	return "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.stderr.String())
}

func TestMetricsAndJSONLogs(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`, "to owned: true")
	r.onNATS()
	r.project = r.with("JETFERRY_LISTEN=127.0.0.1:0", "JETFERRY_LOG_FORMAT=json")
	discoverer := r.discoverer()
	discoverer.awaitLog("waiting for a processor")
	_, metrics := get(t, discoverer.listening()+"/metrics")
	assert.Contains(t, metrics, `jetferry_queue_batches{migration="m",queue="items"} 1`)

	r.api.arrivals(func(c *call, n int) {
		if status := map[bool]int{true: 503, false: 400}[n == 1]; n == 1 || c.id == "2" {
			c.refuse(status, "")
		} else {
			c.apply()
		}
	})
	processor := r.serve("processor")
	for line := range strings.Lines(discoverer.wait().exits(3).stderr + processor.stderr.String()) {
		assert.Regexp(t, `^\{"time":.*"msg":.*\}\n$`, line)
	}
	await(t, "the metrics", func() bool {
		_, metrics = get(t, processor.listening()+"/metrics")
		return strings.Count(metrics, "jetferry_items_total{") == 2
	})
	for _, line := range []string{
		`jetferry_items_total{migration="m",outcome="created"} 1`,
		`jetferry_items_total{migration="m",outcome="failed"} 1`,
		`jetferry_destination_retries_total{destination="api",migration="m"} 1`,
		`jetferry_destination_request_seconds_count{destination="api",migration="m",operation="write"} 3`,
	} {
		assert.Contains(t, metrics, line)
	}
	r.jetferry("probe", r.serve("rollbacker").listening()+"/readyz").exits(0)
	r.jetferry("probe", processor.listening()+"/nothing").exits(1)
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	nats := r.onNATS()
	r.jetferry("run").exits(0)
	for key, commands := range map[string][][]string{"seg.0.1": {{"run"}, {"rollback", "m"}, {"items", "m"}}, "run.state": {{"run"}, {"status"}, {"forget", "m", "--yes"}}} {
		subject := "$KV.jetferry_m." + key
		stored := must(must(nats.Stream(t.Context(), "KV_jetferry_m")).GetLastMsgForSubject(t.Context(), subject))
		must(nats.Publish(t.Context(), subject, []byte(`{"v":3,"slot":{"new":"shape"}}`)))
		for _, args := range commands {
			r.jetferry(args...).exits(1).says("format 3", "upgrade jetferry")
		}
		must(nats.Publish(t.Context(), subject, stored.Data))
	}
	assert.Len(t, r.api.all(), 1)

	_, err := nats.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "other_m"})
	require.NoError(t, err)
	r.jetferry("run", "--namespace", "other").exits(1).says("not made for this namespace")
}

func TestNamespacesShareAServer(t *testing.T) {
	t.Parallel()
	a, b := newRig(t, `[{"id":1}]`), newRig(t, `[{"id":1},{"id":2}]`)
	nats := a.onNATS()
	b.project = b.with("NATS_URL="+nats.Conn().ConnectedUrl(), "JETFERRY_NAMESPACE=team-b")
	for _, r := range []rig{a, b} {
		r.serve("processor")
	}
	a.discoverer().wait().is(0, counts{"created": 1})
	b.discoverer().wait().is(0, counts{"created": 2})
	b.jetferry("rollback", "m").is(0, counts{"deleted": 2})
	assert.Len(t, a.api.all(), 1)
	assert.Len(t, a.status().Replicas, 1)
}
