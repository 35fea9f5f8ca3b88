package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// showsRun waits for a migration's state, and for its latest run with exactly these counts.
func (b browser) showsRun(state, run, counts string) {
	b.t.Helper()
	b.sees(".migration .progress", run)
	b.until(fmt.Sprintf(`document.querySelector(".migration .counts").textContent === %q`, counts))
	b.until(fmt.Sprintf(`document.querySelector(".migration .pill").textContent === %q`, state))
}

// choose picks what a rollback is to undo.
func (b browser) choose(scope string) {
	b.t.Helper()
	b.press("#scopes .choice", scope)
}

func TestDashboardGoesOnWithAnUnfinishedMigrationThroughAnOutage(t *testing.T) {
	t.Parallel()
	document, want := people(1500, "Ada")
	b, r := newBrowser(t), newRig(t, `{"cut off`, "to owned: true")
	store, port := t.TempDir(), freePort(t)
	startNATS := func() *server.Server {
		return startServer(t, func(o *server.Options) { o.Port, o.StoreDir = port, store })
	}
	nats := startNATS()
	r.project = r.with("TIMEOUT=3m", "NATS_URL="+nats.ClientURL())
	b.do(chromedp.Navigate(r.dashboard().link))

	// A run that fails at its start.
	b.press(".migration button.primary", "Run")
	b.showsRun("Unfinished", "Run 1, migrate, stopped", "0 read")
	b.sees(".migration .error", "jetferry run m did not finish", "source")

	// The next run makes that error out of date.
	r.feed.set(document)
	var writes atomic.Int32
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	r.api.onPut(func(c *call) {
		if c.id == "1" {
			c.refuse(http.StatusUnprocessableEntity, "not yet")
			return
		}
		if writes.Add(1) > 256 {
			<-held
		}
		c.apply()
	})
	r.jetferry("run", "--id", "1").is(3, counts{"failed": 1})
	b.lacks(".error")

	// The bar counts the writes of batches that are not settled. The item that fails is left out, so that the count is exact.
	r.feed.set(strings.Replace(document, `{"id":1,"name":"Ada 1"},`, "", 1))
	b.press(".migration button.primary", "Run")
	b.sees(".migration .progress", "256 of 1,499")
	b.sees("#throughput", "items a second")
	b.press(".migration button", "Stop")
	b.sees(".migration", "Run 3, migrate, stopped")
	release()
	b.press(".migration button", "Replay")
	b.showsRun("Unfinished", "Run 4, replay, done", "1 read · 1 failed")
	b.sees(".migration .next", "jetferry run m goes on")
	b.lacks(".error")

	// An error shows beside the button that was pressed, until it is dismissed.
	definition := r.read("jetferry.yaml")
	r.write("jetferry.yaml", definition+"misspelt: 1\n")
	b.press(".cause button", "Replay rejected")
	b.sees(".cause .error", "jetferry replay m --category rejected did not finish", "misspelt")
	b.lacks(".migration .error")
	b.press(".error button", "Dismiss")
	b.lacks(".error")
	r.write("jetferry.yaml", definition)

	nats.Shutdown()
	nats.WaitForShutdown()
	b.sees("#connection", "Waiting for NATS")
	b.sees(".migration", "Unfinished")
	b.lacks(".migration button:enabled")
	nats = startNATS()
	b.sees("#connection", "Live")
	r.api.on(nil)
	r.feed.set(document)
	b.press(".migration button.primary", "Run")
	b.sees(".migration .title", "Done")
	b.sees(".migration .tally", "migrated1,500failed0pending0")
	assert.Equal(t, want, r.api.all())

	c := connect(t, nats.ClientURL())
	c.command(`{"id":"<b>one</b>","everything":true}`)
	require.NoError(t, c.Conn().Publish("jetferry.rollback.n", []byte(`{"all":true}`)))
	b.sees(".migration", "1 rollback command waits for a rollbacker")
	b.sees("#strays", `waits for "n", which is no migration`)
	r.serve("rollbacker")
	b.sees(".migration", "The latest rollback command, <b>one</b>, was refused", "everything")
	b.until(`!document.body.innerText.includes("waits for")`)
}

func TestDashboardSaysWhatEachCommandDid(t *testing.T) {
	t.Parallel()
	document, _ := people(80, "Ada")
	b, r := newBrowser(t), newRig(t, document)
	b.do(chromedp.Navigate(r.dashboard().link))
	r.api.set("1", `{"id":1,"name":"Old"}`)
	r.api.set("2", `{"id":2,"name":"Old"}`)
	r.jetferry("run", "--limit", "3").is(0, counts{"created": 1, "updated": 2})
	b.showsRun("Unfinished", "Run 1, migrate, done", "3 read · 1 created · 2 updated")

	r.api.onPut(func(c *call) {
		switch id, _ := strconv.Atoi(c.id); {
		case id <= 20:
			c.apply()
		case id == 21:
			c.refuse(http.StatusUnprocessableEntity, `{"errors":{"phone":["is invalid"]}}`)
		case id == 22:
			c.refuse(http.StatusBadRequest, "no")
		case id == 23:
			c.refuse(http.StatusForbidden, "no")
		default:
			c.refuse(http.StatusUnprocessableEntity, `{"errors":{"email":["is invalid"]}}`)
		}
	})
	b.press(".migration button.primary", "Run")
	b.showsRun("Has failures", "Run 2, migrate, done", "80 read · 17 created · 3 unchanged · 60 failed")
	b.sees(".cause", "57 items", "email", "phone", "400: no", "403: no")
	assert.Len(t, b.texts(".cause"), 4)

	b.press(".cause button", "and 51 more")
	b.sees("#cause-pages", "1 to 50")
	listed := b.texts("#cause-items .chip")
	b.press("#cause-pages button", "Next")
	b.sees("#cause-pages", "51 to 57")
	assert.Equal(t, []string{"Previous"}, b.texts("#cause-pages button:enabled"))
	var failed []string
	for id := 24; id <= 80; id++ {
		failed = append(failed, strconv.Itoa(id))
	}
	last := b.texts("#cause-items .chip")
	assert.ElementsMatch(t, failed, append(listed, last...))
	b.press("#cause-items .chip", last[0])
	b.sees("#item", `"name": "Ada `+last[0])
	b.press("#item button", "Close")
	b.press("#cause button", "Close")

	// Tracking has only a hash of the value that was written, and the source can supply the value.
	r.api.on(nil)
	r.api.set("20", `{"id":20,"name":"Eve"}`)
	b.find("20")
	b.sees(".diff tr.edited", `name edited sinceunknown"Eve"`)
	b.press("#item button", "Look in the source")
	b.sees(".diff tr.edited", `name edited since"Ada 20""Eve"`)
	b.escape()
	r.feed.set(strings.Replace(document, "Ada 20", "Ada twenty", 1))
	b.find("20")
	b.press("#item button", "Look in the source")
	b.sees("#item", "does not map to that now", `name edited sinceunknown"Eve"`)
	b.escape()

	// A plain run prunes nothing, and a prune that fails has the remedy that the CLI gives.
	fewer, _ := people(19, "Ada")
	r.feed.set(fewer)
	b.press(".migration button", "Run")
	b.sees(".migration .progress", "Run 3, migrate, done", "1 orphaned")
	assert.Len(t, r.api.all(), 20)
	const remedy = "look at the records, then run with --prune again"
	r.jetferry("run", "--prune").exits(3).says(remedy)
	b.sees(".cause", remedy)
	b.lacks(".cause > button")

	b.press(".migration button", "Roll back")
	b.sees("#scopes", "Only run 2", "80 read · 17 created · 3 unchanged · 60 failed")
	b.sees("#plan", "to delete17to restore2cannot be undone1", "conflictitem 20", "deleteapi", "A plan cannot check, for api: whether")
	b.press("#confirm", "Roll back")
	b.showsRun("Partly rolled back", "Run 5, rollback, done", "17 deleted · 2 restored · 1 failed")
	b.sees(".cause", "roll back again")

	r.api.set("20", `{"id":20,"name":"Ada 20"}`)
	r.jetferry("rollback", "m").exits(0)
	b.sees(".migration .title", "Rolled back")
	r.jetferry("run").exits(0)
	r.feed.set(strings.Replace(fewer, "Ada 5", "Bo", 1))
	r.jetferry("run").is(0, counts{"updated": 1, "unchanged": 18})

	b.press(".migration button", "Roll back")
	b.choose("Only run 8")
	b.sees("#plan", "to delete0to restore1", `name: "Bo" → "Ada 5"`, "jetferry rollback m --run 8")
	b.press("#confirm", "Roll back")
	b.showsRun("Unfinished", "Run 9, rollback of run 8, done", "1 restored")

	r.jetferry("run").exits(0)
	r.jetferry("export", "-o", "backup").exits(0)
	r.jetferry("forget", "m", "--yes").exits(0)
	b.showsRun("Forgotten", "forget, done", "19 forgotten")
	r.jetferry("import", "backup").exits(0)
	b.showsRun("Done", "import, done", "19 imported")
}

func TestDashboardRollsBackMigrationsThatDependOnEachOther(t *testing.T) {
	t.Parallel()
	b, api := newBrowser(t), newAPI(t)
	definition := "migrations:"
	for _, m := range [][2]string{
		{"teams", `{id, name, lead: ref("people"; .lead)}`}, {"people", `{id, team: ref("teams"; .team)}`}, {"tags", "{id}"},
	} {
		definition += fmt.Sprintf(`
	%s:
		source: {file: {path: %[1]s.jsonl}}
		identity: .id
		destinations: {api: {map: '%s', http: {url: "${API}/records/{id}"}}}`, m[0], m[1])
	}
	p := newProject(t, definition, "API="+api.URL)
	p.lines("teams", `{"id":"t","name":"Red","lead":"p"}`)
	p.lines("people", `{"id":"p","team":"t"}`)
	p.lines("tags", `{"id":"x"}`)
	p.jetferry("run").exits(0)
	first := api.all()
	b.do(chromedp.Navigate(p.dashboard().link))
	const teams = `.migration[data-name="teams"]`

	// The value of a reference is found again through the other migration's tracking.
	api.set("p", `{"id":"p","team":"other"}`)
	b.sees(teams, "Done")
	b.find("p")
	b.press("#item button", "Look in the source")
	b.sees(".diff tr.edited", `"t""other"`)
	b.escape()
	api.set("p", first["p"])

	// Runs 2 and 3 of the parent only update a field.
	for _, name := range []string{"Green", "Blue"} {
		p.lines("teams", `{"id":"t","name":"`+name+`","lead":"p"}`)
		p.jetferry("run", "teams").is(0, counts{"updated": 1})
	}
	b.press(teams+" button", "Roll back")
	b.choose("Only run 2")
	b.sees("#plan", "Nothing of this run can be undone", "run 3 wrote it again")
	b.lacks("#confirm:enabled")
	b.sees(teams, "migrated1failed0")
	b.choose("Only run 3")
	b.sees("#plan", `name: "Blue" → "Green"`)
	b.press("#confirm", "Roll back")
	b.showsRun("Unfinished", "Run 4, rollback of run 3, done", "1 restored")
	assert.Contains(t, api.all()["t"], "Green")

	b.press(teams+" button", "Roll back")
	b.sees("#plan", "people depends on teams")
	b.lacks("#confirm:enabled")
	b.choose("All migrations")
	b.sees("#plan", "tags", "jetferry rollback --all")
	b.choose("With those that depend on it")
	b.sees("#rollback-title", "Roll back 2 migrations?")
	assert.ElementsMatch(t, []string{"people", "teams"}, b.texts("#plan h3"))

	// A run of any of them makes the plan out of date.
	p.jetferry("run", "people").exits(0)
	b.press("#confirm", "Roll back")
	b.sees("#plan", "out of date")
	b.press("#plan button", "Plan again")
	b.press("#confirm", "Roll back")
	b.sees(teams, "Rolled back")
	b.sees(`.migration[data-name="people"]`, "Rolled back")
	assert.Equal(t, records{"x": first["x"]}, api.all())
}
