package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// predicted runs a command, having checked that its plan gives the same counts.
func (p *project) predicted(args ...string) result {
	p.t.Helper()
	return p.asPlanned(func() any { return nil }, args...)
}

func TestItemsSwapKeysInOneRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"n":1,"id":"a"},{"n":2,"id":"b"}]`, "identity: .n")
	r.jetferry("run").is(0, counts{"created": 2})
	before := r.api.all()
	r.feed.set(`[{"n":1,"id":"b"},{"n":2,"id":"a"}]`)
	r.predicted("run").is(0, counts{"updated": 2})
	assert.Equal(t, records{"a": `{"id":"a","n":2}`, "b": `{"id":"b","n":1}`}, r.api.all())
	r.predicted("rollback", "m", "--run", "2").is(0, counts{"restored": 2})
	assert.Equal(t, before, r.api.all())
}

func TestASwapThatCannotFinishLeavesBothRecords(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"n":1,"id":"a"},{"n":2,"id":"b"}]`, "identity: .n")
	r.jetferry("run").is(0, counts{"created": 2})
	r.api.set("b", `{"id":"b","n":"edited"}`)
	before := r.api.all()
	r.feed.set(`[{"n":1,"id":"b"},{"n":2,"id":"a"}]`)
	r.predicted("run").is(3, counts{"failed": 2})
	assert.Equal(t, before, r.api.all())
	assert.Contains(t, r.items("m")[0].Error.Message, "was edited")
	r.jetferry("run", "--force").is(0, counts{"updated": 2})
	assert.Equal(t, records{"a": `{"id":"a","n":2}`, "b": `{"id":"b","n":1}`}, r.api.all())
}

func TestAKilledSwapIsFinishedByTheNextRun(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodDelete, http.MethodPut} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, `[{"n":1,"id":"a"},{"n":2,"id":"b"}]`, "identity: .n")
			r.jetferry("run").is(0, counts{"created": 2})
			r.feed.set(`[{"n":1,"id":"b"},{"n":2,"id":"a"}]`)
			applied, killed := make(chan struct{}, 9), make(chan struct{})
			r.api.on(func(c *call) {
				c.apply()
				if c.Method == method {
					applied <- struct{}{}
					<-killed
				}
			})
			run := r.with("TIMEOUT=1s").start("jetferry", "run")
			<-applied
			run.kill()
			close(killed)
			r.api.on(nil)
			r.jetferry("run").is(0, counts{"updated": 2})
			assert.Equal(t, records{"a": `{"id":"a","n":2}`, "b": `{"id":"b","n":1}`}, r.api.all())
			r.jetferry("rollback", "m").is(0, counts{"deleted": 2})
			assert.Empty(t, r.api.all())
		})
	}
}

func TestAnItemTakesTheKeyOfAPrunedOrphan(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"n":1,"id":"x"}]`, "identity: .n")
	r.jetferry("run").is(0, counts{"created": 1})
	before := r.api.all()
	r.feed.set(`[{"n":2,"id":"x"}]`)
	r.jetferry("run").is(3, counts{"failed": 1, "orphaned": 1})
	r.jetferry("run", "--prune", "--max-prune", "0").exits(1).says("refusing to prune")
	assert.Equal(t, before, r.api.all())
	r.predicted("run", "--prune").is(0, counts{"created": 1, "orphaned": 1, "pruned": 1})
	assert.Equal(t, records{"x": `{"id":"x","n":2}`}, r.api.all())
	r.predicted("rollback", "m", "--run", "4").is(0, counts{"deleted": 1, "restored": 1})
	assert.Equal(t, before, r.api.all())
}

func TestAnUndoLeavesAKeyToItsNewHolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"n":1,"id":"x"},{"n":9,"id":"y"}]`, "identity: .n")
	r.jetferry("run").is(0, counts{"created": 2})
	before := r.api.all()
	r.feed.set(`[{"n":9,"id":"y"}]`)
	r.jetferry("run", "--prune").exits(0)
	r.feed.set(`[{"n":2,"id":"x"},{"n":9,"id":"y"}]`)
	r.jetferry("run").is(0, counts{"created": 1, "unchanged": 1})

	r.predicted("rollback", "m", "--run", "2", "--force").is(3, counts{"failed": 1}).says("category=collision")
	assert.Empty(t, r.items("m", "--only", "failed"))
	r.jetferry("run", "--prune").is(0, counts{"unchanged": 2})
	assert.Equal(t, `{"id":"x","n":2}`, r.api.all()["x"])

	r.jetferry("rollback", "m", "--run", "3").is(0, counts{"deleted": 1})
	r.jetferry("rollback", "m", "--run", "2").is(0, counts{"restored": 1})
	assert.Equal(t, before, r.api.all())
}

func TestKeysThatAServerFolds(t *testing.T) {
	t.Parallel()
	for _, owned := range []string{"false", "true"} {
		r := newRig(t, `[{"n":1,"id":"Bob"},{"n":2,"id":"Cy"},{"n":3,"id":"cy"}]`, "identity: .n", "to owned: "+owned)
		r.api.on(func(c *call) {
			c.id = strings.ToLower(c.id)
			c.apply()
		})
		r.jetferry("run").is(3, counts{"created": 2, "failed": 1})
		assert.Equal(t, "collision", r.failure("m").Error.Category)
		r.feed.set(`[{"n":1,"id":"bob"},{"n":3,"id":"cy"},{"n":2,"id":"Cy"}]`)
		r.predicted("run").is(3, counts{"updated": 1, "unchanged": 1, "failed": 1})
		assert.Equal(t, records{"bob": `{"id":"bob","n":1}`, "cy": `{"id":"Cy","n":2}`}, r.api.all())
		r.jetferry("rollback", "m").is(0, counts{"deleted": 2})
		assert.Empty(t, r.api.all())
	}
}

func TestKeysThatAServerTellsApart(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"n":1,"id":"Bob"},{"n":2,"id":"Cy"},{"n":3,"id":"cy"},{"n":4,"id":"CY"}]`, "identity: .n")
	r.predicted("run").is(0, counts{"created": 4})
	r.feed.set(`[{"n":1,"id":"bob"},{"n":2,"id":"cy"},{"n":3,"id":"Cy"},{"n":4,"id":"CY"}]`)
	r.predicted("run").is(0, counts{"updated": 3, "unchanged": 1})
	assert.Equal(t, records{"bob": `{"id":"bob","n":1}`, "cy": `{"id":"cy","n":2}`, "Cy": `{"id":"Cy","n":3}`, "CY": `{"id":"CY","n":4}`}, r.api.all())
}

func TestKeysShiftInsideACycleOfReferences(t *testing.T) {
	t.Parallel()
	const items = 5
	document := func(shift int) string {
		var list []map[string]int
		for n := range items {
			list = append(list, map[string]int{"n": n, "id": n + shift, "next": (n + 1) % items})
		}
		data, _ := json.Marshal(list)
		return string(data)
	}
	r := newRig(t, document(0), "identity: .n", `to map: '{id, n, next: ref("m"; .next)}'`)
	r.jetferry("run").is(0, counts{"created": items})
	for _, shift := range []int{100, 101} {
		r.feed.set(document(shift))
		r.predicted("run").is(0, counts{"updated": items})
		want := records{}
		for n := range items {
			want[fmt.Sprint(n+shift)] = fmt.Sprintf(`{"id":%d,"n":%d,"next":%d}`, n+shift, n, (n+1)%items+shift)
		}
		assert.Equal(t, want, r.api.all())
	}
	r.jetferry("run").is(0, counts{"unchanged": items})
}

func TestRemoteProcessorsSwapKeys(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"n":1,"id":"a"},{"n":2,"id":"b"}]`, "identity: .n")
	r.onNATS()
	r.serve("processor")
	r.serve("processor")
	r.start("discoverer", "--json").wait().is(0, counts{"created": 2})
	r.feed.set(`[{"n":1,"id":"b"},{"n":2,"id":"a"}]`)
	r.start("discoverer", "--no-wait").wait().exits(0)
	await(t, "the end of the run", func() bool { return r.latestRun().State == "done" })
	assert.Len(t, r.items("m", "--only", "failed"), 2, "a run that does not wait has no later pass")
	r.start("discoverer", "--json").wait().is(0, counts{"updated": 2})
	assert.Equal(t, records{"a": `{"id":"a","n":2}`, "b": `{"id":"b","n":1}`}, r.api.all())
}

func TestAnUndoThatReferrersBlockIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":"a"},{"id":"b"},{"id":"c"}]`,
		`to http: {url: "${API}/records/{id}", referrers: [{url: "${API}/records/below-{id}"}]}`)
	r.jetferry("run").is(0, counts{"created": 3})
	r.api.on(func(c *call) {
		switch {
		case c.id == "below-c" && r.api.all()["b"] != "":
			fmt.Fprint(c.ResponseWriter, `[{"id":"b"}]`)
		case c.id == "below-b" && r.api.all()["a"] != "":
			fmt.Fprint(c.ResponseWriter, `[{"id":"a"}]`)
		case strings.HasPrefix(c.id, "below-"):
			fmt.Fprint(c.ResponseWriter, `[]`)
		default:
			c.apply()
		}
	})
	r.jetferry("rollback", "m").is(0, counts{"deleted": 3})
	assert.Empty(t, r.api.all())
}
