package sqldest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// insert commits whatever Insert has left, even if it gave no results.
func (s subject) insert(records ...item.Object) []connector.Result {
	s.Helper()
	begun := s.begin().(*tx)
	results, err := begun.Insert(s.Context(), s.requests(records))
	require.NoError(s, err)
	require.NoError(s, begun.Commit(s.Context()))
	for i, result := range results {
		if result.AsSent {
			results[i].Record = begun.predictedRecord(records[i], result.Converted)
		}
	}
	return results
}

func (s subject) canInsert() bool {
	tx := s.begin()
	defer tx.Rollback()
	return tx.(connector.Inserter).CanInsert()
}

func TestInsertIsAllOrNothing(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n < 9), fixed int DEFAULT 5)")
		s := open(t, db.URL, "t")
		assert.False(t, s.canInsert(), "nothing shows yet that the rows are new")
		s.succeed(s.write(`{"id":1,"n":1}`))
		require.True(t, s.canInsert())

		stored := s.succeed(s.insert(objects(`{"id":2,"n":"2"}`, `{"id":"3","fixed":null}`)...))
		assert.Equal(t, objects(`{"id":2,"n":2,"fixed":5}`, `{"id":3,"n":null,"fixed":null}`), stored)
		for _, obstacle := range []string{`{"id":5,"n":"many"}`, `{"id":5,"n":9,"fixed":0}`, `{"id":1,"n":8,"fixed":0}`} {
			assert.Nil(t, s.insert(objects(`{"id":4,"fixed":0}`, obstacle)...), obstacle)
		}
		assert.Equal(t, []string{"1|1", "2|2", "3|NULL"}, db.Rows("SELECT id, n FROM t ORDER BY id"))

		assert.False(t, s.canInsert(), "after a refusal")
		s.succeed(s.write(`{"id":1,"n":8}`, `{"id":4}`))
		assert.False(t, s.canInsert(), "after a row that was there")
	})
}

func TestInsertNoticesADroppedIndex(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE t (id int)", "CREATE UNIQUE INDEX one ON t (id)")
		s := open(t, db.URL, "t")
		s.succeed(s.write(`{"id":1}`))
		described, _ := s.d.cache.get()
		db.Exec("DROP INDEX one" + db.Pick("", " ON t", ""))
		s.d.cache.set(described)
		assert.Nil(t, s.insert(objects(`{"id":1}`)...))
		assert.Equal(t, []string{"1"}, db.Rows("SELECT id FROM t"))
	})
}

func TestInsertNeedsAPlainTable(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE EXTENSION citext", "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'")
	for i, definition := range []string{
		"(id text PRIMARY KEY); CREATE TRIGGER pass BEFORE INSERT ON @ FOR EACH ROW EXECUTE FUNCTION pass()",
		"(id text PRIMARY KEY); CREATE RULE tell AS ON INSERT TO @ DO ALSO NOTIFY changes",
		"(id text PRIMARY KEY); ALTER TABLE @ ENABLE ROW LEVEL SECURITY",
		"(id text PRIMARY KEY); CREATE TABLE heir () INHERITS (@)",
		"(id text PRIMARY KEY DEFERRABLE)",
		"(id citext); CREATE UNIQUE INDEX ON @ (id text_ops)",
	} {
		name := fmt.Sprint("t", i)
		db.Exec(strings.ReplaceAll("CREATE TABLE @ "+definition, "@", name))
		s := open(t, db.URL, name)
		s.succeed(s.write(`{"id":"a"}`))
		assert.False(t, s.canInsert(), definition)
	}
}

func TestCopyHeedsWhatInsertHeeds(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE DOMAIN needed AS int NOT NULL", "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n needed, price numeric)")
	s := open(t, db.URL, "t")
	assert.Nil(t, s.insert(objects(`{"id":1}`)...), "COPY does not check the domain of a column that it leaves out")
	assert.Len(t, s.insert(objects(`{"id":7,"n":1}`)...), 1)
	assert.Equal(t, []string{"8"}, db.Rows("INSERT INTO t (n) VALUES (1) RETURNING id"))

	described, _ := s.d.cache.get()
	db.Exec("ALTER TABLE t ALTER price TYPE numeric(9, 1)")
	s.d.cache.set(described)
	assert.Nil(t, s.insert(objects(`{"id":2,"n":1,"price":1.5}`)...), "the table is not as described")
}

// A spy counts the rows that a connection copies, and can spoil its predictions.
type spy struct {
	sqldb.Conn
	copied int
	wrong  bool
}

func (s subject) spy() *spy {
	conn, err := s.d.target.Connect(s.Context(), sqldb.Access{Write: true, Timeout: time.Minute})
	require.NoError(s, err)
	spy := &spy{Conn: conn}
	s.d.pool.Put(spy)
	return spy
}

func (s *spy) Copy(ctx context.Context, rows sqldb.Rows) error {
	s.copied += len(rows.Cells)
	return s.Conn.(sqldb.Copier).Copy(ctx, rows)
}

func (s *spy) Predict(c *sqldb.Column, v any, cell sqldb.Cell) (any, bool) {
	if s.wrong {
		return "other", true
	}
	return s.Conn.(sqldb.Copier).Predict(c, v, cell)
}

func TestAWrongPredictionEndsCopying(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE t (id text PRIMARY KEY)")
	s := open(t, db.URL, "t")
	s.spy().wrong = true
	assert.Nil(t, s.insert(objects(`{"id":"a"}`)...))
	assert.Equal(t, objects(`{"id":"a"}`), s.succeed(s.insert(objects(`{"id":"a"}`)...)))
}

// randomValues makes values for each type of column that Predict knows, in many spellings. Not all of them fit.
func randomValues(r *rand.Rand) map[string]func() any {
	oneOf := func(values ...any) any { return values[r.IntN(len(values))] }
	text := func() any {
		var out strings.Builder
		for range r.IntN(5) {
			out.WriteString(oneOf("a", " ", "é", "😀", "\t", "\n", "\r", `\`, `\N`, `\.`, `"`, "7").(string))
		}
		return out.String()
	}
	spelt := func(digits string) any { return oneOf(json.Number(digits), digits, " "+digits, "+"+digits) }
	whole := func() any {
		return oneOf(spelt(strconv.Itoa(r.IntN(2000)-1000)), r.IntN(9), "007", "-0", json.Number("1.0e2"), true)
	}
	decimal := func() any {
		return oneOf(spelt(fmt.Sprintf("%d.%d0", r.IntN(200)-100, r.IntN(100))), whole(), ".5", "5.", "-0.00", "1e-2", json.Number("1E70"), "NaN", 0.25)
	}
	float := func(bits int) func() any {
		return func() any {
			// A float with few binary places may lie halfway between two short spellings.
			f := oneOf(r.NormFloat64()*math.Pow10(r.IntN(50)-30), float64(r.Int64N(1<<oneOf(24, 53).(int)))/float64(int(1)<<r.IntN(9)), 1e23, 5e-324).(float64)
			return oneOf(spelt(strconv.FormatFloat(f, 'g', -1, bits)), spelt(strconv.FormatFloat(f, 'e', 16, bits)), decimal(), "-Infinity")
		}
	}
	clock := func() any { return oneOf("00:00", "9:30", "23:59:59", "24:00:00", "01:02:03.400", "01:02:03.999999") }
	date := func() any {
		return oneOf("2024-02-29", "0001-01-01", "0999-12-31", "9999-12-31", "0044-03-15 BC", "12024-01-01", "infinity")
	}
	moment := func() any {
		return oneOf(date(), fmt.Sprint(date(), oneOf("T", " "), clock(), oneOf("", "Z", "+05:45", "-11")))
	}
	document := func() any {
		return oneOf(item.Object{"b": decimal(), "a": []any{text(), nil}}, item.Object{}, []any{}, text(), decimal(), `{"b": 1.50,  "a":"\u00e9"}`,
			`{"a":1,"a":2}`, `{"jetferry:text":"x"}`, item.Object{"jetferry:text": "null"}, item.Object{"jetferry:text": `{"b":1,"a":2}`})
	}
	return map[string]func() any{
		"text": text, "varchar(3)": text, "char(4)": text, "bpchar": text, "name": text, "citext": func() any { return oneOf(text(), decimal(), document()) },
		"smallint": whole, "oid": whole, "numeric": decimal, "numeric(6, 2)": decimal, "numeric(6, -1)": whole, "real": float(32), "float8": float(64),
		"date": moment, "time": clock, "timestamp": moment, "timestamp(1)": moment, "timestamptz": moment, "json": document, "jsonb": document,
		"boolean": func() any { return oneOf(true, false, "Yes", "f", 0) },
		"colour":  func() any { return oneOf("red", `a\b`) },
		"uuid":    func() any { return oneOf("A0EEBC999C0B4EF8BB6D6BB9BD380A11", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}") },
		"bytea": func() any {
			return oneOf(base64.StdEncoding.EncodeToString([]byte(text().(string))), `\x00FF`, "AP8Q\n")
		},
	}
}

func TestCopyStoresWhatWriteStores(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE EXTENSION citext", `CREATE TYPE colour AS ENUM ('red', 'a\b')`)
	r := rand.New(rand.NewPCG(1, 2))
	values := randomValues(r)
	for _, typeName := range slices.Sorted(maps.Keys(values)) {
		db.Exec("DROP TABLE IF EXISTS written, copied", "CREATE TABLE written (id int PRIMARY KEY, unused text, rare text, v "+typeName+")", "CREATE TABLE copied (LIKE written INCLUDING ALL)")
		general, fast := open(t, db.URL, "written"), open(t, db.URL, "copied")
		records := make([]item.Object, 400)
		for i := range records {
			records[i] = item.Object{"id": i, "v": values[typeName]()}
			if i%7 == 0 {
				records[i]["rare"] = "x"
			}
		}
		var accepted, want []item.Object
		for i, result := range general.put(false, records) {
			if result.Done {
				accepted, want = append(accepted, records[i]), append(want, result.Record)
			}
		}
		require.Greater(t, len(accepted), 50, typeName)
		spy := fast.spy()
		got := fast.succeed(fast.insert(accepted...))
		require.Len(t, got, len(want), typeName)
		for i := range want {
			require.True(t, item.Equal(want[i], got[i]), "%s: %s is stored as %s, and not %s", typeName, show(accepted[i]), show(want[i]), show(got[i]))
		}
		assert.Positive(t, spy.copied, typeName)
		assert.Equal(t, db.Dump("written"), db.Dump("copied"), typeName)
		require.NoError(t, errors.Join(general.d.Close(), fast.d.Close()))
	}
}
