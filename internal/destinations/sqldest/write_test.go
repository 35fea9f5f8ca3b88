package sqldest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestBadRowsFailAlone(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE teams (id int PRIMARY KEY)", "INSERT INTO teams VALUES (1)",
			`CREATE TABLE people (id int PRIMARY KEY, name varchar(20) NOT NULL, age int CHECK (age >= 0), born date, team int, home int,
				FOREIGN KEY (team) REFERENCES teams (id)`+db.Pick(" DEFERRABLE INITIALLY DEFERRED", "", " DEFERRABLE INITIALLY DEFERRED")+`,
				FOREIGN KEY (home) REFERENCES teams (id))`)
		s := open(t, db.URL, "people")
		s.fail(s.write(
			`{"id":1,"name":"a","age":1}`,
			`{"id":2,"name":"b","age":-5}`,
			`{"id":3,"name":"c","age":3}`,
			`{"id":4,"name":null,"age":4}`,
			`{"id":5,"name":"e","team":1}`,
			`{"id":6,"name":"f","team":99,"home":1}`,
			`{"id":7,"name":"g","born":"0000-00-00"}`,
			`{"id":8,"name":"h","born":"03/04/2024"}`,
			`{"id":9,"name":"i","age":"many"}`,
			`{"id":10,"name":"j","age":""}`,
			`{"id":11}`,
			`{"id":12,"name":"l","colour":"red"}`,
			`{"id":"x","name":"m"}`,
			`{"id":14,"name":"n","team":1,"home":98}`,
			`{"id":15,"name":"a\u0000b"}`,
		), "", `rejected: column "age" is -5: `, "", `rejected: column "name" is null: `, "", `rejected: column "team" is 99: `,
			`rejected: column "born"…"0000-00-00"`, `"born"…"03/04/2024"…order of day and month…columns: {born: {date:`, `"age"…"many"`, `"age"…nulls: [""]`,
			`column "name" is not in the record`, `no column "colour"`, `"id"…"x"`, `rejected: column "home" is 98: `, db.Pick(`"name"…"a\u0000b"…NUL`, "", ""))
		assert.Equal(t, []string{"1", "3", "5"}, db.Rows("SELECT id FROM people WHERE id < 15 ORDER BY id"))
		if db.Dialect != postgres.Dialect {
			assert.Equal(t, "a\x00b", s.read(`{"id":15}`)[0].Record["name"])
		}

		s.fail(s.write(`{"id":1,"age":-1}`, `{"id":3,"age":30}`, `{"id":5,"team":99}`), `"age" is -1`, "", `"team" is 99`)
		assert.Equal(t, []string{"1|NULL", "30|NULL", "NULL|1"}, db.Rows("SELECT age, team FROM people WHERE id < 15 ORDER BY id"))
	})
}

func TestMissingNullAndEmptyDiffer(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, options := range map[string][]option{"shared": nil, "ours": {owned}} {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, v varchar(9) DEFAULT 'default', must int NOT NULL)", "INSERT INTO "+table+" VALUES (1, 'x', 1), (2, 'x', 1), (3, 'x', 1)")
			s := open(t, db.URL, table, options...)
			s.succeed(s.write(`{"id":1}`, `{"id":2,"v":null}`, `{"id":3,"v":""}`, `{"id":4,"must":2}`, `{"id":5,"v":null,"must":2}`))
			assert.Equal(t, []string{"x", "NULL", "", "default", "NULL"}, db.Rows("SELECT v FROM "+table+" ORDER BY id"))
		}
	})
}

func TestASecondUniqueIndexNeverOverwrites(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE users (id int PRIMARY KEY, email varchar(50) UNIQUE"+db.Pick(" DEFERRABLE INITIALLY DEFERRED", "", " ON CONFLICT REPLACE")+", name text)",
			"INSERT INTO users VALUES (1, 'a@x', 'theirs'), (2, 'b@x', 'theirs')")
		for _, s := range []subject{open(t, db.URL, "users"), open(t, db.URL, "users", owned)} {
			s.fail(s.write(`{"id":7,"email":"a@x","name":"ours"}`, `{"id":2,"email":"a@x"}`, `{"id":8,"email":"c@x"}`, `{"id":9,"email":"c@x"}`),
				`rejected: column "email" is "a@x"`, `rejected: column "email" is "a@x"`, "", `"email" is "c@x"`)
			assert.Equal(t, []string{"1|a@x|theirs", "2|b@x|theirs", "8|c@x|NULL"}, db.Rows("SELECT * FROM users ORDER BY id"))
		}
		s := open(t, db.URL, "users")
		s.succeed(s.write(`{"id":7,"email":"a@x"}`, `{"id":1,"email":"b@x"}`, `{"id":2,"email":"free@x"}`))
	})
}

func TestARowInsertedSinceTheReadIsNotOverwritten(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, v text)")
		s := open(t, db.URL, "r")
		tx, requests := s.begin(), s.requests(objects(`{"id":1,"v":"ours"}`))
		_, err := tx.Read(t.Context(), requests)
		require.NoError(t, err)
		db.Exec("INSERT INTO r VALUES (1, 'theirs')")
		results, err := tx.Write(t.Context(), requests)
		require.NoError(t, err)
		require.NoError(t, tx.Commit(t.Context()))
		s.fail(results, `"id" is 1`)
		assert.Equal(t, []string{"1|theirs"}, db.Dump("r"))
	})
}

func TestAwkwardNamesAreQuoted(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for _, table := range []string{"order", "User", `a"b`, "t", "k", "x.y`?'"} {
			quoted := sqlite.Dialect.Quote(table)
			db.Exec("CREATE TABLE " + quoted + ` ("order" int, "User" varchar(9), "a""b" text, "n" int, "c0" int, "?$1'` + "`" + `" text, PRIMARY KEY ("order", "User"))`)
			s := open(t, db.URL, table, keyed("order", "User"))
			for _, text := range []string{"first", "'); DROP TABLE t; --"} {
				record := fmt.Sprintf(`{"?$1'%s":"z","User":"u","a\"b":%q,"c0":2,"n":3,"order":1}`, "`", text)
				require.NoError(t, s.d.Check(t.Context(), objects(record)))
				assert.Equal(t, record, show(s.succeed(s.write(record))[0]))
			}
			s.succeed(s.remove(`{"order":1,"User":"u"}`))
			assert.Empty(t, db.Rows("SELECT * FROM "+quoted))
		}
	})
}

func TestGeneratedKeysPairWithTheirRecords(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE g (id " + db.Serial() + ", n int CHECK (n <> 13), note text)")
		s := open(t, db.URL, "g", generated)
		assert.Equal(t, db.Dialect == sqlite.Dialect, s.d.Traits().ReusesKeys)
		records := []string{`{}`, `{"id":null,"n":-1}`, `{"id":3,"n":-2}`}
		for n := range 100 {
			records = append(records, fmt.Sprintf([]string{`{"n":%d}`, `{"n":%d,"note":"x"}`}[n%2], n))
		}
		var stored []string
		for i, result := range s.write(records...) {
			if strings.HasPrefix(records[i], `{"n":13,`) {
				assert.NotNil(t, result.Failure)
				continue
			}
			require.Nil(t, result.Failure)
			assert.Equal(t, objects(records[i])[0]["n"], result.Record["n"])
			stored = append(stored, show(result.Record["id"])+"|"+show(result.Record["n"]))
		}
		assert.ElementsMatch(t, stored, db.Rows("SELECT id, coalesce("+db.Pick("n::text", "n", "n")+", 'null') FROM g"))
	})
}

func TestMatchFindsOneRow(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE g (id "+db.Serial()+", email varchar(20), name text)", "INSERT INTO g (email, name) VALUES ('one', 'theirs'), ('two', 'a'), ('two', 'b')")
		s := open(t, db.URL, "g", matching("email"))
		results := s.read(`{"email":"none"}`, `{"email":"two"}`, `{"email":"one"}`)
		s.fail(results, "", `collision: 2 rows…"two" in column "email"`, "")
		assert.Nil(t, results[0].Record)
		assert.Equal(t, `{"email":"one","id":1,"name":"ours"}`, show(s.succeed(s.write(`{"email":"one","name":"ours"}`))[0]))
	})
}

func TestExplicitIDsAdvanceTheCounter(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, kind := range map[string]string{"a": db.Serial(), "b": db.Pick("serial PRIMARY KEY", db.Serial(), "integer PRIMARY KEY AUTOINCREMENT")} {
			db.Exec("CREATE TABLE " + table + " (id " + kind + ", v text)")
			s := open(t, db.URL, table)
			for _, batch := range [][]string{{`{"id":1}`}, {`{"id":50}`, `{"id":0}`}, {`{"id":7}`}} {
				s.succeed(s.write(batch...))
				db.Exec("INSERT INTO " + table + " (v) VALUES ('next')")
			}
			assert.Equal(t, []string{"0", "1", "2", "7", "50", "51", "52"}, db.Rows("SELECT id FROM "+table+" ORDER BY id"))
		}
	})
}

func TestSelfReferencesInAnyOrder(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE staff (id int PRIMARY KEY, boss int, note text, FOREIGN KEY (boss) REFERENCES staff (id))")
		s := open(t, db.URL, "staff")
		records := []string{`{"id":1,"boss":1}`, `{"id":900,"boss":999}`, `{"id":901,"boss":900}`}
		for id := 2; id <= 200; id++ {
			records = append(records, fmt.Sprintf([]string{`{"id":%d,"boss":%d}`, `{"id":%d,"boss":%d,"note":"x"}`}[id%2], id, id-1))
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		for i, result := range s.write(records...) {
			assert.Equal(t, strings.Contains(records[i], "900"), result.Failure != nil, records[i])
		}
		assert.Len(t, db.Dump("staff"), 200)

		// InnoDB cannot insert a cycle, but an update can close one.
		cycle := s.write(`{"id":301,"boss":302}`, `{"id":300,"boss":999}`, `{"id":302,"boss":301}`)
		s.fail(cycle, db.Pick("", "refer to each other", ""), `"boss" is 999`, db.Pick("", "refer to each other", ""))
		s.succeed(s.write(`{"id":1,"boss":200}`))
		s.succeed(s.remove(append(records, `{"id":301}`, `{"id":302}`)...))
		assert.Empty(t, db.Dump("staff"))
	})
}

func TestABatchWaitsForTheParentsInAnother(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE staff (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES staff (id))")
		s := open(t, db.URL, "staff")
		s.d.env.Retries = 3
		for _, child := range []string{`{"id":2,"boss":1}`, `{"id":3,"boss":99}`} {
			tx := s.begin()
			_, err := s.stage(tx, false, objects(child))
			assert.True(t, isTransient(err), err)
			require.Error(t, tx.Commit(t.Context()))
		}
		s.succeed(s.write(`{"id":1}`))
		s.fail(s.write(`{"id":2,"boss":1}`, `{"id":3,"boss":99}`), "", `"boss" is 99`)
	})
}

func TestResultsShowWhatTriggersDid(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, v varchar(9), twice int GENERATED ALWAYS AS (id * 2) STORED)", db.Pick(
			`CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF NEW.v = 'bad' THEN RAISE 'no bad words'; END IF; UPDATE r SET v = upper(v) WHERE id = NEW.id; RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER shout AFTER INSERT ON r INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION shout()`,
			`CREATE TRIGGER shout BEFORE INSERT ON r FOR EACH ROW BEGIN
				IF NEW.v = 'bad' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no bad words'; END IF; SET NEW.v = upper(NEW.v); END`,
			`CREATE TRIGGER shout AFTER INSERT ON r BEGIN
				SELECT RAISE(FAIL, 'no bad words') WHERE NEW.v = 'bad'; UPDATE r SET v = upper(v) WHERE id = NEW.id; END`))
		s := open(t, db.URL, "r")
		results := s.write(`{"id":1,"v":"a"}`, `{"id":2,"v":"bad"}`, `{"id":3,"twice":1}`)
		s.fail(results, "", `"v":"bad"…no bad words`, `"twice" is computed`)
		assert.Equal(t, `{"id":1,"twice":2,"v":"A"}`, show(results[0].Record))
		s.succeed(s.put(true, []item.Object{results[0].Record}))
		assert.Len(t, db.Dump("r"), 1)
	})
}

func TestLargeBatchesAndValues(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		columns, records := "", make([]item.Object, 420)
		for i := range records {
			records[i] = item.Object{"id": i}
		}
		for c := range 80 {
			columns += fmt.Sprintf(", c%d int", c)
			for _, record := range records {
				record[fmt.Sprint("c", c)] = c
			}
		}
		db.Exec("CREATE TABLE wide (id int PRIMARY KEY, body " + db.Pick("text", "longtext", "text") + columns + ")")
		s := open(t, db.URL, "wide")
		for _, letter := range []string{"é", "ü"} {
			records[7]["body"] = strings.Repeat(letter, 5<<19)
			stored := s.succeed(s.put(false, records))
			assert.True(t, stored[7]["body"] == records[7]["body"])
			assert.Equal(t, []string{"420"}, db.Rows("SELECT count(*) FROM wide WHERE c79 = 79"))
		}
		if db.Dialect == mysql.Dialect {
			s.fail(s.put(false, []item.Object{{"id": 1, "body": strings.Repeat("x", 17<<20)}, {"id": 2}}), "max_allowed_packet", "")
		}
	})
}

func TestStatementsFitASmallPacket(t *testing.T) {
	t.Parallel()
	tx := &tx{table: &sqldb.Table{Dialect: mysql.Dialect, MaxRow: 10_000}}
	rows := slices.Repeat([]*row{{cells: []sqldb.Cell{strings.Repeat("x", 900), nil}}}, 25)
	assert.Equal(t, []int{10, 10, 5}, sqldb.Map(tx.statements(rows), func(run []*row) int { return len(run) }))
}

func TestAnUpdateOfFewColumnsStoresAllThatWasSent(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, a varchar(9), b varchar(9), n int, seen " + db.Pick("timestamp", "datetime ON UPDATE CURRENT_TIMESTAMP", "text") + ")")
		s, r := open(t, db.URL, "t"), rand.New(rand.NewPCG(1, 2))
		values := map[string][]any{"a": {nil, "", "x", "X", "x "}, "b": {nil, "7", "07"}, "n": {nil, json.Number("0"), json.Number("7")}}
		records := objects(`{"id":1,"a":"","b":"7","n":0,"seen":"2024-07-01T09:30:00"}`, `{"id":2,"a":"x","b":null,"n":7,"seen":"2024-07-01T09:30:00"}`)
		for range 40 {
			assert.Equal(t, records, s.succeed(s.put(false, records)))
			name := []string{"a", "b", "n"}[r.IntN(3)]
			records[r.IntN(2)][name] = values[name][r.IntN(len(values[name]))]
		}
	})
}
