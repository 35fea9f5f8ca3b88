package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheREADMEsExample(t *testing.T) {
	t.Parallel()
	require.Contains(t, string(must(os.ReadFile("../README.md"))), "go run ./cmd/jetferry run -c examples/authors/jetferry.yaml")
	p := &project{t: t, dir: t.TempDir()}
	for _, name := range []string{"examples/authors/jetferry.yaml", "examples/authors/authors.csv"} {
		p.write(name, string(must(os.ReadFile("../"+name))))
	}
	text := func(args ...string) string {
		return p.start("jetferry", append(args, "-c", "examples/authors/jetferry.yaml")...).wait().exits(0).stdout
	}
	assert.Regexp(t, `^authors: run 1 finished in \S+: 12 read, 12 created\n$`, text("run"))
	assert.FileExists(t, p.path("examples/authors/out/author-7.json"))
	assert.Contains(t, text("run"), "12 read, 12 unchanged")
	assert.Contains(t, text("status"), "authors: 12 migrated, 0 skipped, 0 failed, 0 pending")
	assert.Equal(t, "7\tmigrated\tdirectory {\"id\":\"author-7\"}\n", text("items", "authors", "--id", "7"))
	assert.Contains(t, text("rollback", "authors"), "12 deleted")
	assert.NoFileExists(t, p.path("examples/authors/out/author-7.json"))
}

func TestJSONHasTheDocumentedShapes(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":"a"}]`)
	assert.JSONEq(t, `{"migrations":[{"name":"m","state":"not started","complete":false,"migrated":0,"skipped":0,"failed":0,"pending":0,"commands_waiting":0,
		"next":{"action":"run","text":"`+"`jetferry run m`"+` starts it."}}],"replicas":[]}`, r.jetferry("status").stdout)
	assert.JSONEq(t, `{"migrations":[{"name":"m","run":1,"read":1,"created":1,"updated":0,"unchanged":0,"skipped":0,"failed":0,"pending":0,"orphaned":0,"pruned":0,"repeats":0}]}`,
		r.jetferry("run").stdout)
	assert.JSONEq(t, `{"identity":"a","state":"migrated","destinations":{"api":{"key":{"id":"a"}}}}`, r.jetferry("items", "m").stdout)
	assert.JSONEq(t, `{"migrations":[{"name":"m","run":2,"deleted":1,"restored":0,"failed":0,"pending":0}]}`, r.jetferry("rollback", "m").stdout)
}

func TestBadUsageExits2AndTouchesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	for args, cause := range map[string]string{
		"runn":                  "Did you mean",
		"run --nope":            "unknown flag",
		"run n":                 `did you mean "m"?`,
		"run --limit 0":         "--limit",
		"run --namespace a.b":   "--namespace",
		"run -c missing.yaml":   "missing.yaml",
		"rollback":              "--all",
		"rollback m --all":      "not both",
		"rollback m --id []":    "--id",
		"replay --category bad": "must be one of",
		"items":                 "1 arg",
		"items m --only lost":   "--only",
	} {
		assert.Empty(t, r.jetferry(strings.Fields(args)...).exits(2).says(cause).stdout, args)
	}
	r.define(rigDefinition("idnetity: .id"))
	r.jetferry("run").exits(2).says("jetferry.yaml:", `did you mean "identity"?`)
	assert.NoDirExists(t, r.path(".jetferry"))
}
