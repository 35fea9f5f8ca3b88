package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// tagged gives an item for each name, numbered from 1. An empty name leaves its item out.
func tagged(names ...string) (lines []string) {
	for i, name := range names {
		if name != "" {
			lines = append(lines, fmt.Sprintf(`{"id":%d,"name":%q}`, i+1, name))
		}
	}
	return lines
}

// A tagStore is a destination that has the record "theirs", with a note, and that finds records by name.
type tagStore struct {
	*project
	// notes gives each record as name|note, sorted.
	notes func() []string
}

func eachTagStore(t *testing.T, existing string, test func(*testing.T, tagStore)) {
	inTable := func(t *testing.T, columns, settings string, more ...string) tagStore {
		db := sqltest.SQLite(t)
		db.Exec("CREATE TABLE t (" + columns + ", note text)")
		db.Exec("INSERT INTO t (name, note) VALUES ('theirs', 'old')")
		p := intoTable(t, db, "t", settings, append(more, "existing: "+existing, `map: '{name, note: "by \(.id)"}'`)...)
		return tagStore{p, func() []string { return db.Rows("SELECT name, note FROM t ORDER BY name") }}
	}
	for name, open := range map[string]func(*testing.T) tagStore{
		"by key": func(t *testing.T) tagStore { return inTable(t, "name text PRIMARY KEY", "", "key: [name]") },
		"by match": func(t *testing.T) tagStore {
			return inTable(t, "id INTEGER PRIMARY KEY AUTOINCREMENT, name text", "generated: true", "match: [name]")
		},
		"api": func(t *testing.T) tagStore {
			r := newCreateRig(t, 0, createAndFind, "to existing: "+existing, `to map: '{email: .name, note: "by \(.id)"}'`)
			r.api.Set(`{"id":1,"email":"theirs","note":"old"}`)
			return tagStore{r.project, func() (notes []string) {
				for _, record := range r.api.All() {
					notes = append(notes, fmt.Sprint(record["email"], "|", record["note"]))
				}
				return slices.Sorted(slices.Values(notes))
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func TestASharedRecordGoesWithItsLastItem(t *testing.T) {
	t.Parallel()
	eachTagStore(t, "keep", func(t *testing.T, s tagStore) {
		s.sourceLines(tagged("go", "theirs", "go", "go", "theirs", "zig", "zig")...)
		first := s.predicted("run").is(0, counts{"created": 2, "unchanged": 5})
		assert.Contains(t, first.stdout, `"linked":5`)
		all := []string{"go|by 1", "theirs|old", "zig|by 6"}
		assert.Equal(t, all, s.notes())
		items := s.items("m", "--id", "1", "--id", "4")
		assert.Equal(t, items[0].Destinations, items[1].Destinations)
		s.jetferry("verify").is(0, counts{"matching": 7})

		s.predicted("rollback", "m", "--id", "1").is(0, counts{"restored": 1})
		s.sourceLines(tagged("", "", "", "go", "theirs", "zig", "zig")...)
		s.predicted("run", "--prune").is(0, counts{"unchanged": 4, "orphaned": 2, "pruned": 2})
		assert.Equal(t, all, s.notes())
		s.predicted("rollback", "m", "--id", "4").is(0, counts{"deleted": 1})
		assert.Equal(t, all[1:], s.notes())
		s.predicted("rollback", "m").is(0, counts{"deleted": 1, "restored": 2})
		assert.Equal(t, []string{"theirs|old"}, s.notes())
	})
}

func TestAnItemThatMovesLeavesASharedRecordToTheOthers(t *testing.T) {
	t.Parallel()
	eachTagStore(t, "keep", func(t *testing.T, s tagStore) {
		s.sourceLines(tagged("a", "a", "b", "c", "theirs")...)
		s.jetferry("run").is(0, counts{"created": 3, "unchanged": 2})
		// 1 leaves what 2 shares, 3 joins a record that is there, and 4 and 5 want the same new one.
		s.sourceLines(tagged("x", "a", "theirs", "y", "y")...)
		s.jetferry("run").exits(0)
		notes := s.notes()
		require.Len(t, notes, 4)
		assert.Equal(t, []string{"a|by 1", "theirs|old", "x|by 1"}, notes[:3])
		assert.Contains(t, []string{"y|by 4", "y|by 5"}, notes[3])
		s.jetferry("run").is(0, counts{"unchanged": 5})
		s.jetferry("rollback", "m").exits(0)
		assert.Equal(t, []string{"theirs|old"}, s.notes())
	})
}

func TestExistingFailLeavesTheRecord(t *testing.T) {
	t.Parallel()
	eachTagStore(t, "fail", func(t *testing.T, s tagStore) {
		s.sourceLines(tagged("new", "theirs")...)
		s.predicted("run", "--force").is(3, counts{"created": 1, "failed": 1})
		assert.Equal(t, "conflict", s.failure("m").Error.Category)
		assert.Equal(t, []string{"new|by 1", "theirs|old"}, s.notes())
	})
}

func TestTheNextItemMakesASharedRecordThatTheFirstCannot(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 0, createAndFind, "to existing: keep", `to map: '{email: "one", name}'`)
	r.sourceLines(tagged(apitest.Bad, "second", "third")...)
	r.jetferry("run").is(3, counts{"created": 1, "unchanged": 1, "failed": 1})
	r.jetferry("replay", "m").is(0, counts{"unchanged": 1})
	require.Len(t, r.api.All(), 1)
}

func TestResolveAdoptsARecordForAFailedCreate(t *testing.T) {
	t.Parallel()
	r := newCreateRig(t, 2, `url: "${API}/records/{id}", update: {method: PATCH}, create: {}`, "to concurrency: 1")
	r.api.Set(`{"id":1,"name":"theirs"}`)
	before := r.api.All()
	r.api.Next("POST /records", func(c *apitest.Call) { c.Answer(http.StatusConflict, "taken") })
	r.jetferry("run").is(3, counts{"created": 1, "failed": 1})
	r.jetferry("resolve", "m", "--id", "1", "--key", "1001").exits(1).says(`item "2" holds the key`)
	r.jetferry("resolve", "m", "--id", "2", "--key", "1").exits(1).says("no create that has failed")
	r.jetferry("resolve", "m", "--id", "1", "--key", "1").exits(0)
	r.jetferry("replay", "m").is(0, counts{"updated": 1})
	assert.Equal(t, "A1", r.api.All()["1"]["name"])
	r.jetferry("rollback", "m").is(0, counts{"deleted": 1, "restored": 1})
	assert.Equal(t, before, r.api.All())
}

func TestManySharersAreServedDuringTheScan(t *testing.T) {
	t.Parallel()
	const items = 11_000
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE t (id " + db.Serial() + ", name text)")
	p := intoTable(t, db, "t", "generated: true", "match: [name]", "existing: keep", `map: '{name: "tag \(.id / 100 | floor)"}'`)
	p.sourceLines(threads(items, 1)...)
	p.jetferry("run").is(0, counts{"created": 111, "unchanged": items - 111})
	assert.Equal(t, []string{"111|111"}, db.Rows("SELECT count(*), count(DISTINCT name) FROM t"))
}

func TestALinkGivesNoRightToWriteOnceKeepIsRemoved(t *testing.T) {
	t.Parallel()
	eachTagStore(t, "keep", func(t *testing.T, s tagStore) {
		s.sourceLines(tagged("a", "a", "theirs")...)
		s.jetferry("run").is(0, counts{"created": 1, "unchanged": 2})
		s.write("jetferry.yaml", strings.Replace(s.read("jetferry.yaml"), "existing: keep", "existing: fail", 1))
		s.sourceLines(tagged("a", "b", "theirs")...)
		s.jetferry("run").is(3, counts{"updated": 1, "unchanged": 1, "failed": 1})
		assert.Equal(t, []string{"a|by 1", "b|by 2", "theirs|old"}, s.notes())
		s.jetferry("rollback", "m").exits(0)
		assert.Equal(t, []string{"theirs|old"}, s.notes())
	})
}

func TestItemsShareARowWhoseKeyTheTableCounts(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, name text)")
	p := intoTable(t, db, "t", "", "existing: keep", "map: '{id: 5, name}'")
	p.sourceLines(tagged("a", "b")...)
	p.jetferry("run").is(0, counts{"created": 1, "unchanged": 1})
}
