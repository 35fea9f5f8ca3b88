package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// stands checks the status of a project with one migration.
func (p *project) stands(state string, complete bool, next string) {
	p.t.Helper()
	s := p.status().Migrations[0]
	assert.Equal(p.t, fmt.Sprint(state, ", ", complete, ", ", next), fmt.Sprint(s.State, ", ", s.Complete, ", ", s.Next.Action))
}

func TestStatusIsDoneOnlyOnceTheSourceIsReadToItsEnd(t *testing.T) {
	t.Parallel()
	document, _ := people(1500, "a")
	r := newRig(t, document, "to concurrency: 2", "to owned: true")
	r.onNATS()
	r.stands("not started", false, "run")
	r.jetferry("run", "--limit", "3").is(0, counts{"created": 3})
	r.stands("unfinished", false, "run")
	assert.Contains(t, r.text(0, "status"), "0 pending: unfinished")
	assert.Contains(t, r.text(0, "status"), "`jetferry run m` goes on")

	release := r.api.holdAfter(253)
	defer release()
	run := r.start("jetferry", "run")
	r.api.awaitWrites(t, 256)
	r.stands("running", false, "")
	stop := r.start("jetferry", "stop")
	r.awaitRun("migrate", "stopped")
	release()
	stop.wait().exits(0)
	run.wait().exits(1)
	r.jetferry("replay").exits(0)
	r.stands("unfinished", false, "run")

	r.api.reject(http.StatusBadRequest, "1500")
	r.jetferry("run").exits(3)
	r.stands("has failures", true, "")
	r.api.reject(http.StatusBadRequest)
	r.jetferry("replay").is(0, counts{"created": 1})
	r.jetferry("run", "--id", "7").exits(0)
	r.jetferry("run", "--limit", "3").exits(0)
	r.stands("done", true, "")

	r.feed.set("[")
	r.jetferry("run").exits(1)
	r.stands("unfinished", false, "run")
	r.feed.set(document)
	r.jetferry("run").exits(0)
	r.jetferry("rollback", "m", "--id", "7").is(0, counts{"deleted": 1})
	r.stands("unfinished", false, "run")
}

func TestStatusIsNotDoneWhileAnEmptiedDestinationLacksRecords(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	p := newProject(t, `
migrations:
	m: {source: {file: {path: m.jsonl}}, identity: .id, destinations: {db: {sql: {url: "${DB}", table: t}}}}
`, "DB="+db.URL)
	var lines []string
	for id := range 30 {
		lines = append(lines, fmt.Sprintf(`{"id":%d}`, id))
	}
	p.lines("m", lines...)
	p.jetferry("run").exits(0)
	db.Exec("DELETE FROM t")
	p.jetferry("run", "--id", "1", "--force").exits(0)
	p.stands("unfinished", false, "run")
	p.jetferry("run", "--force").exits(0)
	p.stands("done", true, "")
}

func TestStatusTellsHowFarARollbackHasCome(t *testing.T) {
	t.Parallel()
	document, _ := people(20, "a")
	r := newRig(t, document)
	r.env = append(r.env, "TIMEOUT=500ms")
	r.jetferry("run").exits(0)
	release := r.api.holdAfter(5)
	defer release()
	killed := r.start("jetferry", "rollback", "m")
	r.api.awaitWrites(t, 25)
	killed.kill()
	release()
	r.stands("unattended", false, "rollback")

	r.jetferry("run").exits(0)
	r.api.set("3", `{"id":3,"name":"edited"}`)
	r.jetferry("rollback", "m").is(3, counts{"deleted": 19, "failed": 1})
	r.stands("partly rolled back", false, "rollback")
	r.jetferry("rollback", "m", "--force").exits(0)
	r.stands("rolled back", false, "")
	r.jetferry("run").exits(0)
	r.jetferry("forget", "m", "--yes").exits(0)
	r.stands("forgotten", false, "")
	assert.Contains(t, r.text(0, "status"), "20 forgotten")
}

func TestEachCauseHasItsOwnGroupAndRemedy(t *testing.T) {
	t.Parallel()
	document, _ := people(12, "a")
	r := newRig(t, document)
	r.api.onPut(func(c *call) {
		switch c.id {
		case "1", "2", "3":
			c.refuse(http.StatusUnprocessableEntity, `{"errors":{"email":["is taken"]}}`)
		case "4", "5":
			c.refuse(http.StatusUnprocessableEntity, `{"errors":{"phone":["is taken"]}}`)
		case "6":
			c.refuse(http.StatusBadRequest, "no")
		case "7":
			c.refuse(http.StatusForbidden, "no")
		default:
			c.apply()
		}
	})
	summary := r.text(3, "run")
	for _, group := range []string{`3 rejected, .*"email"`, `2 rejected, .*"phone"`, `1 rejected, .*400`, `1 rejected, .*403`} {
		assert.Regexp(t, group, summary)
	}
	assert.Equal(t, 1, strings.Count(summary, "Next:"), summary)

	// One record is edited while its item changes, and another while its item goes.
	r.api.set("11", `{"id":11,"name":"edited"}`)
	r.api.set("12", `{"id":12,"name":"edited"}`)
	document, _ = people(11, "b")
	r.feed.set(document)
	summary = r.text(3, "run", "--prune")
	assert.Regexp(t, `conflict, 11: .*\n +Next: .*jetferry replay m --category conflict`, summary)
	assert.Regexp(t, `conflict, 12: not pruned.*\n +Next: .*run with --prune again`, summary)
}

func TestAnArgumentThatMatchesNothingIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`)
	r.api.reject(http.StatusBadRequest, "2")
	r.jetferry("run", "--id", "1", "--id", "99").is(1, counts{"created": 1}).says("no item with the identity 99")
	r.jetferry("replay", "--subject", "jetferry.failed.>").exits(0).says("matches no failure")
	r.jetferry("replay", "--subject", "jetferry.failed.m.rejected.2").exits(1).says("matches no failure")
	r.jetferry("run").exits(3)
	r.jetferry("replay", "--subject", "jetferry.failed.m.rejectd.*").exits(1).says("rejectd.* matches no failure")
	r.jetferry("replay", "--subject", "jetferry.failed.m.rejected.*").is(3, counts{"failed": 1})
}

func TestProgressMovesWithinABatch(t *testing.T) {
	t.Parallel()
	document, _ := people(10, "a")
	r := newRig(t, document, "to concurrency: 16", "to owned: true", `to http: {url: "${API}/records/{id}", timeout: 5m}`)
	r.onNATS()
	release := r.api.holdAfter(6)
	defer release()
	r.serve("processor")
	discoverer := r.discoverer()
	discoverer.awaitLog("unsettled=6")
	release()
	discoverer.wait().is(0, counts{"created": 10})
}

func TestReadinessAndMetricsTellWhatIsWrong(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`)
	nats := r.onNATS()
	r.env = append(r.env, "JETFERRY_LISTEN=127.0.0.1:0")
	shows := func(service *process, lines ...string) {
		t.Helper()
		await(t, strings.Join(lines, ", "), func() bool {
			_, metrics := get(t, service.listening()+"/metrics")
			return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(metrics, "\njetferry_"+line+"\n") })
		})
	}
	isReady := func(service *process) result { return r.jetferry("probe", service.listening()+"/readyz") }
	good, stale := r.serve("processor"), r.with("API="+newAPI(t).URL).serve("processor")
	isReady(stale).exits(0)

	r.api.reject(http.StatusBadRequest, "2")
	r.discoverer().wait().exits(3)
	nats.command(`{"run":9}`)
	isReady(good).exits(0)
	isReady(stale).exits(1).says("503", "another definition")
	shows(stale, `replica_unable{reason="definition"} 1`)
	shows(good, `replica_unable{reason="definition"} 0`, `run_state{migration="m",state="done"} 1`, `run_state{migration="m",state="stopped"} 0`,
		`items_failed{migration="m"} 1`, `migration_complete{migration="m"} 1`, `commands_waiting{migration="m"} 1`)
	shows(r.serve("rollbacker"), `commands_refused_total{migration="m"} 1`, `commands_waiting{migration="m"} 0`)
	// A replica that starts after a run may be the one with the newer definition.
	isReady(r.with("API=" + newAPI(t).URL).serve("processor")).exits(0)

	require.NoError(t, nats.DeleteStream(t.Context(), "jetferry-failed"))
	isReady(good).exits(1).says("503", "jetferry-failed is missing")
	shows(good, `replica_unable{reason="streams"} 1`)
	r.status()
	isReady(good).exits(0)
}

func TestWhatCannotBeReplayedIsNotSentToReplay(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1,"tags":3}]`, "join: {p: {file: {path: p.jsonl}, by: .tags.first, key: .id}}")
	r.write("p.jsonl", `{"id":1}`)
	summary := r.text(3, "run")
	assert.Contains(t, summary, "fix the definition, then run again")
	assert.NotContains(t, summary, "replay")
}
