package sqldest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func checksAfter(c *Config, _ *connector.Options) { c.Checks = "after" }

func (s subject) brokenKeys() []connector.BrokenKey {
	broken, err := s.d.BrokenKeys(s.Context())
	require.NoError(s, err)
	return broken
}

// validate gives what a plan makes of new records.
func (s subject) validate(records ...string) (results []connector.Result) {
	failures, err := s.d.Validate(s.Context(), s.requests(objects(records...)), func(v any) bool { return v == "unknown" })
	require.NoError(s, err)
	for _, failure := range failures {
		results = append(results, connector.Result{Failure: failure})
	}
	return results
}

func TestChecksAreOffForOneDestinationAlone(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(`CREATE TABLE "a.parent" (id integer PRIMARY KEY)`,
			`CREATE TABLE child (id integer PRIMARY KEY, "select" integer, CONSTRAINT "my key" FOREIGN KEY ("select") REFERENCES "a.parent" (id) ON DELETE CASCADE)`)
		off, on, parent := open(t, db.URL, "child", checksAfter), open(t, db.URL, "child"), open(t, db.URL, "a.parent", checksAfter)
		off.succeed(off.write(`{"id":1,"select":7}`, `{"id":2,"select":null}`, `{"id":3,"select":7}`))
		on.fail(on.write(`{"id":4,"select":7}`), "rejected")
		off.begin().Rollback()
		on.fail(on.write(`{"id":4,"select":7}`), "rejected")

		broken := off.brokenKeys()
		require.Len(t, broken, 1)
		assert.Equal(t, []any{db.Pick("my key", "my key", "child(select)"), 2, "select = 7"}, []any{broken[0].Name, broken[0].Count, broken[0].Example})
		assert.Equal(t, broken, parent.brokenKeys())
		parent.succeed(parent.write(`{"id":7}`))
		assert.Empty(t, off.brokenKeys())

		// A delete overlooks just as many references as are leaving, and never cascades.
		removeWith := func(leaving int) []connector.Result {
			tx := parent.begin()
			ctx := connector.WithLeaving(t.Context(), func(string, item.Identity) connector.Leaving { return connector.Leaving{Others: leaving} })
			results, err := tx.Delete(ctx, parent.requests(objects(`{"id":7}`)))
			require.NoError(t, err)
			require.NoError(t, tx.Commit(ctx))
			return results
		}
		parent.fail(removeWith(0), "conflict…refer to it")
		parent.fail(removeWith(1), "conflict…refer to it")
		parent.succeed(removeWith(2))
		assert.Equal(t, broken, parent.brokenKeys())
	})
}

func TestChecksAfterOnPostgreSQL(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec(`CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL)`,
		`CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name = upper(coalesce(NEW.name, ''x'')); RETURN NEW; END'`,
		`CREATE TRIGGER shout BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION shout()`)
	s := open(t, db.URL, "t", checksAfter)
	assert.ErrorContains(t, s.d.Check(t.Context(), objects(`{"id":1}`)), "if a trigger is to fill it")
	s.succeed(s.write(`{"id":1,"name":"a"}`))
	tx := s.begin()
	assert.True(t, tx.(connector.Inserter).CanInsert())
	tx.Rollback()

	db.Exec("ALTER TABLE t ENABLE ALWAYS TRIGGER shout")
	s = open(t, db.URL, "t", checksAfter)
	assert.Equal(t, []string{"name"}, s.write(`{"id":2,"name":"b"}`)[0].Differing)
	assert.Equal(t, []string{"1|a", "2|B"}, db.Dump("t"))

	url, role := limitedUser(db)
	db.Exec("GRANT ALL ON t TO "+role, "CREATE TABLE secret (id int REFERENCES t)", "ALTER TABLE t ADD CONSTRAINT once UNIQUE (name) DEFERRABLE")
	_, err := open(t, url, "t", checksAfter).d.Constraints(t.Context())
	for _, want := range []string{"GRANT SET ON PARAMETER session_replication_role TO " + role, `cannot validate the foreign key from "public"."secret"`, `"once" is DEFERRABLE`} {
		assert.ErrorContains(t, err, want)
	}
}

func TestKeysAreValidatedAsPostgreSQLWould(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec(`CREATE TABLE parent (id int, code text COLLATE "C", PRIMARY KEY (id, code)) PARTITION BY RANGE (id)`,
		`CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (10)`, `CREATE TABLE high PARTITION OF parent DEFAULT`,
		`CREATE TABLE child (id int PRIMARY KEY, p int, code text COLLATE "POSIX", FOREIGN KEY (p, code) REFERENCES parent MATCH FULL)`,
		`CREATE TABLE heir () INHERITS (child)`, `INSERT INTO heir VALUES (9, 9, 'not covered')`, `INSERT INTO parent VALUES (1, 'a'), (11, 'b')`)
	child := open(t, db.URL, "child", checksAfter)
	child.succeed(child.write(`{"id":1,"p":1,"code":"a"}`, `{"id":2,"p":11,"code":"b"}`, `{"id":3}`, `{"id":4,"code":"a"}`))
	for _, table := range []string{"child", "parent", "low"} {
		assert.Equal(t, []connector.BrokenKey{{
			Name: "child_p_code_fkey", Table: `"public"."child"`, Columns: []string{"p", "code"}, Parent: `"public"."parent"`, Count: 1, Example: `p = null, code = "a"`,
		}}, open(t, db.URL, table, checksAfter).brokenKeys(), table)
	}
}

func TestAKeyToAMissingTableIsBrokenOnSQLite(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE child (id integer PRIMARY KEY, p integer REFERENCES gone)")
	s := open(t, db.URL, "child", checksAfter)
	s.succeed(s.write(`{"id":1,"p":7}`, `{"id":2}`))
	assert.Equal(t, []connector.BrokenKey{{Name: "child(p)", Table: `"child"`, Columns: []string{"p"}, Parent: `"gone"`, Count: 1, Example: "p = 7"}}, s.brokenKeys())
}

func TestOnlyATriggerThatCanFillAColumnExcusesItsNull(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(`CREATE TABLE t (id int PRIMARY KEY, filled int NOT NULL, touched int NOT NULL)`)
		for name, event := range map[string]string{"filled": "INSERT", "touched": "UPDATE"} {
			db.Exec(db.Pick("CREATE FUNCTION "+name+"() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW."+name+" = 1; RETURN NEW; END'", "DO 1", ""),
				"CREATE TRIGGER on_"+event+" BEFORE "+event+" ON t FOR EACH ROW "+db.Pick("EXECUTE FUNCTION "+name+"()", "SET NEW."+name+" = 1", ""))
		}
		s := open(t, db.URL, "t")
		assert.NoError(t, s.d.Check(t.Context(), objects(`{"id":1,"touched":1}`)))
		assert.ErrorContains(t, s.d.Check(t.Context(), objects(`{"id":1,"filled":1}`)), `"touched" is NOT NULL`)
		s.fail(s.validate(`{"id":1,"filled":null,"touched":1}`, `{"id":2,"filled":1,"touched":null}`), "", `"touched" is null`)
	})
}

func TestATriggerThatReplacesTheRowMayFillAnyColumn(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec(`CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL)`,
		`CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW := ROW(NEW.id, ''x''::text); RETURN NEW; END'`,
		`CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill()`)
	s := open(t, db.URL, "t")
	s.fail(s.validate(`{"id":1}`), "")
	s.succeed(s.write(`{"id":1}`))
}

func TestAPlanFindsRowsWithNoPartition(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		const dated, listed = `CREATE TABLE dated (id int, "paid on" date, PRIMARY KEY (id, "paid on")) PARTITION BY RANGE `, `CREATE TABLE listed (id int, n varchar(5), PRIMARY KEY (id, n)) PARTITION BY LIST `
		db.Exec(db.Pick(dated+`("paid on"); CREATE TABLE d PARTITION OF dated FOR VALUES FROM ('2001-01-01') TO ('2020-01-01') PARTITION BY HASH (id);
			CREATE TABLE d0 PARTITION OF d FOR VALUES WITH (MODULUS 1, REMAINDER 0)`, dated+`(YEAR("paid on")) (PARTITION a VALUES LESS THAN (2010), PARTITION b VALUES LESS THAN (2020))`, ""),
			db.Pick(listed+`(n); CREATE TABLE l PARTITION OF listed FOR VALUES IN ('a', 'b c')`, listed+`COLUMNS (n) (PARTITION a VALUES IN ('a'), PARTITION b VALUES IN ('b', 'b c'))`, ""))
		for table, c := range map[string]struct{ column, fits, lacks string }{"dated": {"paid on", "2019-12-31", "2020-01-01"}, "listed": {"n", "b c", "c"}} {
			s := open(t, db.URL, table, keyed("id", c.column))
			record := func(value string) string { return `{"id":1,"` + c.column + `":"` + value + `"}` }
			s.fail(s.validate(record(c.fits), record(c.lacks), record("unknown")), "", "no partition for…"+c.column+` = "`+c.lacks, "")
			assert.Empty(t, db.Dump(table))
			s.fail(s.write(record(c.fits), record(c.lacks)), "", "no partition")
		}
	})
}
