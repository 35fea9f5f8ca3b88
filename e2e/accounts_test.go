package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noisyRecord has a text of about size bytes that does not compress.
func noisyRecord(id, size int) string {
	noise := make([]byte, size/4*3)
	_, _ = rand.Read(noise)
	return fmt.Sprintf(`{"id":%d,"text":"%s"}`, id, base64.StdEncoding.EncodeToString(noise))
}

// accountWith gives the settings of an account, with such limits on JetStream, for the user a.
func accountWith(limits string) string {
	return fmt.Sprintf("accounts {A {jetstream {%s}, users: [{user: a, password: letmein}]}}\n", limits)
}

const accountWithoutJetStream = "accounts {A {users: [{user: a, password: letmein}]}}\n"

// at moves a project to the user a of a server.
func (p *project) at(url string, env ...string) client {
	p.env = append(append(p.env, "NATS_URL="+url, "NATS_USER=a", "NATS_PASSWORD=letmein"), env...)
	return connect(p.t, url, nats.UserInfo("a", "letmein"))
}

// startLeaf starts a hub with the domain hub, and a leaf node of it with these settings. Without a domain, that has no JetStream.
func (p *project) startLeaf(domain, settings string) (hubURL, leafURL string) {
	port := freePort(p.t)
	hubURL = p.withConfig(accountWith("") + fmt.Sprintf("jetstream {domain: hub}\nleafnodes {listen: \"127.0.0.1:%d\"}", port))
	p.write("leaf.conf", settings+fmt.Sprintf(`leafnodes {remotes: [{url: "nats://a:letmein@127.0.0.1:%d", account: A}]}`, port))
	leafURL = startServer(p.t, func(o *server.Options) {
		require.NoError(p.t, o.ProcessConfigFile(p.path("leaf.conf")))
		o.JetStream, o.JetStreamDomain = domain != "", domain
	}).ClientURL()
	conn := connect(p.t, leafURL, nats.UserInfo("a", "letmein")).Conn()
	await(p.t, "the leaf node's link", func() bool {
		_, err := conn.Request("$JS.hub.API.INFO", nil, patience)
		return err == nil
	})
	return hubURL, leafURL
}

func TestEveryCommandWorksOnRestrictedNATS(t *testing.T) {
	t.Parallel()
	account := func(settings string) func(*project) client {
		return func(p *project) client { return p.at(p.withConfig(settings)) }
	}
	leaf := func(domain, settings string, env ...string) func(*project) client {
		return func(p *project) client {
			_, url := p.startLeaf(domain, settings)
			return p.at(url, env...)
		}
	}
	for name, setUp := range map[string]func(*project) client{
		"max_bytes_required":            account(accountWith("max_bytes_required: true, max_file: 64MB, disk_max_stream_bytes: 12MB, max_mem: 0")),
		"256 MB and a small payload":    account(accountWith("max_file: 256MB") + "max_payload: 64KB"),
		"max_ack_pending, small server": account(accountWith("max_ack_pending: 1000, max_streams: 16, max_consumers: 4") + "jetstream {max_file_store: 256MB}"),
		"leaf to its hub":               leaf("", accountWithoutJetStream, "JETFERRY_JS_DOMAIN=hub"),
		"leaf that forwards the API":    leaf("", strings.Replace(accountWithoutJetStream, "users", `mappings {"$JS.API.>": "$JS.hub.API.>"}, users`, 1)),
		"leaf with its own domain":      leaf("leaf", accountWith("")),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// One item is an object. What is saved of the record of another only just fits in a message.
			r := newRig(t, `[{"id":1,"text":"ours"},`+noisyRecord(2, 1200<<10)+`,{"id":3}]`)
			r.define(rigDefinition() + "\tn: {source: {file: {path: n.jsonl}}, identity: .id, destinations: {out: {file: {path: 'out/{id}.json'}}}}\n")
			r.lines("n", `{"id":1}`)
			theirs := records{"1": noisyRecord(1, 850<<10)}
			r.api.set("1", theirs["1"])
			nats := setUp(r.project)
			r.jetferry("check").exits(0)

			r.api.reject(http.StatusBadRequest, "2")
			r.jetferry("run").is(3, counts{"created": 1, "updated": 1, "failed": 1}, counts{"created": 1})
			r.api.reject(http.StatusBadRequest)
			r.jetferry("replay", "m").is(0, counts{"created": 1})
			r.jetferry("export", "-o", "backup.jsonl").exits(0)
			imported := r.with("JETFERRY_NAMESPACE=imported")
			imported.jetferry("import", "backup.jsonl").is(0, counts{"imported": 3}, counts{"imported": 1})
			imported.jetferry("rollback", "n").is(0, counts{"deleted": 1})
			r.jetferry("rollback", "m").is(0, counts{"deleted": 2, "restored": 1})
			assertRecords(t, theirs, r.api.all())

			r.serve("processor")
			rollbacker := r.serve("rollbacker")
			r.discoverer("m").wait().is(0, counts{"created": 2, "updated": 1})
			nats.command(`{"all":true}`)
			rollbacker.awaitLog("deleted=2 restored=1")
			assertRecords(t, theirs, r.api.all())
		})
	}
}

// assertRecords compares records as JSON, and does not print them, since they are large.
func assertRecords(t *testing.T, want, got records) {
	t.Helper()
	assert.True(t, maps.EqualFunc(want, got, func(a, b string) bool {
		var x, y map[string]any
		return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && maps.Equal(x, y)
	}), "the destination differs")
}

func TestARunStopsWhileThereIsRoomToRollItBack(t *testing.T) {
	t.Parallel()
	for limits, cause := range map[string]string{
		"max_file: 8MB": "the account's storage (max_file) is 8.0 MiB",
		"max_file: 8MB, max_bytes_required: true":              "It cannot grow: the account's storage (max_file) is 8.0 MiB",
		"max_bytes_required: true, disk_max_stream_bytes: 4MB": "It cannot grow: the account's disk_max_stream_bytes is 4.0 MiB",
	} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, `[]`)
			r.at(r.withConfig(accountWith(limits)))
			// Each run saves four more records, of which all together would not fit.
			var last result
			var items []string
			theirs := records{}
			for last.code == 0 {
				require.Less(t, len(items), 40)
				for range 4 {
					id := len(items) + 1
					items = append(items, fmt.Sprintf(`{"id":%d,"text":"ours "}`, id))
					theirs[fmt.Sprint(id)] = noisyRecord(id, 200<<10)
					r.api.set(fmt.Sprint(id), theirs[fmt.Sprint(id)])
				}
				r.feed.set("[" + strings.Join(items, ",") + "]")
				last = r.jetferry("run")
			}
			last.exits(1).says("NATS has no room", cause, "rollback, which still works")
			written := 0
			for _, record := range r.api.all() {
				written += strings.Count(record, `"ours `)
			}
			assert.GreaterOrEqual(t, written, 8, "it stopped early")
			r.jetferry("rollback", "m").is(0, counts{"restored": written})
			assertRecords(t, theirs, r.api.all())
		})
	}
}

func TestTheFailedStreamGrowsAndDropsNothing(t *testing.T) {
	t.Parallel()
	var items, ids []string
	for id := 1; id <= 30; id++ {
		items, ids = append(items, noisyRecord(id, 50<<10)), append(ids, fmt.Sprint(id))
	}
	r := newRig(t, "["+strings.Join(items, ",")+"]")
	nats := r.at(r.withConfig(accountWith("max_file: 16MB, max_bytes_required: true")))
	r.jetferry("status").exits(0)
	require.Less(t, nats.streams()["jetferry-failed"].Config.MaxBytes, int64(1<<20))
	r.api.reject(http.StatusBadRequest, ids...)
	r.jetferry("run").is(3, counts{"failed": 30})
	r.api.reject(http.StatusBadRequest)
	r.jetferry("replay").is(0, counts{"created": 30})
}

func TestCheckNamesTheLimitThatStopsARun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		settings string
		flags    []string
		check    string
		run      string
	}{
		{accountWith("max_streams: 3"), nil, "max_streams is 3, and 7 are needed", "max_streams is 3"},
		{accountWith("max_consumers: 1"), nil, "max_consumers is 1, and stream jetferry-items needs 2", ""},
		{accountWith("max_file: 0"), nil, "storage (max_file) is 0", "storage (max_file) is 0"},
		{accountWith("max_file: 1MB, max_bytes_required: true"), nil, "is 1.0 MiB, of which 0 B is taken, and 1.8 MiB more is needed", "(max_file) is 1.0 MiB"},
		{accountWith("max_file: 256MB"), []string{"--queue-size", "1GiB"}, "is 256 MiB, of which 0 B is taken, and 1.0 GiB more is needed", "1.0 GiB more is needed"},
		{accountWith("disk_max_stream_bytes: 100KB"), nil, "disk_max_stream_bytes is 100 KiB, and 256 KiB is needed", "disk_max_stream_bytes is 100 KiB"},
		{accountWith("") + "max_payload: 8KB", nil, "is 8192 bytes, and 64000 are needed", "max_payload"},
		{accountWith(""), []string{"--replicas", "3"}, "--replicas 3 needs a cluster", "needs a cluster"},
		{accountWith(""), []string{"--js-domain", "hub"}, `no JetStream domain \"hub\" answers`, ""},
	} {
		t.Run(c.check, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, `[{"id":1}]`)
			nats := r.at(r.withConfig(c.settings))
			assert.Contains(t, r.jetferry(append(c.flags, "check")...).exits(1).stdout, c.check)
			assert.Empty(t, nats.streams())
			if c.run != "" {
				r.jetferry(append(c.flags, "run")...).exits(1).says(c.run)
			}
		})
	}
}

func TestCheckNamesMissingPermissionsAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`)
	url, as := r.withRoles()
	nats := connect(t, url, nats.UserInfo("admin", "letmein"))
	assert.Contains(t, as("processor").jetferry("check").exits(1).stdout, "lacks the permission to publish to $JS.API.STREAM.CREATE.KV_jetferry_m")
	assert.NotContains(t, as("admin").jetferry("check").exits(0).stdout, "warning")
	assert.Empty(t, nats.streams())

	// This leaves a failure, a queued batch and a command for the probes to spare.
	r.api.reject(http.StatusBadRequest, "2")
	as("admin").jetferry("run").is(3, counts{"created": 1, "failed": 1})
	as("admin").discoverer("--no-wait").wait().exits(0)
	nats.command(`{"all":true}`)
	await(t, "the command", func() bool { return nats.streams()["jetferry-rollback"].State.Msgs == 1 })
	before := nats.streams()
	for _, role := range []string{"discoverer", "processor", "rollbacker"} {
		assert.Contains(t, as(role).jetferry("check").exits(0).stdout, "this user can be only a "+role+";")
	}
	as("admin").jetferry("check").exits(0)
	after := nats.streams()
	require.Len(t, after, len(before))
	for name, info := range before {
		assert.Equal(t, info.Config, after[name].Config)
		assert.Equal(t, info.State, after[name].State, name)
	}
}

func TestAUserWhoCannotGrowAStreamIsToldSo(t *testing.T) {
	t.Parallel()
	r, op := newRig(t, `[{"id":1,"text":"ours"}]`), newOperator()
	account := op.account(jwt.OperatorLimits{JetStreamLimits: jwt.JetStreamLimits{DiskStorage: 16 << 20, MaxBytesRequired: true}})
	r.env = append(r.env, "NATS_URL="+r.withConfig(op.config()))
	as := func(denied ...string) *project { return r.with("NATS_CREDS=" + r.credentials(account, denied...)) }
	assert.Contains(t, as("jetferry.items.*").jetferry("check").exits(1).stdout, `lacks the permission to\npublish to jetferry.items.m"`)

	r.api.set("1", noisyRecord(1, 300<<10))
	fixed := as("$JS.API.STREAM.UPDATE.*")
	assert.Contains(t, fixed.jetferry("check").exits(0).stdout, "a run stops where a stream has to grow")
	fixed.jetferry("run").exits(1).says("the max_bytes of stream KV_jetferry_m is 256 KiB", "$JS.API.STREAM.UPDATE.KV_jetferry_m")
	assert.Zero(t, r.api.count(http.MethodPut))
	as().jetferry("run").is(0, counts{"updated": 1})
	fixed.jetferry("rollback", "m").is(0, counts{"restored": 1})
}

func TestANamespaceIsNotUsedOnBothSidesOfALeafLink(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	hub, leaf := r.startLeaf("leaf", accountWith(""))
	nats := r.at(leaf)
	r.jetferry("run", "--nats", hub).is(0, counts{"created": 1})
	r.jetferry("run").exits(1).says(`the namespace jetferry is in use outside the JetStream domain "leaf"`)
	assert.Contains(t, r.jetferry("check").exits(1).stdout, "is in use outside")
	assert.NotContains(t, nats.streams(), "OBJ_jetferry-large")
	r.jetferry("rollback", "m", "--js-domain", "hub").is(0, counts{"deleted": 1})
}
