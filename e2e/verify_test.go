package e2e

import (
	"encoding/csv"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVerifyNamesWhatDiffersAndARunRepairsIt(t *testing.T) {
	t.Parallel()
	for _, owned := range []string{"false", "true"} {
		document, want := people(3, "a")
		r := newRig(t, document, "to map: '{id, name}'", "to owned: "+owned)
		r.jetferry("run").exits(0)
		r.api.set("1", `{"id":1,"name":"a 1","added":true}`)
		r.jetferry("verify").is(0, counts{"matching": 3})

		r.api.set("1", `{"id":1,"name":"edited"}`)
		r.api.set("2", "")
		found := r.jetferry("verify").is(3, counts{"matching": 1, "changed": 1, "missing": 1}).field("differences")
		assert.JSONEq(t, `[{"identity":"1","destination":"api","key":{"id":1},"missing":false,"not_stored":[],"changed":`+
			map[string]string{"false": `["name"]`, "true": "[]"}[owned]+`},
			{"identity":"2","destination":"api","key":{"id":2},"missing":true,"not_stored":[],"changed":[]}]`, found)
		assert.Equal(t, 3, r.api.count(http.MethodPut))

		r.jetferry("run", "--update", "--force").is(0, counts{"updated": 3})
		r.jetferry("verify").is(0, counts{"matching": 3})
		assert.Equal(t, want, r.api.all())
		r.with("API=" + newAPI(t).URL).jetferry("verify").exits(1).says("--rebind")
	}
}

func TestVerifyNamesFieldsThatWereSentButNotStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"emial":"x","id":1},{"id":2}]`)
	r.api.onPut(func(c *call) {
		c.body = strings.Replace(c.body, `"emial":"x",`, "", 1)
		c.apply()
	})
	r.jetferry("run").is(3, counts{"created": 1, "failed": 1}).says("ignored emial")
	assert.JSONEq(t, `{"emial":1}`, r.jetferry("verify").is(3, counts{"matching": 1, "changed": 1, "failed": 1}).field("not_stored"))
	assert.Contains(t, r.start("jetferry", "verify").wait().stdout, `"emial" was sent but is not stored`)
	r.jetferry("verify", "--ignore", "emial").is(3, counts{"matching": 2, "failed": 1})
	r.define(rigDefinition("to write_only: [emial]"))
	r.jetferry("run").is(0, counts{"created": 1, "unchanged": 1})
	r.jetferry("verify").is(0, counts{"matching": 2})
}

func TestRunsSayWhoAndWhichDefinition(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`)
	r.jetferry("run").exits(0)
	r.define(rigDefinition("to map: '{id, v: 2}'"))
	r.jetferry("run").exits(0)
	r.jetferry("rollback", "m", "--run", "2").exits(0)
	runs := r.history()
	require.Len(t, runs, 3)
	for i, count := range []string{"restored", "updated", "created"} {
		assert.Equal(t, 3-i, runs[i].Number)
		assert.EqualValues(t, 1, runs[i].Counts[count])
		assert.Contains(t, runs[i].User, "@")
		assert.Equal(t, "jetferry.yaml", runs[i].Definition)
	}
	assert.NotEqual(t, runs[1].Fingerprint, runs[2].Fingerprint)
	assert.Contains(t, r.start("jetferry", "runs").wait().stdout, "rollback of run 2")
}

func TestItemsAsCSVStayTextInASpreadsheet(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":7},{"id":"007"},{"id":"=1+1"},{"id":"a,\"b"},{"id":9007199254740993}]`)
	r.api.reject(http.StatusUnprocessableEntity, "=1+1")
	r.jetferry("run").exits(3)
	rows, err := csv.NewReader(strings.NewReader(r.start("jetferry", "items", "m", "--format", "csv").wait().exits(0).stdout)).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, [][]string{
		{"\uFEFFidentity", "state", "api.id", "category", "message", "row"},
		{"7", "migrated", "7", "", "", ""},
		{"'007", "migrated", "'007", "", "", ""},
		{"'=1+1", "failed", "", "rejected", "PUT /records/%3D1%2B1: 422: name is too long", ""},
		{`a,"b`, "migrated", `a,"b`, "", "", ""},
		{"'9007199254740993", "migrated", "'9007199254740993", "", "", ""},
	}, rows)
}
