package e2e

import (
	"archive/zip"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

// The first release made this export after a run, a prune, and a kill in the middle of an update.
// Its API put +1 before each phone number, and added a field of its own.
func TestWhatTheFirstReleaseTrackedIsUpdatedAndUndone(t *testing.T) {
	t.Parallel()
	export, err := os.ReadFile("testdata/format1-export.jsonl")
	require.NoError(t, err)
	r := newRig(t, `[{"id":1,"name":"b","phone":"555"},{"id":2,"name":"b","phone":"556"},{"id":4,"name":"b","phone":"558"}]`)
	r.api.set("1", `{"id":1,"made":"by the API","name":"a","phone":"+1555"}`)
	r.api.set("2", `{"id":2,"made":"by the API","name":"a","phone":"+1556"}`)
	r.api.set("4", `{"id":4,"made":"by the API","name":"fatal","phone":"+1558"}`)
	r.api.rewrite(func(record map[string]any) {
		record["made"], record["phone"] = "by the API", "+1"+strings.TrimPrefix(record["phone"].(string), "+1")
	})
	r.write("export.jsonl", string(export))
	r.jetferry("import", "export.jsonl").exits(0)
	r.jetferry("rollback", "m", "--run", "2", "--rebind").is(0, counts{"restored": 1})
	r.jetferry("run").is(0, counts{"updated": 3, "orphaned": 1})
	r.jetferry("verify").is(0, counts{"matching": 4})
	r.jetferry("rollback", "m").is(0, counts{"deleted": 3, "restored": 1})
	assert.Equal(t, records{"2": `{"id":2,"made":"by the API","name":"theirs","phone":"+1999"}`}, r.api.all())
}

// firstReleaseState is a project whose state folder commit 679d9d4 wrote. The tests of internal/upgrade say what is in it.
func firstReleaseState(t *testing.T) (*project, *api) {
	t.Parallel()
	fixture, err := zip.OpenReader("../internal/upgrade/testdata/format1.zip")
	require.NoError(t, err)
	defer fixture.Close()
	// Tracking is bound to the API's address, so the API is reached as the proxy for that.
	a := &api{calls: map[string]int{}}
	a.Server = testserver.StartOn(t, testserver.HTTP, a)
	p := &project{t: t, dir: t.TempDir(), env: []string{"HTTP_PROXY=" + a.URL, "TIMEOUT=1m"}}
	require.NoError(t, os.CopyFS(p.dir, fixture))
	a.mu.Lock()
	defer a.mu.Unlock()
	require.NoError(t, json.Unmarshal([]byte(p.read("records.json")), &a.records))
	return p, a
}

func requireFirstReleaseIsUndone(t *testing.T, p *project, a *api) {
	p.jetferry("rollback", "--all").exits(0)
	require.Equal(t, records{"2": `{"id":2,"name":"theirs","note":"` + strings.Repeat("old ", 10000) + `"}`}, a.all())
}

func TestTheStateOfTheFirstReleaseIsUpgraded(t *testing.T) {
	p, a := firstReleaseState(t)
	p.jetferry("run", "finished").is(0, counts{"run": 3, "unchanged": 3}).says("upgrading tracking")
	assert.Zero(t, a.count("PUT"))

	// The writes in doubt had landed, and the run's queued batches are found again.
	a.reject(422, "5")
	p.jetferry("run", "killed").is(3, counts{"run": 4, "unchanged": 3, "created": 1, "updated": 1, "failed": 2, "orphaned": 1})
	assert.Contains(t, p.jetferry("runs", "killed").stdout, "it had not finished when jetferry was upgraded")
	requireFirstReleaseIsUndone(t, p, a)
}

func TestOnlyAScanThatTheFirstReleaseFinishedIsComplete(t *testing.T) {
	p, _ := firstReleaseState(t)
	p.jetferry("run", "killed", "--failed").exits(3)
	var states []string
	for _, m := range p.status().Migrations {
		states = append(states, m.State)
	}
	assert.ElementsMatch(t, []string{"done", "unfinished"}, states)
}

func TestAFailureOfTheFirstReleaseIsReplayedWithItsLargePayload(t *testing.T) {
	p, a := firstReleaseState(t)
	// This run sweeps the object store, and leaves the failure.
	p.jetferry("run", "killed", "--id", "1").is(0, counts{"unchanged": 1})
	p.jetferry("replay", "killed", "--category", "rejected").is(0, counts{"created": 1})
	assert.Contains(t, a.all()["5"], strings.Repeat("long ", 220000))
	requireFirstReleaseIsUndone(t, p, a)
}

func TestAPlanAndAnExportLeaveTheStateOfTheFirstReleaseAsItIs(t *testing.T) {
	p, a := firstReleaseState(t)
	p.jetferry("run", "finished", "--plan").is(0, counts{"unchanged": 3})
	p.jetferry("export", "--output", "new.jsonl").exits(0)
	p.jetferry("status").exits(0).says("upgrading tracking")
	p = p.with("JETFERRY_NAMESPACE=imported")
	p.jetferry("import", "new.jsonl").exits(0)
	requireFirstReleaseIsUndone(t, p, a)
}

func TestAnExportOfTheFirstReleaseKeepsItsIntents(t *testing.T) {
	p, a := firstReleaseState(t)
	p = p.with("JETFERRY_NAMESPACE=imported")
	p.jetferry("import", "export.jsonl").exits(0)
	requireFirstReleaseIsUndone(t, p, a)
}
