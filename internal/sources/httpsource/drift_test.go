package httpsource

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
)

var countedPaging = map[string]string{
	"offset": "url: '${API}/a', items: .rows, paginate: {type: offset}",
	"page":   "url: '${API}/a', items: .rows, paginate: {type: page, start: 1}",
	"link":   "url: '${API}/a?links=1', items: .rows",
	"cursor": "url: '${API}/a?cursors=1', items: .rows, paginate: {type: cursor, param: page, next: .next_page}",
}

// A list serves ids in pages, and changes after each request.
type list struct {
	ids      []int
	size     int
	requests int
	change   func(*list)
}

func newList(n, size int, change func(*list)) *list {
	l := &list{size: size, change: change}
	for id := 1; id <= n; id++ {
		l.ids = append(l.ids, id)
	}
	return l
}

func (l *list) serve(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.FormValue("offset"))
	page, _ := strconv.Atoi(r.FormValue("page"))
	page = max(page, 1)
	from += (page - 1) * l.size
	l.requests++
	rows := []map[string]int{}
	for _, id := range l.ids[min(from, len(l.ids)):min(from+l.size, len(l.ids))] {
		// Like a signed link, this field differs in each reply.
		rows = append(rows, map[string]int{"id": id, "signature": l.requests})
	}
	body := map[string]any{"rows": rows, "total": len(l.ids)}
	switch more := from+l.size < len(l.ids); {
	case more && r.FormValue("links") != "":
		w.Header().Set("Link", fmt.Sprintf(`</a?links=1&page=%d>; rel="next"`, page+1))
	case more && r.FormValue("cursors") != "":
		body["next_page"] = page + 1
	}
	_ = json.NewEncoder(w).Encode(body)
	if l.change != nil {
		l.change(l)
	}
}

func (l *list) remove(id int) {
	l.ids = slices.DeleteFunc(l.ids, func(other int) bool { return other == id })
}

func idsOf(t *testing.T, got reading) (ids []int) {
	require.NoError(t, got.err)
	for _, text := range got.rows {
		var row struct{ ID int }
		require.NoError(t, json.Unmarshal([]byte(text), &row))
		ids = append(ids, row.ID)
	}
	return ids
}

func TestOneChangeBetweenAnyTwoRequestsLosesNoRow(t *testing.T) {
	changes := map[string]func(*list){
		"deleted":           func(l *list) { l.remove(2) },
		"replaced":          func(l *list) { l.remove(2); l.ids = append(l.ids, 100) },
		"pages deleted":     func(l *list) { l.ids = l.ids[7:] },
		"added at the top":  func(l *list) { l.ids = slices.Insert(l.ids, 0, 100) },
		"moved to the end":  func(l *list) { l.remove(3); l.ids = append(l.ids, 3) },
		"moved to the top":  func(l *list) { l.remove(10); l.ids = slices.Insert(l.ids, 0, 10) },
		"moved to an early": func(l *list) { l.remove(10); l.ids = slices.Insert(l.ids, 1, 10) },
	}
	for kind, settings := range countedPaging {
		for name, change := range changes {
			for after := 1; after <= 8; after++ {
				l := newList(10, 3, func(l *list) {
					if l.requests == after {
						change(l)
					}
				})
				ids := idsOf(t, serve(t, l.serve, settings).read(connector.Query{}))
				where := fmt.Sprintf("%s: %s after request %d", kind, name, after)
				assert.Subset(t, ids, slices.DeleteFunc(l.ids, func(id int) bool { return id == 100 }), where)
				assert.Len(t, slices.Compact(slices.Sorted(slices.Values(ids))), len(ids), where)
			}
		}
	}
}

// Two changes that cancel out can make a row come twice, which looks like a repeat of the source's own,
// or a page, which ends the scan as a loop.
func TestABusyListLosesNoRowThatStaysInPlace(t *testing.T) {
	const seeds = 40
	for kind, settings := range countedPaging {
		failed := 0
		for seed := range uint64(seeds) {
			random, touched, last := rand.New(rand.NewPCG(seed, 1)), map[int]bool{}, 1000
			l := newList(40+random.IntN(20), 8, func(l *list) {
				for range random.IntN(3) {
					id := l.ids[random.IntN(len(l.ids))]
					action := random.IntN(3)
					if action == 0 {
						last++
						id = last
					}
					touched[id] = true
					l.remove(id)
					if action < 2 {
						l.ids = slices.Insert(l.ids, random.IntN(len(l.ids)+1), id)
					}
				}
			})
			got := serve(t, l.serve, settings).read(connector.Query{})
			if got.err != nil {
				t.Logf("%s, seed %d: %v", kind, seed, got.err)
				failed++
				continue
			}
			require.Subset(t, idsOf(t, got), slices.DeleteFunc(l.ids, func(id int) bool { return touched[id] }), "%s, seed %d", kind, seed)
		}
		assert.LessOrEqual(t, failed, seeds/20, kind)
	}
}

func TestWhatWatchingForShiftsCosts(t *testing.T) {
	for settings, requests := range map[string]int{
		countedPaging["offset"]: 13, countedPaging["offset"] + ", stable: true": 11,
		countedPaging["page"]: 21, countedPaging["page"] + ", stable: true": 11,
		countedPaging["link"]: 20, countedPaging["link"] + ", stable: true": 10,
	} {
		l := newList(95, 10, nil)
		assert.Equal(t, l.ids, idsOf(t, serve(t, l.serve, settings).read(connector.Query{})))
		assert.Equal(t, requests, l.requests, settings)
	}
}

func TestAServerThatTakesOnlyWholePagesAsOffsets(t *testing.T) {
	for _, refuses := range []bool{true, false} {
		l := newList(10, 3, nil)
		got := serve(t, func(w http.ResponseWriter, r *http.Request) {
			offset, _ := strconv.Atoi(r.FormValue("offset"))
			if refuses && offset%3 != 0 && offset < 10 {
				http.Error(w, "offset must be a multiple of limit", http.StatusBadRequest)
				return
			}
			if offset < 10 {
				r.Form.Set("offset", strconv.Itoa(offset-offset%3))
			}
			l.serve(w, r)
		}, countedPaging["offset"]).read(connector.Query{})
		assert.Equal(t, l.ids, idsOf(t, got))
	}
}

func TestRowsInNoOrderAreAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	l := newList(5000, 3, func(l *list) { random.Shuffle(len(l.ids), func(i, j int) { l.ids[i], l.ids[j] = l.ids[j], l.ids[i] }) })
	require.ErrorContains(t, serve(t, l.serve, countedPaging["page"]).read(connector.Query{}).err, "have the API sort them")
}

func TestASourcesOwnRepeatsAreKept(t *testing.T) {
	l := &list{ids: []int{1, 2, 2, 2, 3, 3, 4}, size: 3}
	for kind, settings := range countedPaging {
		assert.Equal(t, l.ids, idsOf(t, serve(t, l.serve, settings).read(connector.Query{})), kind)
	}
}

func TestAResumePointHoldsOnlyWhileRowsStayInPlace(t *testing.T) {
	for kind, settings := range countedPaging {
		l := newList(10, 3, nil)
		a := serve(t, l.serve, settings)
		first := a.read(connector.Query{})
		point := connector.Query{Resume: first.resumes[0]}
		assert.Equal(t, l.ids[3:], idsOf(t, a.read(point)), kind)

		l.remove(1)
		got := a.read(point)
		require.ErrorIs(t, got.err, connector.ErrCannotResume, kind)
		assert.Empty(t, got.rows, kind)
	}
}

func TestAComputedPickOfRowsDoesNotEndPaging(t *testing.T) {
	for _, kind := range []string{"offset", "page"} {
		l := newList(10, 3, nil)
		got := serve(t, l.serve, "url: '${API}/a', items: '[.rows[] | select(.id == 1 or .id == 9)]', paginate: {type: "+kind+"}").read(connector.Query{})
		assert.Equal(t, []int{1, 9}, idsOf(t, got), kind)
	}
}

func TestAnotherArrayInTheReplyIsNotThePage(t *testing.T) {
	pages := replies(map[string]string{
		"/a?offset=0": `{"rows": [1], "included": [7, 8, 9]}`, "/a?offset=1": `{"rows": [2], "included": [7, 8, 9]}`, "/a?offset=2": `{"rows": [], "included": [7]}`,
	})
	for _, items := range []string{".included as $i | .rows | map(.)", "[.included[0] as $i | .rows[]]", "[.included[:1][] as $i | .rows[]]"} {
		serve(t, pages, "url: '${API}/a', paginate: {type: offset}, items: '"+items+"'").gives("1", "2")
	}
}

// changing serves rows in pages of two, and others once it has served the first page.
func changing(before, after []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		fmt.Fprint(w, "[", strings.Join(before[min(2*page-2, len(before)):min(2*page, len(before))], ","), "]")
		before = after
	}
}

const byNumber = "url: '${API}/a', paginate: {type: page, start: 1}"

func TestAnItemIsNotTakenForASkippedRowOfItsIdentity(t *testing.T) {
	rows := []string{`{"id":1}`, `{"id":2,"old":true}`, `{"id":3}`, `{"id":2}`}
	a := serve(t, changing(rows, rows[1:]), byNumber)
	a.migration = "where: '.old != true', "
	a.gives(rows...)
}

func TestARowOfAJoinThatIsEditedDoesNotComeTwice(t *testing.T) {
	join := func(before, after []string) *api {
		a := serve(t, changing(before, after), byNumber)
		a.joined = true
		return a
	}
	named := []string{`{"gid":1}`, `{"gid":2}`, `{"gid":3}`, `{"gid":4}`}
	join(named, []string{`{"gid":2,"v":2}`, `{"gid":3}`, `{"gid":4}`}).gives(named...)

	unnamed := []string{`{"n":1}`, `{"n":2}`, `{"n":3}`}
	join(unnamed, []string{`{"n":9}`, `{"n":2}`, `{"n":3}`}).gives(unnamed...)
	join(unnamed, unnamed[1:]).fails("its rows have no id", unnamed[:2]...)
}
