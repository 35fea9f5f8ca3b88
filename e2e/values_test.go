package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValuesArriveDigitForDigit(t *testing.T) {
	t.Parallel()
	first := `{"a":null,"b":[],"c":[1],"id":9007199254740992,"price":12345678901234567.89}`
	second := `{"code":"007","id":9007199254740993,"price":1.50}`
	for _, mapping := range []string{".", `'. + {id: (.id + 0)}'`} {
		r := newRig(t, "["+first+","+second+"]", "to map: "+mapping)
		r.jetferry("run").is(0, counts{"created": 2})
		assert.Equal(t, records{"9007199254740992": first, "9007199254740993": second}, r.api.all())
	}
}

func TestAwkwardIdentitiesStayDistinct(t *testing.T) {
	t.Parallel()
	ids := []string{"a.b", "a b", "*", ">", "é", "../x", "a/b?c#d", strings.Repeat("x", 5000), `["1","11"]`}
	var items []map[string]any
	for _, id := range ids {
		items = append(items, map[string]any{"who": id, "id": id})
	}
	items = append(items, map[string]any{"who": []string{"1", "11"}, "id": "c1"}, map[string]any{"who": []string{"11", "1"}, "id": "c2"})
	document, err := json.Marshal(items)
	require.NoError(t, err)
	r := newRig(t, string(document), "identity: .who")
	nats := r.onNATS()

	r.api.onPut(func(c *call) { c.refuse(http.StatusUnprocessableEntity, "no") })
	r.jetferry("run").is(3, counts{"failed": len(items)})
	failed := nats.messages("jetferry-failed")
	assert.Len(t, failed, len(items))
	for subject := range failed {
		assert.Regexp(t, `^jetferry\.failed\.m\.rejected\.=[0-9a-f]{32}$`, subject)
	}

	r.api.on(nil)
	r.jetferry("replay").is(0, counts{"created": len(items)})
	for _, id := range ids {
		assert.Contains(t, r.api.all(), id)
	}
	assert.Equal(t, []any{"1", "11"}, r.items("m", "--id", "[1,11]")[0].Identity)
	r.jetferry("rollback", "m", "--id", `["11","1"]`, "--id", "../x").is(0, counts{"deleted": 2})
	assert.NotContains(t, r.api.all(), "c2")
	assert.Len(t, r.api.all(), len(items)-2)
}

func TestAnotherSpellingIsUnchanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":7,"n":1,"o":{"a":1,"b":100}}]`)
	r.jetferry("run").is(0, counts{"created": 1})
	r.feed.set(`[{"o":{"b":1e2,"a":1},"n":1.0,"id":7.0}]`)
	r.jetferry("run").is(0, counts{"unchanged": 1})
	assert.Equal(t, 1, r.api.count(http.MethodPut))
}

func TestEveryStepOfARoundTripIsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1,"v":"A"}]`)
	r.jetferry("run").is(0, counts{"created": 1})
	for _, record := range []string{`{"id":1,"v":"B"}`, `{"id":1,"v":"A"}`} {
		r.feed.set("[" + record + "]")
		r.jetferry("run").is(0, counts{"updated": 1})
		assert.Equal(t, records{"1": record}, r.api.all())
	}
	r.jetferry("rollback", "m").is(0, counts{"deleted": 1})
	assert.Empty(t, r.api.all())
	r.jetferry("run").is(0, counts{"run": 5, "created": 1})
	assert.Equal(t, records{"1": `{"id":1,"v":"A"}`}, r.api.all())
}

func TestANewMappingRewritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1,"name":"ada"},{"id":2,"name":"BOB"}]`)
	r.jetferry("run").is(0, counts{"created": 2})
	r.define(rigDefinition(`to map: '.name |= ascii_upcase'`))
	r.jetferry("run").is(0, counts{"updated": 1, "unchanged": 1})
	assert.Equal(t, 3, r.api.count(http.MethodPut))
	assert.Equal(t, `{"id":1,"name":"ADA"}`, r.api.all()["1"])
}

func TestLargeItems(t *testing.T) {
	t.Parallel()
	big := fmt.Sprintf(`{"id":2,"text":"%s"}`, strings.Repeat("x", 5<<20))
	theirs := fmt.Sprintf(`{"id":2,"text":"%s"}`, strings.Repeat("y", 2<<20))
	r := newRig(t, `[{"id":1},`+big+`,{"id":3}]`)
	nats := r.onNATS()
	r.api.set("2", theirs)

	r.api.reject(http.StatusBadRequest, "2")
	r.jetferry("run").is(3, counts{"created": 2, "failed": 1})
	r.api.on(nil)
	r.jetferry("replay").is(0, counts{"updated": 1})
	assert.True(t, r.api.all()["2"] == big)
	r.jetferry("run").is(0, counts{"unchanged": 3})
	r.jetferry("rollback", "m").is(0, counts{"deleted": 2, "restored": 1})
	assert.True(t, r.api.all()["2"] == theirs)

	for subject := range nats.messages("OBJ_jetferry-large") {
		if subject != "$O.jetferry-large.C.note.m" {
			assert.NotContains(t, subject, ".C.", "a chunk of a large value outlived the rollback")
		}
	}
}

func TestItemsPastTheLimitsFailAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, fmt.Sprintf(`[{"id":1},{"id":2,"text":"%s"},{"id":3,"deep":%s},{"id":4}]`,
		strings.Repeat("x", 64<<20), strings.Repeat("[", 1500)+strings.Repeat("]", 1500)))
	r.jetferry("run").is(3, counts{"created": 2, "failed": 2}).says("64 MiB", "1,000 levels")
}

func TestWhereEachVersionSchemaAndVars(t *testing.T) {
	t.Parallel()
	document := `[{"lines":[{"id":1,"on":true,"qty":1,"seen":1},{"id":2,"on":%s,"qty":2},{"id":3,"on":true,"qty":"many"}]},{"lines":[]}]`
	r := newRig(t, fmt.Sprintf(document, "true"))
	r.define("vars: {cdn: '${CDN}'}\n" + rigDefinition("each: .lines[]", "where: .on", "version: .qty",
		"schema: {properties: {qty: {type: integer}}}", `to map: '{id, qty, at: $vars.cdn}'`))
	p := r.with("CDN=cdn.example")
	p.jetferry("run").is(3, counts{"created": 2, "failed": 1})
	assert.Equal(t, `{"at":"cdn.example","id":2,"qty":2}`, r.api.all()["2"])
	assert.Equal(t, "invalid", p.failure("m").Error.Category)
	assert.Contains(t, p.failure("m").Error.Message, "/qty")

	r.feed.set(strings.Replace(fmt.Sprintf(document, "false"), `"seen":1`, `"seen":2`, 1))
	p.jetferry("run").is(3, counts{"unchanged": 1, "skipped": 1, "orphaned": 1, "failed": 1})
	assert.Len(t, r.api.all(), 2)
	// status needs no variable.
	r.jetferry("status").is(0, counts{"migrated": 2, "skipped": 1, "failed": 1})
}

func TestDuplicatesAndRowsWithNoIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":7,"v":1},{"v":1,"id":7},{"id":"7","v":2},{"id":"007"},{"id":null},{"id":""},{"id":8,"id":9}]`)
	nats := r.onNATS()
	r.jetferry("run").is(3, counts{"read": 6, "created": 2, "failed": 4, "repeats": 1})
	assert.Equal(t, records{"7": `{"id":7,"v":1}`, "007": `{"id":"007"}`}, r.api.all())
	assert.Contains(t, nats.messages("jetferry-failed"), "jetferry.failed.m.duplicate.row.3")
	assert.Contains(t, nats.messages("jetferry-failed"), "jetferry.failed.m.invalid.row.5")
	r.jetferry("replay").is(0, counts{})

	r.feed.set(`[{"id":7,"v":1},{"id":"007"},{"id":null}]`)
	r.jetferry("run").is(3, counts{"unchanged": 2, "failed": 1})
	assert.Equal(t, 3, r.failure("m").Row)
	assert.Len(t, nats.messages("jetferry-failed"), 1)
}

func TestADuplicateCanFailTheSource(t *testing.T) {
	t.Parallel()
	document, want := people(1500, "a")
	r := newRig(t, strings.TrimSuffix(document, "]")+`,{"id":1}]`, "duplicates: fail_source", "to owned: true")
	r.jetferry("run").is(1, counts{}).says("row 1501", "fail_source")
	assert.Empty(t, r.api.all())
	r.feed.set(document)
	r.jetferry("run").is(0, counts{"created": 1500})
	assert.Equal(t, want, r.api.all())
}
