package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// threads gives items in so many groups, which take turns in the source. Those named have a name that is refused.
func threads(items, groups int, bad ...int) []string {
	return numbered(items, func(i int) string {
		name := fmt.Sprint("A", i)
		if slices.Contains(bad, i) {
			name = apitest.Bad
		}
		return fmt.Sprintf(`{"id":%d,"thread":%d,"name":%q}`, i, i%groups, name)
	})
}

// created lists the items of each group in the order in which their records got their keys.
func (r createRig) created(groups int) [][]int {
	records, lists := r.api.All(), make([][]int, groups)
	for _, key := range slices.Sorted(maps.Keys(records)) {
		var id int
		_, err := fmt.Sscanf(records[key]["email"].(string), "%d@", &id)
		require.NoError(r.t, err)
		lists[id%groups] = append(lists[id%groups], id)
	}
	return lists
}

// inOrder is what created gives once the first so many items are written in order.
func inOrder(items, groups int) [][]int {
	lists := make([][]int, groups)
	for id := 1; id <= items; id++ {
		lists[id%groups] = append(lists[id%groups], id)
	}
	return lists
}

func TestOrderHoldsThroughRetries(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		groups   int
		settings []string
	}{
		"all":             {1, []string{"ordered: true", "to concurrency: 8"}},
		"groups":          {7, []string{"ordered: .thread", "to concurrency: 4"}},
		"one at one time": {1, []string{"to concurrency: 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const items = 150
			r := newCreateRig(t, 0, createAndFind, test.settings...)
			r.sourceLines(threads(items, test.groups)...)
			var posts atomic.Int64
			r.api.On(func(c *apitest.Call) {
				if c.Method == http.MethodPost && posts.Add(1)%60 == 3 {
					c.Answer(http.StatusTooManyRequests, "")
				} else {
					c.Apply()
				}
			})
			r.predicted("run").is(0, counts{"created": items})
			assert.Equal(t, inOrder(items, test.groups), r.created(test.groups))
			r.jetferry("run").is(0, counts{"unchanged": items})
		})
	}
}

func TestGroupsGoSideBySide(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 0, createByToken, "ordered: .id > 200", "to concurrency: 2")
	r.sourceLines(threads(203, 1)...)
	// The first group stands still until the second, which comes after it in the source, has begun.
	second := make(chan struct{})
	r.api.On(func(c *apitest.Call) {
		if strings.Contains(c.Text, "A201") {
			close(second)
		} else if strings.Contains(c.Text, "=A1&") {
			<-second
		}
		c.Apply()
	})
	r.jetferry("run").is(0, counts{"created": 203})
}

func TestAFailureHoldsBackItsGroup(t *testing.T) {
	t.Parallel()
	const items = 90
	r := newCreateRig(t, 0, createAndFind, "ordered: .thread")
	r.sourceLines(threads(items, 3)...)
	refuse := func(c *apitest.Call) {
		if c.Method == http.MethodPost && strings.Contains(c.Text, `"A7"`) {
			c.Answer(http.StatusUnprocessableEntity, `{"error":"no"}`)
		} else {
			c.Apply()
		}
	}
	r.api.On(refuse)
	r.jetferry("run").is(3, counts{"created": 62, "failed": 28})
	assert.Equal(t, []int{1, 4}, r.created(3)[1])
	held := r.items("m", "--id", "88")[0].Error
	assert.Equal(t, "held", held.Category)
	assert.Equal(t, "it comes after item 7, which has failed", held.Message)

	// No way to pick items lets one pass another.
	r.jetferry("run", "--id", "10").is(3, counts{"failed": 1})
	r.jetferry("replay", "m", "--category", "held").is(3, counts{"failed": 27})
	r.jetferry("run", "--id", "7").is(3, counts{"failed": 1})
	r.jetferry("run", "--failed").is(3, counts{"failed": 28})
	assert.Equal(t, []int{1, 4}, r.created(3)[1])

	r.api.On(nil)
	r.jetferry("run", "--limit", "2").is(0, counts{"created": 2, "unchanged": 8})
	r.jetferry("replay", "m").is(0, counts{"created": 26})
	assert.Equal(t, inOrder(items, 3), r.created(3))
	r.jetferry("rollback", "m").is(0, counts{"deleted": items})
}

func TestARowOfNoKnownGroupHoldsBackAll(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 0, createAndFind, "ordered: .thread")
	r.sourceLines(slices.Insert(threads(6, 2), 2, `{"id":`)...)
	r.jetferry("run").is(3, counts{"created": 2, "failed": 5})
	assert.Equal(t, "it comes after row 3, which has failed", r.items("m", "--id", "6")[0].Error.Message)
	r.jetferry("replay", "m").exits(1).says("use `jetferry run`")
	r.sourceLines(threads(6, 2)...)
	r.jetferry("run").is(0, counts{"created": 4, "unchanged": 2})
}

func TestOrderInADatabase(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *sqltest.DB{"postgres": sqltest.Postgres, "sqlite": sqltest.SQLite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const items = 300
			db := open(t)
			db.Exec("CREATE TABLE t (id " + db.Serial() + ", n int, name text CHECK (name <> 'bad'), parent int)")
			p := intoTable(t, db, "t", "generated: true", `map: '{n: .id, name, parent: ref("m"; {"20": 19, "30": 40}[.id | tostring])}'`)
			p.write("jetferry.yaml", strings.Replace(p.read("jetferry.yaml"), "identity:", "ordered: true\n    identity:", 1))
			p.sourceLines(threads(items, 1, 100)...)
			p.jetferry("run").is(3, counts{"created": 99, "failed": items - 99})
			assert.Equal(t, numbered(99, strconv.Itoa), db.Rows("SELECT n FROM t ORDER BY id"))
			p.sourceLines(threads(items, 1)...)
			p.predicted("run").is(0, counts{"created": items - 99, "unchanged": 99})
			assert.Equal(t, numbered(items, strconv.Itoa), db.Rows("SELECT n FROM t ORDER BY id"))
			// A reference to a later item is filled in afterwards.
			assert.Equal(t, []string{"20|19", "30|40"}, db.Rows("SELECT t.n, p.n FROM t JOIN t p ON p.id = t.parent ORDER BY t.n"))
			p.jetferry("run").is(0, counts{"unchanged": items})
			p.jetferry("rollback", "m").is(0, counts{"deleted": items})
		})
	}
}

func TestOrderHoldsAcrossReplicasThatAreKilled(t *testing.T) {
	t.Parallel()
	const items, groups = 240, 12
	r := newCreateRig(t, 0, createAndFind, "ordered: .thread")
	r.sourceLines(threads(items, groups)...)
	r.env = append(r.env, "JETFERRY_LEASE=2s", "TIMEOUT=2s")
	r.onNATS()
	doomed := []*process{r.serve("processor"), r.serve("processor")}
	var posts atomic.Int64
	struck := make(chan struct{})
	r.api.On(func(c *apitest.Call) {
		if c.Method != http.MethodPost || posts.Add(1) != items/3 {
			c.Apply()
			return
		}
		// The record is made, and nobody hears of it.
		c.Quietly()
		for _, replica := range doomed {
			replica.kill()
		}
		close(struck)
	})
	discoverer := r.start("discoverer", "--json")
	<-struck
	r.serve("processor")
	r.serve("processor")
	discoverer.wait().is(0, counts{"created": items})
	assert.Equal(t, inOrder(items, groups), r.created(groups))
}
