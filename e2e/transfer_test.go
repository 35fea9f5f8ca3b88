package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExportAndImportMoveAllTracking(t *testing.T) {
	t.Parallel()
	large := `{"id":1,"v":"` + strings.Repeat("x", 2<<20) + `"}`
	r := newRig(t, `[{"id":1,"v":1},{"id":2,"v":9007199254740993},{"id":3},{"v":4}]`)
	r.api.set("1", large)
	r.api.reject(http.StatusConflict, "2")
	r.jetferry("export").exits(1).says("nothing to export")
	r.jetferry("run").is(3, counts{"created": 1, "updated": 1, "failed": 2})
	r.jetferry("export", "-o", "backup.jsonl").exits(0)

	cluster := r.with()
	cluster.onNATS()
	cluster.jetferry("import", "backup.jsonl").is(0, counts{"imported": 4})
	assert.Equal(t, r.items("m"), cluster.items("m"))
	assert.Equal(t, r.history()[0], cluster.history()[1])
	cluster.jetferry("import", "backup.jsonl").exits(1).says("--force")
	r.api.on(nil)
	cluster.jetferry("replay").is(0, counts{"created": 1})
	assert.Equal(t, `{"id":2,"v":9007199254740993}`, r.api.all()["2"])

	r.write("back.jsonl", cluster.jetferry("export").exits(0).stdout)
	r.jetferry("import", "back.jsonl", "--force").is(0, counts{"imported": 4})
	r.jetferry("status").is(0, counts{"migrated": 3, "failed": 1})
	r.jetferry("rollback", "m").is(0, counts{"deleted": 2, "restored": 1})
	assert.True(t, len(r.api.all()) == 1 && r.api.all()["1"] == large)
}

func TestAnExportKeepsTheWritesOfAKilledRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	r.project = r.with("TIMEOUT=1s")
	r.killAtWrite(true, "run")
	require.Len(t, r.api.all(), 1)
	r.write("backup.jsonl", r.jetferry("export").exits(0).stdout)
	elsewhere := r.with("JETFERRY_STATE=elsewhere")
	elsewhere.jetferry("import", "backup.jsonl").exits(0)
	elsewhere.jetferry("status").is(0, counts{"pending": 1})
	elsewhere.jetferry("rollback", "m", "--plan").is(0, counts{"deleted": 1})
	elsewhere.jetferry("rollback", "m").is(0, counts{"deleted": 1})
	assert.Empty(t, r.api.all())
}

func TestADamagedExportImportsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`)
	r.jetferry("run").exits(0)
	whole := r.jetferry("export").exits(0).stdout
	lines := strings.SplitAfter(whole, "\n")
	elsewhere := r.with("JETFERRY_STATE=elsewhere")
	for damaged, message := range map[string]string{
		"":                             "cut off",
		strings.Join(lines[:3], ""):    "cut off after line 3",
		whole[:len(lines[0])+20]:       "backup.jsonl:2",
		lines[0] + lines[2] + lines[3]: "had 4 lines, and now has 3",
		`{"id":1}`:                     "line 1 is not what",
		strings.Replace(whole, `{"v":2`, `{"v":3`, 1): "upgrade jetferry",
	} {
		r.write("backup.jsonl", damaged)
		elsewhere.jetferry("import", "backup.jsonl").exits(1).says(message)
	}
	_, err := os.Stat(r.path("elsewhere"))
	assert.ErrorIs(t, err, os.ErrNotExist)
	r.write("backup.jsonl", "\uFEFF"+strings.ReplaceAll(whole, "\n", "\r\n"))
	elsewhere.jetferry("import", "backup.jsonl").is(0, counts{"imported": 2})
}

func TestNothingRunsOnAnImportThatWasCutOff(t *testing.T) {
	t.Parallel()
	document, _ := people(2500, "a")
	r := newRig(t, document)
	r.define(rigDefinition("to owned: true", "to concurrency: 32") + "\tn: {source: {file: {path: n.jsonl}}, identity: .id, destinations: {out: {file: {path: 'out/{id}.json'}}}}\n")
	r.lines("n", `{"id":1}`)
	r.jetferry("run").exits(0)
	r.jetferry("export", "-o", "backup.jsonl").exits(0)

	// The bucket has room for only part of the tracking.
	cluster := r.with()
	nats := cluster.onNATS()
	cluster.jetferry("status").exits(0)
	config := must(nats.Stream(t.Context(), "KV_jetferry_m")).CachedInfo().Config
	config.MaxBytes = 50 << 10
	must(nats.UpdateStream(t.Context(), config))
	cluster.jetferry("import", "backup.jsonl").exits(1).says("NATS has no room")
	cluster.jetferry("run", "n").exits(1).says("import the file again")
}
