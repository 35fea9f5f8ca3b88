package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

// killAtWrite runs a command and kills it at its first write, which the api then applies or not.
func (r rig) killAtWrite(applied bool, args ...string) {
	r.t.Helper()
	victim := make(chan *process, 1)
	var once sync.Once
	handled := make(chan struct{})
	r.api.on(func(c *call) {
		if c.Method == http.MethodGet {
			c.apply()
			return
		}
		once.Do(func() {
			if (<-victim).kill(); applied {
				c.apply()
			}
			close(handled)
		})
	})
	proc := r.start("jetferry", args...)
	victim <- proc
	proc.wait().exits(-1)
	<-handled
	r.api.on(nil)
}

func quickRig(t *testing.T, document string, settings ...string) rig {
	r := newRig(t, document, settings...)
	r.project = r.with("TIMEOUT=1s")
	return r
}

func TestAWriteWithNoReplyIsUndone(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		r := quickRig(t, `[{"id":1}]`, "to retries: 1")
		r.api.onPut(func(c *call) {
			r.api.set(c.id, c.body)
			<-c.Context().Done()
		})
		r.jetferry("run").is(3, counts{"failed": 1}).says("unavailable", "timeout")
		r.jetferry("rollback", "m").is(0, counts{"deleted": 1})
		assert.Empty(t, r.api.all())

		r.killAtWrite(true, "run")
		require.Len(t, r.api.all(), 1)
		r.jetferry("status").is(0, counts{"pending": 1})
		r.jetferry("rollback", "m", "--plan").is(0, counts{"deleted": 1})
		assert.Equal(t, "pending", r.items("m")[0].State)
		r.jetferry("rollback", "m").is(0, counts{"deleted": 1})
		assert.Empty(t, r.api.all())
	})
}

func TestKillsLeaveNoFalseConflict(t *testing.T) {
	t.Parallel()
	const theirs = `{"id":1,"v":"theirs"}`
	version := func(v string) string { return `{"id":1,"v":"` + v + `"}` }
	for name, kills := range map[string]func(r rig, applied bool){
		"during a rollback": func(r rig, applied bool) { r.killAtWrite(applied, "rollback", "m") },
		"during A to B": func(r rig, applied bool) {
			r.feed.set("[" + version("B") + "]")
			r.killAtWrite(applied, "run")
		},
		"during two updates": func(r rig, applied bool) {
			r.feed.set("[" + version("B") + "]")
			r.killAtWrite(true, "run")
			r.feed.set("[" + version("C") + "]")
			r.killAtWrite(applied, "run")
		},
	} {
		for _, before := range []string{"", theirs} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				r := quickRig(t, "["+version("A")+"]")
				r.api.set("1", before)
				original := r.api.all()
				r.jetferry("run").exits(0)
				for _, applied := range []bool{true, false} {
					kills(r, applied)
					r.feed.set("[" + version("A") + "]")
					r.jetferry("run").is(0, counts{"updated": 1})
					assert.Equal(t, records{"1": version("A")}, r.api.all())
				}
				r.jetferry("rollback", "m").exits(0)
				assert.Equal(t, original, r.api.all())
			})
		}
	}
}

func TestWritesThatLandAfterAKillAreUndone(t *testing.T) {
	t.Parallel()
	document, _ := people(8, "a")
	r := newRig(t, document, "to owned: true")
	r.project = r.with("TIMEOUT=4s")
	killed := make(chan struct{})
	var landed atomic.Int32
	r.api.onPut(func(c *call) {
		<-killed
		time.Sleep(time.Second)
		c.apply()
		landed.Add(1)
	})
	run := r.start("jetferry", "run")
	await(t, "all writes", func() bool { return r.api.count(http.MethodPut) == 8 })
	run.kill()
	close(killed)
	r.jetferry("rollback", "m").is(0, counts{"deleted": 8})
	await(t, "all writes to land", func() bool { return landed.Load() == 8 })
	assert.Empty(t, r.api.all())
}

// holdAfter holds the writes after the first n until release is called, and then makes each take a moment.
func (a *api) holdAfter(n int32) (release func()) {
	var writes atomic.Int32
	released := make(chan struct{})
	a.on(func(c *call) {
		if c.Method != http.MethodGet && writes.Add(1) > n {
			<-released
			time.Sleep(5 * time.Millisecond)
		}
		c.apply()
	})
	return sync.OnceFunc(func() { close(released) })
}

func (a *api) awaitWrites(t *testing.T, n int) {
	await(t, "writes", func() bool { return a.count(http.MethodPut)+a.count(http.MethodDelete) >= n })
}

func TestCtrlCSettlesWhatIsInFlight(t *testing.T) {
	t.Parallel()
	document, want := people(600, "a")
	r := newRig(t, document, "to concurrency: 2")
	release := r.api.holdAfter(40)
	defer release()
	run := r.start("jetferry", "run", "--json")
	r.api.awaitWrites(t, 42)
	run.signal(syscall.SIGINT)
	run.awaitLog("stopping")
	release()

	written := run.wait().exits(130).summary()[0]["created"]
	assert.Len(t, r.api.all(), written)
	assert.Len(t, r.items("m"), written)
	r.jetferry("run").is(0, counts{"unchanged": written, "created": 600 - written})
	assert.Equal(t, want, r.api.all())
	assert.Equal(t, 600, r.api.count(http.MethodPut))
}

func TestOtherCommandsAttachToTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	document, _ := people(3000, "a")
	r := newRig(t, document, "to concurrency: 2")
	r.project = r.with("TIMEOUT=2m")
	release := r.api.holdAfter(100)
	defer release()
	run := r.start("jetferry", "run", "--json")
	r.api.awaitWrites(t, 102)

	assert.Positive(t, r.jetferry("status").exits(0).summary()[0]["migrated"])
	r.jetferry("run").exits(1).says("run 1 is live", "pid")
	// The rollback ends the run, and with it the server that it is attached to.
	rollback := r.start("jetferry", "rollback", "m", "--json")
	await(t, "the rollback to open", func() bool { return r.latestRun().Kind == "rollback" })
	release()
	run.wait().exits(1).says("rollback run took over")
	rollback.wait().exits(0)
	assert.Empty(t, r.api.all())
	r.jetferry("status").is(0, counts{})
}
