package sqldest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// trigger gives the statement that makes a row trigger. When is like BEFORE UPDATE.
func trigger(db *sqltest.DB, table, when, body string) string {
	name := table + "_" + strings.ReplaceAll(when, " ", "_")
	head := fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH ROW ", name, when, table)
	if db.Dialect == postgres.Dialect {
		return fmt.Sprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; END $$; %sEXECUTE FUNCTION %[1]s()", name, body, head)
	}
	return head + "BEGIN " + body + "; END"
}

// rewrite gives a trigger that stores an expression in a column, on INSERT or UPDATE.
func rewrite(db *sqltest.DB, table, event, column, value string) string {
	return trigger(db, table, db.Pick("BEFORE ", "BEFORE ", "AFTER ")+event, fmt.Sprintf(
		db.Pick("NEW.%[2]s = %[3]s; RETURN NEW", "SET NEW.%[2]s = %[3]s", "UPDATE %[1]s SET %[2]s = %[3]s WHERE id = NEW.id"), table, column, value))
}

func differing(results []connector.Result) (fields [][]string) {
	for _, result := range results {
		fields = append(fields, result.Differing)
	}
	return fields
}

// unset reads each row, and sets these columns to their defaults.
func (s subject) unset(columns []string, records ...string) []connector.Result {
	s.Helper()
	requests := s.requests(objects(records...))
	for i, current := range s.succeed(s.read(records...)) {
		requests[i].Current, requests[i].Restore, requests[i].Unset = current, true, columns
		delete(requests[i].Record, "id")
	}
	return s.send(connector.Records.Write, requests)
}

func TestDifferingNamesWhatATriggerRewrote(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, options := range map[string][]option{"shared": nil, "ours": {owned}} {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, name text, price decimal(5, 2), note text)",
				rewrite(db, table, "INSERT", "name", "'MASKED'"), rewrite(db, table, "UPDATE", "note", "OLD.note"))
			s := open(t, db.URL, table, options...)
			results := s.write(`{"id":"01","name":"Ann","price":"7.5","note":"a"}`, `{"id":2,"name":"MASKED"}`, `{"id":3,"name":null}`)
			assert.Equal(t, "MASKED", s.succeed(results)[0]["name"])
			assert.Equal(t, [][]string{{"name"}, nil, {"name"}}, differing(results))
			assert.Equal(t, [][]string{{"note"}}, differing(s.put(true, objects(`{"id":1,"name":"Bo","note":"b"}`))))
		}
	})
}

func TestARowThatATriggerOrRuleSkipsFails(t *testing.T) {
	t.Parallel()
	pg, lite := sqltest.Postgres(t), sqltest.SQLite(t)
	for _, c := range []struct {
		db    *sqltest.DB
		table string
		skip  func(event string) string
	}{
		{pg, "a", func(event string) string {
			return trigger(pg, "a", "BEFORE "+event, "IF NEW.v = 'no' THEN RETURN NULL; END IF; RETURN NEW")
		}},
		{pg, "b", func(event string) string {
			return fmt.Sprintf("CREATE RULE on_%s AS ON %[1]s TO b WHERE NEW.v = 'no' DO INSTEAD NOTHING", event)
		}},
		{lite, "a", func(event string) string {
			return trigger(lite, "a", "BEFORE "+event, "SELECT RAISE(IGNORE) WHERE NEW.v = 'no'")
		}},
	} {
		c.db.Exec("CREATE TABLE "+c.table+" (id int PRIMARY KEY, v text)", "INSERT INTO "+c.table+" VALUES (1, 'x'), (2, 'x'), (3, 'no')", c.skip("INSERT"), c.skip("UPDATE"))
		for _, s := range []subject{open(t, c.db.URL, c.table), open(t, c.db.URL, c.table, owned)} {
			s.fail(s.write(`{"id":1,"v":"no"}`, `{"id":2,"v":"yes"}`, `{"id":3,"v":"no"}`, `{"id":4,"v":"no"}`, `{"id":5,"v":"yes"}`),
				`rejected: column "v" is "no"…ignored`, "", "", "rejected…not there", "")
			assert.Equal(t, []string{"x", "yes", "no", "yes"}, c.db.Rows("SELECT v FROM "+c.table+" ORDER BY id"))
		}
	}
}

func TestATriggerOnAPartitionCounts(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE r (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)", "CREATE TABLE low PARTITION OF r DEFAULT", rewrite(db, "low", "INSERT", "v", "'MASKED'"))
	assert.Equal(t, [][]string{{"v"}}, differing(open(t, db.URL, "r").write(`{"id":1,"v":"a"}`)))
}

func TestATriggerThatTheUserCannotSeeCounts(t *testing.T) {
	t.Parallel()
	sqltest.EachMySQL(t, func(t *testing.T, db *sqltest.DB) {
		url, user := limitedUser(db)
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, v text)", "CREATE TABLE plain (id int PRIMARY KEY)", rewrite(db, "r", "INSERT", "v", "'MASKED'"),
			"GRANT SELECT, INSERT, UPDATE, DELETE ON * TO "+user)
		assert.Equal(t, [][]string{{"v"}}, differing(open(t, url, "r", owned).write(`{"id":1,"v":"a"}`)))
		assert.Nil(t, open(t, db.URL, "plain", owned).write(`{"id":1}`)[0].Record, "a plain table is not read back")
	})
}

func TestAValueThatItsColumnWouldCutIsRejected(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec(`CREATE TABLE r (id int PRIMARY KEY, days interval day, letter "char", clock timetz(0), spans interval(0)[], word name)`)
	for _, s := range []subject{open(t, db.URL, "r"), open(t, db.URL, "r", owned)} {
		s.fail(s.write(`{"id":1,"days":"1 day 2 hours"}`, `{"id":2,"letter":"ab"}`, `{"id":3,"letter":"é"}`, `{"id":4,"clock":"10:00:00.7+02"}`,
			`{"id":5,"spans":["1.5 s"]}`, `{"id":6,"word":"`+strings.Repeat("é", 32)+`"}`, `{"id":7,"days":"1 day","letter":"a","clock":"10:00+02","spans":["2 s"]}`),
			`rejected: column "days"…cut`, `rejected: column "letter"…cut`, `rejected: column "letter"…cut`, `rejected: column "clock"…rounded`,
			`rejected: column "spans"…round`, `rejected: column "word"…cut`, "")
		assert.Equal(t, []string{"7|1 day|a|10:00:00+02|{00:00:02}|NULL"}, db.Dump("r"))
	}
}

func TestNullIntoATimestampThatIsNotNullIsRejected(t *testing.T) {
	t.Parallel()
	sqltest.EachMySQL(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP)", "INSERT INTO r VALUES (1, '2020-01-01')")
		s := open(t, db.URL, "r")
		s.fail(s.write(`{"id":1,"at":null}`, `{"id":2,"at":null}`), `rejected: column "at"…NOT NULL`, `rejected: column "at"…NOT NULL`)
		assert.Equal(t, []string{"1|2020-01-01 00:00:00"}, db.Dump("r"))
	})
}

func TestASQLiteTriggerKeepsItsOwnConflictClause(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE r (id int PRIMARY KEY, tag text, email text UNIQUE)", "CREATE TABLE tags (name text PRIMARY KEY)", "CREATE TABLE latest (tag text PRIMARY KEY, id int)")
	for _, event := range []string{"INSERT", "UPDATE"} {
		db.Exec(trigger(db, "r", "AFTER "+event, "INSERT OR IGNORE INTO tags VALUES (NEW.tag); INSERT OR REPLACE INTO latest VALUES (NEW.tag, NEW.id)"))
	}
	s := open(t, db.URL, "r")
	s.fail(s.write(`{"id":1,"tag":"a","email":"x"}`, `{"id":2,"tag":"a"}`, `{"id":3,"tag":"b"}`, `{"id":4,"tag":"c","email":"x"}`), "", "", "", "rejected…UNIQUE")
	s.succeed(s.write(`{"id":3,"tag":"a"}`))
	assert.Equal(t, []string{"a|3", "b|3"}, db.Rows("SELECT name, id FROM tags JOIN latest ON tag = name ORDER BY 1"))
}

func TestUnsetGivesAColumnItsDefault(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, options := range map[string][]option{"shared": nil, "ours": {owned}} {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, a varchar(9) NOT NULL DEFAULT "+db.Pick("'it''s'", "'it''s'", `"it's"`)+", b int DEFAULT (2 + 3), c text, d text, e int NOT NULL)",
				"INSERT INTO "+table+" VALUES (1, 'x', 1, 'x', 'x', 1), (2, 'it''s', 5, NULL, 'x', 1)")
			s, columns := open(t, db.URL, table, options...), []string{"a", "b", "c", "dropped"}
			stored := s.succeed(s.unset(columns, `{"id":1}`, `{"id":2,"d":"y"}`))
			assert.Equal(t, `{"a":"it's","b":5,"c":null,"d":"x","e":1,"id":1}`, show(stored[0]))
			assert.Equal(t, "y", stored[1]["d"])
			s.fail(s.unset([]string{"e"}, `{"id":1}`), `rejected: column "e"`)

			db.Exec("UPDATE "+table+" SET a = 'x', b = 1, c = 'x' WHERE id = 1", rewrite(db, table, "UPDATE", "a", "OLD.a"))
			s.d.cache.expire()
			assert.Equal(t, [][]string{{"a"}, nil}, differing(s.unset(columns, `{"id":1}`, `{"id":2}`)))
		}
	})
}

func TestAMatchOnAnyColumnIsNoError(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, doc json, place point, v text)", "INSERT INTO r (id, doc, v) VALUES (1, '1', 'a')")
		s := open(t, db.URL, "r")
		results := s.send(connector.Records.Read, []connector.Request{
			{Match: item.Object{"doc": 1}}, {Match: item.Object{"place": db.Pick("(1,2)", "AAAA", "x")}}, {Match: item.Object{"v": "a"}},
		})
		if db.Dialect == postgres.Dialect {
			s.fail(results, "rejected…operator", "rejected…operator", "")
		}
		assert.True(t, results[0].Failure != nil || results[0].Record != nil, "a row that is there is never absent")
		require.NotNil(t, results[2].Record)
	})
}
