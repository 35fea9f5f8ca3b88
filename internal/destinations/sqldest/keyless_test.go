package sqldest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A bag is a keyless destination, driven as the engine drives it.
type bag struct {
	subject
	k *keyless
}

func openBag(t *testing.T, db *sqltest.DB, table string, filled ...string) bag {
	d, err := New(Config{URL: db.URL, Table: table, Keyless: true, Filled: filled}, connector.Standalone(connector.Options{}))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return bag{subject{T: t}, d.(*keyless)}
}

func keysFor(rows ...string) []item.Object {
	return sqldb.Map(objects(rows...), func(fields item.Object) item.Object { return item.Object{rowField: fields} })
}

// noOthers is the receipt of a row that jetferry made.
var noOthers = otherCopies{}.receipt()

// set leaves so many copies of each row. With a receipt, the rows are tracked.
func (b bag) set(copies int, receipt string, rows ...string) []connector.Result {
	b.Helper()
	tx, err := b.k.Begin(b.Context())
	require.NoError(b, err)
	defer tx.Rollback()
	requests := sqldb.Map(keysFor(rows...), func(key item.Object) connector.Request {
		return connector.Request{Item: `"i"`, Key: key, Record: recordOf(rowIn(key), copies), Tracked: receipt != "", Expected: receipt != "", Receipt: receipt}
	})
	current, err := tx.Read(b.Context(), requests)
	require.NoError(b, err)
	for i := range requests {
		requests[i].Current = current[i].Record
	}
	change := tx.Write
	if copies == 0 {
		change = tx.Delete
	}
	results, err := change(b.Context(), requests)
	require.NoError(b, err)
	require.NoError(b, tx.Commit(b.Context()))
	return results
}

func (b bag) names(keys []item.Object) []connector.Name {
	names, err := b.k.Canonical(b.Context(), keys)
	require.NoError(b, err)
	return names
}

func TestKeylessRowsAreEqualOnlyIfIdentical(t *testing.T) {
	t.Parallel()
	const anywhere = `varchar(9) = "a" ; "A" ; "a " ; "" ; "NULL" ; "é" ; "'"
		bigint = 0 ; -1 ; 9007199254740993 ; 9007199254740992
		decimal(9, 2) = 1 ; 1.5 ; "1.25"
		date = "2024-07-01" ; "0001-01-01"
		boolean = true ; false
		`
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		cases := anywhere + db.Pick(`numeric = 1 ; 1.0 ; 1.00 ; 1e2 ; 100.0 ; 1.50e1 ; "NaN" ; "Infinity"
			real = 0 ; -0 ; 0.1 ; 1.0000001 ; 1e30 ; "NaN" ; "-Infinity"
			json = {"b": 1, "a": 2} ; {"jetferry:text": "{\"b\": 1, \"a\": 2}"} ; {"jetferry:text": "null"}
			jsonb = {"a": 1} ; {"a": 1.0} ; [1e2] ; "x" ; {"jetferry:text": "null"}
			bytea = "" ; "AP8=" ; "AA=="
			timestamptz = "2024-07-01T09:30:00.5+02:00" ; "2024-07-01T09:30:00.5Z" ; "infinity" ; "0044-03-15 BC"
			interval = "1 day" ; "24 hours"
			inet = "10.0.0.1/32" ; "::0001"
			point = "( 1, 2 )" ; "(1.5,2)"
			char(3)[] = ["a", null] ; [] ; ["a b"]
			numeric(5, 2)[] = [1] ; [1.5]
			timestamptz[] = ["2024-07-01T09:30:00+02:00"]
			time = "09:30" ; "09:30:00.50"
			timetz = "09:30" ; "09:30+02"
			money = 1.5 ; 1000
			uuid = "123E4567-E89B-12D3-A456-426614174000"`,
			`float = 0.1 ; 1.0000001 ; 1.0000002 ; 1e30
			json = {"b": 1, "a": 2} ; [1.5] ; {"jetferry:text": "{\"a\": 1, \"a\": 2}"} ; {"jetferry:text": "null"}
			blob = "" ; "AP8=" ; "AA=="
			binary(2) = "AP8=" ; "AAA="
			bit(9) = 0 ; 257
			timestamp(3) NULL = "2024-07-01T09:30:00.5+02:00" ; "2024-07-01T09:30:00.5Z"
			time(2) = "09:30" ; "-100:30:00.50"
			year = 2024 ; 0
			set('x', 'y') = "y,x" ; "" ; "x"
			enum('a', 'A') COLLATE utf8mb4_bin = "a" ; "A"
			text CHARACTER SET latin1 = "é" ; "e" ; "E"
			int(5) unsigned zerofill = 7 ; 70`,
			`any = 1 ; 1.0 ; "1" ; {"jetferry:bytes": "MQ=="}
			blob = "" ; "MQ==" ; {"jetferry:text": "1"}
			ANY = 1.0 ; "x"
			real = 1 ; 0.1 ; "Infinity"
			datetime = "2024-07-01 09:30:00" ; "2024-07-01T09:30:00" ; 1719826200
			decimal text = 1.0 ; 1.00
			text COLLATE NOCASE = "a" ; "A" ; {"jetferry:bytes": "YQ=="}`)
		for i, line := range strings.Split(cases, "\n") {
			declaration, values, _ := strings.Cut(strings.TrimSpace(line), " = ")
			declaration, table := strings.TrimPrefix(declaration, "any"), fmt.Sprint("t", i)
			rows := sqldb.Map(strings.Split("null ; "+values, " ; "), func(value string) string { return `{"rowid": ` + value + "}" })
			t.Run(declaration, func(t *testing.T) {
				db.Exec("CREATE TABLE " + table + " (rowid " + declaration + ")")
				zoned := *db
				if db.Pick("server", "server", "") != "" {
					zoned.URL = db.InZone(5)
				}
				b := openBag(t, &zoned, table)
				b.succeed(b.set(3, "", rows...))
				require.Len(t, db.Dump(table), 3*len(rows))

				var listed []item.Object
				require.NoError(t, b.k.List(t.Context(), func(key item.Object) error {
					listed = append(listed, key)
					return nil
				}))
				assert.ElementsMatch(t, b.names(keysFor(rows...)), b.names(listed))

				b.succeed(b.set(1, noOthers, rows...))
				for left := len(rows); left > 0; left-- {
					require.Len(t, db.Dump(table), left)
					b.succeed(b.set(0, noOthers, rows[left-1]))
				}
				assert.Empty(t, db.Dump(table))
			})
		}
	})
}

// MySQL changes the last digit of this number each time that it parses it.
func TestKeylessJSONThatMySQLAltersIsFoundAgain(t *testing.T) {
	t.Parallel()
	db := sqltest.MySQL(t)
	db.Exec("CREATE TABLE log (doc json)")
	b := openBag(t, db, "log")
	const row = `{"doc": [1e-45]}`
	b.succeed(b.set(1, "", `{"doc": []}`))
	b.succeed(b.set(2, "", row))
	both := db.Dump("log")
	b.succeed(b.set(1, noOthers, row))
	assert.Equal(t, slices.Compact(both), db.Dump("log"))
	b.succeed(b.set(0, noOthers, row))
	assert.Equal(t, []string{"[]"}, db.Dump("log"))
}

func TestKeylessColumnsThatTheDatabaseFills(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE numbered (id "+db.Serial()+", n integer)", "INSERT INTO numbered (n) VALUES (1)",
			"CREATE TABLE noted (n integer, note varchar(9) DEFAULT 'ours')", "INSERT INTO noted VALUES (1, 'theirs')")
		const row = `{"n": 1}`
		require.ErrorContains(t, openBag(t, db, "numbered").k.Check(t.Context(), objects(row)), "add it to `filled`")

		b := openBag(t, db, "numbered", "id")
		require.NoError(t, b.k.Check(t.Context(), objects(row)))
		b.succeed(b.set(1, b.set(3, "", row)[0].Receipt, row))
		assert.Equal(t, []string{"1|1"}, db.Rows("SELECT * FROM numbered"))

		b = openBag(t, db, "noted", "note")
		b.fail(b.set(1, b.set(2, "", row)[0].Receipt, row), "conflict…nothing tells jetferry's")
		assert.Len(t, db.Dump("noted"), 2)
	})
}

func TestKeylessCopiesOfOthersStayWhereACounterLags(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE log (id serial, n integer)", "INSERT INTO log VALUES (1000, 1), (1, 2), (1000, 2)")
	b := openBag(t, db, "log", "id")
	b.succeed(b.set(1, b.set(3, "", `{"n": 1}`)[0].Receipt, `{"n": 1}`))
	// The new copy gets a number between those of the others.
	b.fail(b.set(2, b.set(3, "", `{"n": 2}`)[0].Receipt, `{"n": 2}`), "conflict…nothing tells jetferry's")
	assert.Equal(t, []string{"1000|1", "1|2", "3|2", "1000|2"}, db.Rows("SELECT * FROM log ORDER BY n, id"))
}

func TestAKeylessBatchTakesNoRowFromAnEarlierScan(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE log (n integer)", "INSERT INTO log VALUES (1)")
	b := openBag(t, db, "log")
	b.succeed(b.set(1, "", `{"n": 2}`))
	db.Exec("DELETE FROM log WHERE n = 1")
	b.succeed(b.set(1, "", `{"n": 1}`))
	assert.Equal(t, []string{"1", "2"}, db.Rows("SELECT n FROM log ORDER BY n"))
}

func TestKeylessRowsThatAreRefusedOrReferredTo(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE parents (n integer UNIQUE CHECK (n > 0))", "CREATE TABLE children (n integer, FOREIGN KEY (n) REFERENCES parents (n) ON DELETE CASCADE)")
		b := openBag(t, db, "parents")
		b.fail(b.set(1, "", `{"n": 1}`, `{"n": -1}`, `{"n": 2}`, `{"n": "x"}`), "", `rejected…"n" is -1`, "", "rejected…not a number")
		db.Exec("INSERT INTO children VALUES (1)")
		b.fail(b.set(0, noOthers, `{"n": 1}`, `{"n": 2}`), "conflict…children", "")
		assert.Equal(t, []string{"1|1"}, db.Rows("SELECT * FROM parents, children"))
	})
}

func TestKeylessRowsUnderATrigger(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE log (n integer)", db.Pick(`
			CREATE FUNCTION cap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = least(NEW.n, 9); RETURN NEW; END';
			CREATE TRIGGER cap BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION cap()`,
			"CREATE TRIGGER cap BEFORE INSERT ON log FOR EACH ROW SET NEW.n = LEAST(NEW.n, 9)",
			"CREATE TRIGGER cap AFTER INSERT ON log BEGIN UPDATE log SET n = min(n, 9) WHERE rowid = NEW.rowid; END"))
		b := openBag(t, db, "log")
		b.succeed(b.set(3, "", `{"n": 1}`))
		b.fail(b.set(1, "", `{"n": 2}`, `{"n": 10}`), "", "rejected…could not be found again")
		b.succeed(b.set(2, noOthers, `{"n": 1}`))
		assert.Equal(t, []string{"1", "1", "2"}, db.Rows("SELECT n FROM log ORDER BY n"))
	})
}

func TestAViewIsNoKeylessTable(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE log (n integer, note text)", "CREATE VIEW part AS SELECT n FROM log WHERE n > 0")
		assert.ErrorContains(t, openBag(t, db, "part").k.Check(t.Context(), objects(`{"n": 1}`)), "write to")
	})
}

func TestKeylessCheckOffersATableWithNoKey(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	err := openBag(t, db, "log").k.Check(t.Context(), objects(`{"row": {"n": 1}, "copies": 2}`))
	require.ErrorContains(t, err, "CREATE TABLE \"log\" (\n  \"n\" INTEGER\n);")
	db.Exec("CREATE TABLE log (n integer PRIMARY KEY) WITHOUT ROWID")
	require.ErrorContains(t, openBag(t, db, "log").k.Check(t.Context(), objects(`{"n": 1}`)), "give `key` in place of `keyless`")
}
