package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A dashboard is a running `jetferry ui`.
type dashboard struct {
	*process
	link, origin, token string
}

func (p *project) dashboard(args ...string) dashboard {
	d := dashboard{process: p.serve("jetferry", append([]string{"ui"}, args...)...)}
	await(p.t, "the link", func() bool { return strings.HasSuffix(d.stdout.String(), "\n") })
	d.link = strings.TrimSpace(d.stdout.String())
	d.origin, d.token, _ = strings.Cut(d.link, "/#token=")
	return d
}

// ask sends what the page would, but for the headers given as name and value.
func (d dashboard) ask(method, path, body string, headers ...string) (status int, reply string, header http.Header) {
	d.t.Helper()
	request, err := http.NewRequest(method, d.origin+path, strings.NewReader(body))
	require.NoError(d.t, err)
	request.Header.Set("Authorization", "Bearer "+d.token)
	request.Header.Set("Origin", d.origin)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(d.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(d.t, err)
	return response.StatusCode, string(text), response.Header
}

func (d dashboard) answers(want int, method, path, body string, headers ...string) string {
	d.t.Helper()
	status, reply, _ := d.ask(method, path, body, headers...)
	require.Equal(d.t, want, status, "%s %s %q: %s", method, path, headers, reply)
	return reply
}

// plan gives the body of the request that carries the plan out.
func (d dashboard) plan(run int) string {
	d.t.Helper()
	var plan struct{ ID string }
	reply := d.answers(200, "POST", "/api/migrations/m/plan", fmt.Sprintf(`{"run":%d}`, run))
	require.NoError(d.t, json.Unmarshal([]byte(reply), &plan))
	return fmt.Sprintf(`{"plan":%q}`, plan.ID)
}

// find searches with the keyboard alone.
func (b browser) find(identity string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent("/"))
	// Unlike a keyboard, chromedp types the slash although the page has taken the key.
	b.value("document.activeElement.select()")
	b.do(chromedp.KeyEvent(identity + kb.Enter))
}

func (b browser) escape() {
	b.t.Helper()
	b.do(chromedp.KeyEvent(kb.Escape))
	b.until(`!document.querySelector("dialog[open]")`)
	b.value("document.activeElement.blur()")
}

func TestDashboardFromFailureToRollback(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=document.title=1>`
	source := func(price string) string {
		return `[{"id":["eu",7],"key":"a","price":` + price + `,"name":"Ada"},{"id":"` + markup + `","key":"b","n":9007199254740993}]`
	}
	b, r := newBrowser(t), newRig(t, source("1.10"), "to map: '.id = .key | del(.key)'")
	// The state is named by a flag, which the commands behind the buttons must get too.
	d := r.dashboard("--state", "elsewhere")
	r.project = r.with("JETFERRY_STATE=elsewhere")

	b.do(chromedp.Navigate(d.origin))
	b.sees("#gate", "Open the link")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(d.link))
	b.sees(".migration", "Not started")
	assert.Equal(t, d.origin+"/", b.value("location.href"))

	const before = `{"id":"a","name":"Old","price":12345678901234567890.10}`
	r.api.set("a", before)
	r.api.onPut(func(c *call) {
		if c.id == "b" {
			c.refuse(http.StatusUnprocessableEntity, markup)
		} else {
			c.apply()
		}
	})
	r.jetferry("run").is(3, counts{"updated": 1, "failed": 1})
	r.feed.set(source("2.20"))
	r.jetferry("run").is(3, counts{"updated": 1, "failed": 1})
	b.sees(".cause", "rejected", "422: "+markup, "jetferry replay m --category rejected")
	b.press(".cause button", markup)
	b.sees("#item", markup, `"n": 9007199254740993`)
	assert.Equal(t, "0 jetferry", b.value(`document.querySelectorAll("img[src=x]").length + " " + document.title`))
	b.escape()

	written := r.api.all()["a"]
	r.api.set("a", strings.Replace(written, "Ada", "Eve", 1))
	b.find(`["eu", 7]`)
	b.sees(".diff tr:not(.edited)", "price 12345678901234567890.101.102.202.20")
	b.sees(".diff tr.edited", `name edited since"Old""Ada""Ada""Eve"`)
	b.do(chromedp.EmulateViewport(380, 800))
	assert.Equal(t, "true", b.value(`[document.documentElement, document.querySelector("#item")].every(e => e.scrollWidth <= e.clientWidth)`))
	b.escape()
	r.api.set("a", written)
	b.find("nobody")
	b.sees("#item", "No migration tracks this identity")
	b.escape()

	r.api.on(nil)
	b.press(".cause button", "Replay rejected")
	b.sees("#failures", "No item has failed")
	require.Len(t, r.api.all(), 2)

	b.press(".migration button", "Roll back")
	b.sees("#plan", "to delete1", "to restore1")
	require.Len(t, r.api.all(), 2)
	b.press("#confirm", "Roll back")
	b.sees(".migration", "Rolled back")
	assert.Equal(t, records{"a": before}, r.api.all())

	d.signal(syscall.SIGINT)
	d.wait().exits(0)
	b.sees("#connection", "Disconnected")
}

func TestDashboardShowsAndStopsAFollower(t *testing.T) {
	t.Parallel()
	document, _ := people(3, "Ada")
	b, r := newBrowser(t), newRig(t, document)
	d := r.dashboard()
	follower := r.follow("--every", "1h")
	b.do(chromedp.Navigate(d.link))
	b.sees(".migration", "Following by polling, lag")
	b.press(".migration button", "Stop")
	follower.wait().exits(0)
	b.sees(".migration", "The follower is stopped")
}

func TestDashboardShowsAndStopsALiveRun(t *testing.T) {
	t.Parallel()
	document, _ := people(3, "Ada")
	b, r := newBrowser(t), newRig(t, document)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	r.api.onPut(func(c *call) {
		<-held
		c.apply()
	})
	d := r.dashboard()
	run := r.with("TIMEOUT=3m").start("jetferry", "run")
	b.do(chromedp.Navigate(d.link))
	b.sees(".migration", "Running", "0 of 3")
	b.sees("#replicas", fmt.Sprint("pid ", run.cmd.Process.Pid))
	assert.Contains(t, d.answers(409, "POST", "/api/migrations/m/plan", `{}`), "stop it first")
	d.answers(409, "POST", "/api/migrations/m/stop", `{"run":"an earlier one"}`)

	b.press(".migration button", "Stop")
	b.sees(".migration", "Unfinished", "Run 1, migrate, stopped")
	release()
	run.wait().exits(1).says("`jetferry stop` was given")
	r.jetferry("run").exits(0)
	b.sees("#throughput", "items a second · peak")

	r.discoverer("--update", "--no-wait").wait().exits(0)
	b.sees(".migration", "Unattended", "0 of 3", "nobody is working on it")
	r.jetferry("pause").exits(0)
	r.serve("processor")
	b.sees(".migration", "Paused")
	b.press(".migration button.primary", "Resume")
	b.sees(".migration", "Done", "3 updated")
}

func TestDashboardGuards(t *testing.T) {
	t.Parallel()
	const token = "s3cret-t0ken"
	r := newRig(t, `[{"id":1,"name":"Ada"}]`, `to http: {url: "${API}/records/{id}", auth: {bearer: "${API_TOKEN}"}}`)
	bare := *r.project
	r.project = r.with("API_TOKEN=" + token)
	r.jetferry("ui", "--listen", "0.0.0.0:0").exits(2).says("not a loopback address", "ssh -L")
	r.jetferry("ui", "--listen", ":0").exits(2)
	d := r.dashboard()
	r.jetferry("run").is(0, counts{"created": 1})
	const item, rollback = "/api/migrations/m/item?id=1", "/api/migrations/m/rollback"

	_, page, header := d.ask("GET", "/", "", "Authorization", "")
	assert.NotContains(t, page, d.token)
	assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.Equal(t, "no-referrer", header.Get("Referrer-Policy"))
	d.answers(401, "GET", item, "", "Authorization", "")
	d.answers(401, "GET", item+"&token="+d.token, "", "Authorization", "Bearer wrong")
	d.answers(403, "GET", item, "", "Host", "localhost.example", "Origin", "")
	d.answers(403, "GET", item, "", "Origin", "http://other.example")
	d.answers(200, "GET", item, "", "Host", "localhost:7070", "Origin", "http://localhost:7070")

	planned := d.plan(0)
	d.answers(401, "POST", rollback, planned, "Authorization", "")
	for _, origin := range []string{"", "null", "http://127.0.0.1:1"} {
		d.answers(403, "POST", rollback, planned, "Origin", origin)
	}
	d.answers(405, "GET", rollback, planned)
	d.answers(400, "POST", "/api/migrations/m/replay", `{"category":"--force"}`)
	d.answers(400, "POST", "/api/migrations/m/run", `{"prune":true}`)
	d.answers(400, "GET", "/api/migrations/m/cause?id=1&skip=0", "")
	d.answers(404, "POST", "/api/migrations/other/replay", `{}`)
	assert.Contains(t, d.answers(409, "POST", rollback, `{}`), "not planned")

	r.feed.set(`[{"id":1,"name":"Ada"},{"id":2}]`)
	r.jetferry("run").is(0, counts{"created": 1, "unchanged": 1})
	assert.Contains(t, d.answers(409, "POST", rollback, planned), "out of date")
	planned = d.plan(0)
	r.define(rigDefinition())
	assert.Contains(t, d.answers(409, "POST", rollback, planned), "out of date")
	require.Len(t, r.api.all(), 2)

	planned = d.plan(2)
	d.answers(200, "POST", rollback, planned)
	d.answers(409, "POST", rollback, planned)
	await(t, "the rollback", func() bool { return strings.Contains(d.answers(200, "GET", "/api/overview", ""), `"running":false`) })
	assert.Equal(t, records{"1": `{"id":1,"name":"Ada"}`}, r.api.all())

	r.api.set("1", `{"id":1,"name":"`+token+`"}`)
	assert.Contains(t, d.answers(200, "GET", item, ""), `"now":"\"[redacted]\""`)

	bare.env = nil
	unset := bare.dashboard()
	assert.Contains(t, unset.answers(200, "GET", item, ""), "API is not set")
	assert.Contains(t, unset.answers(409, "POST", "/api/migrations/m/plan", `{}`), "API is not set")
}

func TestASignalInterruptsTheDashboardsRollback(t *testing.T) {
	t.Parallel()
	document, _ := people(100, "a")
	r := newRig(t, document, "to concurrency: 2")
	r.project = r.with("TIMEOUT=3m")
	r.jetferry("run").exits(0)
	d := r.dashboard()
	planned := d.plan(0)
	release := r.api.holdAfter(10)
	defer release()
	d.answers(200, "POST", "/api/migrations/m/rollback", planned)
	await(t, "deletes", func() bool { return r.api.count(http.MethodDelete) > 10 })

	// Others see the command as a replica, and so does the dashboard itself.
	await(t, "the replica", func() bool {
		return strings.Contains(d.answers(200, "GET", "/api/overview", ""), "leading rollback run 2")
	})
	assert.Empty(t, r.latestRun().Reason)

	d.signal(syscall.SIGINT)
	d.awaitLog("settling what is in flight")
	release()
	d.wait().exits(0)
	require.NotEmpty(t, r.api.all())
	run := r.latestRun()
	assert.Equal(t, "stopped interrupted", run.State+" "+run.Reason)
	assert.Empty(t, r.status().Replicas)
	// A delete counts only once a read has confirmed it, so the next rollback counts the rest.
	r.jetferry("rollback", "m").is(0, counts{"deleted": 100 - int(run.Counts["deleted"].(float64))})
	assert.Empty(t, r.api.all())
}

func TestTheDashboardKeepsTheTokensOfItsPlansAndCommands(t *testing.T) {
	t.Parallel()
	r, login := newLoginRig(t, `[{"id":1},{"id":2}]`)
	r.jetferry("run").exits(0)
	d := r.dashboard()

	// Each step must renew the token. The login fails the test if it gets a spent one.
	require.Equal(t, 1, login.expire())
	planned := d.plan(0)
	require.Equal(t, 2, login.expire())
	r.jetferry("verify").exits(0)
	require.Equal(t, 3, login.expire())
	d.answers(200, "POST", "/api/migrations/m/rollback", planned)
	await(t, "the rollback", func() bool { return strings.Contains(d.answers(200, "GET", "/api/overview", ""), `"running":false`) })
	assert.Empty(t, r.api.all())
	require.Equal(t, 4, login.expire())

	r.jetferry("run").is(0, counts{"created": 2})
	require.Equal(t, 5, login.expire())
	assert.Contains(t, d.answers(200, "GET", "/api/migrations/m/item?id=1", ""), `"now":"1"`)
	assert.Equal(t, 6, login.expire())
}
