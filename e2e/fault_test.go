package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

var (
	schedules = flag.Int("schedules", 3, "schedules of the fault test; any three in a row hold every fault")
	clusters  = flag.Int("clusters", 1, "clusters that share the schedules of the fault test")
)

const (
	faultItems   = 120
	faultLease   = 2 * time.Second
	faultTimeout = 2 * time.Second
)

// A fault is something that goes wrong in the middle of a run or a rollback.
type fault struct {
	name   string
	inject func(*schedule)
}

var faults = []fault{
	{"kill a worker", func(s *schedule) { s.replace(s.victim()) }},
	{"kill the stream leader", (*schedule).killLeader},
	{"freeze a worker", (*schedule).freeze},
	{"kill the run's leader", (*schedule).killRunLeader},
	{"cut a worker off", (*schedule).cutOff},
	{"restart the cluster", (*schedule).restartCluster},
	{"race a rollback", (*schedule).raceRollback},
}

// TestFaults takes a migration through a run, an update and a rollback on a three-node cluster,
// with faults in each, and checks the destination and the counts after each.
func TestFaults(t *testing.T) {
	t.Parallel()
	var next atomic.Int32
	for i := range *clusters {
		t.Run(fmt.Sprint("cluster ", i), func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			for n := int(next.Add(1)) - 1; n < *schedules; n = int(next.Add(1)) - 1 {
				t.Run(fmt.Sprint("seed ", *seed+uint64(n)), func(t *testing.T) { runSchedule(t, c, *seed+uint64(n)) })
			}
		})
	}
}

// A replica is a service process behind its own proxy.
type replica struct {
	*process
	program string
	proxy   *proxy
	// ailing says that it is frozen or cut off.
	ailing bool
}

type schedule struct {
	rig
	t         *testing.T
	random    *rand.Rand
	cluster   *cluster
	nats      client
	namespace string
	original  records

	replicas   []*replica
	discoverer *process
	// undoing says that a rollback command is out, and runs how many runs have been checked.
	undoing bool
	runs    int
	// heal ends the faults that outlast their phase.
	heal []func()
}

func runSchedule(t *testing.T, c *cluster, seed uint64) {
	s := &schedule{t: t, random: rand.New(rand.NewPCG(seed, 1)), cluster: c, nats: connect(t, c.url()), namespace: fmt.Sprint("s", seed)}
	t.Cleanup(s.dropStreams)
	s.rig = newRig(t, "", "to concurrency: 2", "to retries: 20")
	s.project = s.with("NATS_URL="+c.url(), "JETFERRY_REPLICAS=3", "JETFERRY_NAMESPACE="+s.namespace,
		fmt.Sprint("JETFERRY_LEASE=", faultLease), fmt.Sprint("TIMEOUT=", faultTimeout))
	for id := 3; id <= faultItems; id += 3 {
		s.api.set(strconv.Itoa(id), fmt.Sprintf(`{"id":%d,"name":"theirs"}`, id))
	}
	s.original = s.api.all()
	s.api.on(func(c *call) {
		arrived := time.Now()
		if c.Method != http.MethodGet {
			// Slow enough that writes are in flight at every fault, and land after their sender's death.
			time.Sleep(40 * time.Millisecond)
		}
		// A write that lands after its timeout is beyond the promises.
		if time.Since(arrived) > faultTimeout/2 {
			c.refuse(http.StatusServiceUnavailable, "")
		} else {
			c.apply()
		}
	})
	for _, program := range []string{"processor", "processor", "rollbacker", "rollbacker"} {
		s.replicas = append(s.replicas, s.launch(program))
	}
	for _, r := range s.replicas {
		r.awaitLog("ready")
	}

	for phase, name := range []string{"first", "second", ""} {
		// One fault comes by turns, so that a short test has them all. Some phases get another.
		plan := []fault{faults[(int(seed)*3+phase)%len(faults)]}
		if s.random.IntN(3) == 0 {
			plan = append(plan, faults[s.random.IntN(len(faults))])
		}
		s.phase(name, plan)
	}
	s.recover()
	// Whoever has just woken up must not bring anything back.
	time.Sleep(faultLease / 2)
	require.Equal(t, s.original, s.api.all())
	s.jetferry("status").is(0, counts{})
}

// phase migrates people of this name or, with none, rolls back.
func (s *schedule) phase(name string, plan []fault) {
	before := s.api.all()
	held := s.jetferry("status").exits(0).summary()[0]["migrated"]
	if name == "" && held == 0 {
		// A racing rollback has left nothing to undo.
		s.phase("third", nil)
		before, held = s.api.all(), faultItems
	}
	writes := func() int { return s.api.count(http.MethodPut) + s.api.count(http.MethodDelete) }
	trigger := writes() + 1 + s.random.IntN(faultItems*2/3)
	var want records
	if name == "" {
		s.publishRollback()
	} else {
		want = s.offer(name)
		s.discoverer = s.rig.discoverer()
	}
	await(s.t, "the moment of the fault", func() bool { return writes() >= trigger })
	for _, f := range plan {
		s.t.Logf("%s %q: %s", time.Now().Format("15:04:05.000"), name, f.name)
		f.inject(s)
		time.Sleep(time.Duration(s.random.IntN(300)) * time.Millisecond)
	}

	raced := s.undoing && name != ""
	if s.undoing {
		s.awaitRollback()
		want = s.original
	} else {
		s.awaitDiscoverer()
	}
	require.Equal(s.t, want, s.api.all())
	total, theirs := s.newCounts(), len(s.original)
	switch {
	case raced:
		require.Contains(s.t, []int{-1, 0, 1}, s.discoverer.wait().code)
		await(s.t, "the command's acknowledgement", func() bool { return s.status().Migrations[0].Waiting == 0 })
		s.jetferry("status").is(0, counts{})
	case name == "":
		require.Equal(s.t, counts{"deleted": held - theirs, "restored": theirs}, total)
	case held == 0:
		require.Equal(s.t, counts{"created": faultItems - theirs, "updated": theirs}, total)
	default:
		require.Equal(s.t, counts{"updated": len(before)}, total)
	}
	if s.undoing = false; !raced && name != "" {
		await(s.t, "an earlier command's acknowledgement", func() bool { return s.status().Migrations[0].Waiting == 0 })
		s.jetferry("status").is(0, counts{"migrated": faultItems})
	}
	if s.random.IntN(2) == 0 {
		s.recover()
	}
}

// offer serves the items in three slow pages, so that a fault may come before the run is sealed.
func (s *schedule) offer(name string) records {
	_, want := people(faultItems, name)
	s.feed.on(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		time.Sleep(time.Duration(page) * 400 * time.Millisecond)
		if page < 2 {
			w.Header().Set("Link", fmt.Sprintf(`</?page=%d>; rel="next"`, page+1))
		}
		var list []string
		for id := page*faultItems/3 + 1; id <= (page+1)*faultItems/3; id++ {
			list = append(list, want[strconv.Itoa(id)])
		}
		fmt.Fprint(w, "[", strings.Join(list, ","), "]")
	})
	return want
}

// awaitDiscoverer does as an operator would after killing one: start it again.
func (s *schedule) awaitDiscoverer() {
	r := s.discoverer.wait()
	for r.code == -1 || r.code == 1 && strings.Contains(r.stderr, "is live, held by") {
		s.discoverer = s.rig.discoverer()
		r = s.discoverer.wait()
	}
	c := r.exits(0).summary()[0]
	resumedAfter := 0
	if _, rest, resumed := strings.Cut(r.stderr, "after_items="); resumed {
		_, _ = fmt.Sscan(rest, &resumedAfter)
	}
	require.Equal(s.t, faultItems, resumedAfter+c["created"]+c["updated"]+c["unchanged"])
}

func (s *schedule) awaitRollback() {
	await(s.t, "the rollback", func() bool {
		time.Sleep(200 * time.Millisecond)
		var run struct {
			Number      int
			Kind, Phase string
		}
		reply, err := s.nats.Conn().Request(fmt.Sprintf("$JS.API.DIRECT.GET.KV_%s_m.$KV.%[1]s_m.run.state", s.namespace), nil, time.Second)
		if err != nil || json.Unmarshal(reply.Data, &run) != nil {
			return false
		}
		return run.Number > s.runs && run.Kind == "rollback" && run.Phase == "done"
	})
}

// newCounts sums the writes and failures of the runs since it was last called.
func (s *schedule) newCounts() counts {
	runs, total := s.history(), counts{}
	for _, run := range runs {
		for _, name := range []string{"created", "updated", "deleted", "restored", "failed"} {
			if n, _ := run.Counts[name].(float64); n > 0 && run.Number > s.runs {
				total[name] += int(n)
			}
		}
	}
	s.runs = runs[0].Number
	return total
}

func (s *schedule) launch(program string) *replica {
	p := s.cluster.proxy(s.t)
	return &replica{process: s.with("NATS_URL=" + p.url).start(program), program: program, proxy: p}
}

// victim picks a healthy replica of the role that is at work.
func (s *schedule) victim() *replica {
	for {
		r := s.replicas[s.random.IntN(len(s.replicas))]
		if !r.ailing && (r.program == "rollbacker") == s.undoing {
			return r
		}
	}
}

func (s *schedule) replace(r *replica) {
	r.kill()
	*r = *s.launch(r.program)
}

func (s *schedule) killRunLeader() {
	if !s.undoing {
		s.discoverer.kill()
		return
	}
	for _, r := range s.replicas {
		if r.program == "rollbacker" && !r.ailing {
			s.replace(r)
		}
	}
}

// sicken takes a replica out until recover, which may be long after its work was redone or undone.
func (s *schedule) sicken(begin, end func(*replica)) {
	r := s.victim()
	begin(r)
	r.ailing = true
	s.replicas = append(s.replicas, s.launch(r.program))
	s.heal = append(s.heal, func() { end(r); r.ailing = false })
}

func (s *schedule) freeze() {
	s.sicken(func(r *replica) { r.signal(syscall.SIGSTOP) }, func(r *replica) { r.signal(syscall.SIGCONT) })
}

func (s *schedule) cutOff() {
	s.sicken(func(r *replica) { r.proxy.cut.Lock() }, func(r *replica) { r.proxy.cut.Unlock() })
}

func (s *schedule) recover() {
	for _, heal := range s.heal {
		heal()
	}
	s.heal = nil
}

// insist repeats a request to a cluster that may be electing.
func (s *schedule) insist(what string, try func(context.Context) error) {
	await(s.t, what, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		return try(ctx) == nil
	})
}

func (s *schedule) killLeader() {
	name := []string{"KV_" + s.namespace + "_m", "KV_" + s.namespace + "_m", s.namespace + "-items", "KV_" + s.namespace + "-control"}[s.random.IntN(4)]
	var leader int
	s.insist("a leader", func(ctx context.Context) error {
		stream, err := s.nats.Stream(ctx, name)
		if err == nil {
			_, err = fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "n%d", &leader)
		}
		return err
	})
	s.cluster.nodes[leader].kill()
	time.Sleep(time.Duration(s.random.IntN(5000)) * time.Millisecond)
	s.cluster.startNode(leader)
}

func (s *schedule) restartCluster() {
	for _, n := range s.cluster.nodes {
		n.kill()
	}
	for i := range s.cluster.nodes {
		s.cluster.startNode(i)
	}
}

// raceRollback rolls back a live run. During a rollback, it kills a rollbacker instead.
func (s *schedule) raceRollback() {
	if !s.undoing {
		s.publishRollback()
	} else {
		s.replace(s.victim())
	}
}

func (s *schedule) publishRollback() {
	s.undoing = true
	id := jetstream.WithMsgID(fmt.Sprint(s.random.Uint64()))
	s.insist("the command to be stored", func(ctx context.Context) error {
		_, err := s.nats.Publish(ctx, s.namespace+".rollback.m", []byte(`{"all":true}`), id)
		return err
	})
}

func (s *schedule) dropStreams() {
	s.recover()
	for _, name := range []string{"KV_%s_m", "KV_%s-control", "OBJ_%s-large", "%s-items", "%s-failed", "%s-rollback"} {
		s.insist("a stream to go", func(ctx context.Context) error {
			if err := s.nats.DeleteStream(ctx, fmt.Sprintf(name, s.namespace)); !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
			return nil
		})
	}
	s.cluster.awaitHealthy()
}
