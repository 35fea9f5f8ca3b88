package sqldest

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestDeleteNeverSpreadsToOtherRows(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE parents (id int PRIMARY KEY, a int, b int, UNIQUE (a, b))")
		s := open(t, db.URL, "parents")
		s.succeed(s.write(`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4,"a":1,"b":2}`, `{"id":5,"a":2,"b":1}`))
		db.Exec("CREATE TABLE cascading (p int, FOREIGN KEY (p) REFERENCES "+db.Pick("parents", "parents (id)", "PARENTS")+" ON DELETE CASCADE)", "INSERT INTO cascading VALUES (1), (NULL)",
			"CREATE TABLE nulling (p int, FOREIGN KEY (p) REFERENCES parents (id) ON DELETE SET NULL)", "INSERT INTO nulling VALUES (2)",
			"CREATE TABLE plain (p int, FOREIGN KEY (p) REFERENCES parents (id))", "INSERT INTO plain VALUES (3)",
			"CREATE TABLE pairs (y int, x int, FOREIGN KEY (x, y) REFERENCES parents (a, b) ON DELETE CASCADE)", "INSERT INTO pairs VALUES (2, 1)")
		results := s.remove(`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`, `{"id":5}`, `{"id":6}`)
		s.fail(results, "conflict…cascading", "conflict…nulling", "conflict…plain", "conflict…pairs", "", "")
		assert.True(t, results[0].Failure.Blocked)
		assert.Equal(t, []string{"1", "2", "3", "4"}, db.Rows("SELECT id FROM parents ORDER BY id"))
		assert.ElementsMatch(t, []string{"1", "NULL", "2", "1"}, db.Rows("SELECT p FROM cascading UNION ALL SELECT p FROM nulling UNION ALL SELECT x FROM pairs"))
	})
}

func TestDeleteWaitsForAChildThatIsNotCommittedYet(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE parents (id int PRIMARY KEY, code int UNIQUE)", "INSERT INTO parents VALUES (1, 7)",
			"CREATE TABLE children (code int, FOREIGN KEY (code) REFERENCES parents (code) ON DELETE CASCADE)")
		s, b, other := open(t, db.URL, "parents"), openBag(t, db, "parents"), sqltest.Open(t, db.URL)
		someoneWaits := func() bool {
			return len(db.Rows(db.Pick("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
				`SELECT 1 FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id
				WHERE db = DATABASE() AND trx_state = 'LOCK WAIT'`, ""))) > 0
		}
		for _, remove := range []func() []connector.Result{
			func() []connector.Result { return s.remove(`{"id":1}`) },
			func() []connector.Result { return b.set(0, noOthers, `{"id":1,"code":7}`) },
		} {
			other.Exec("BEGIN", "INSERT INTO children VALUES (7)")
			var committing sync.WaitGroup
			committing.Go(func() {
				// InnoDB renews its list only after 100 ms with no reader.
				assert.Eventually(t, someoneWaits, time.Minute, 150*time.Millisecond)
				other.Exec("COMMIT")
			})
			s.fail(remove(), "conflict…children")
			committing.Wait()
			assert.Len(t, db.Dump("children"), 1)
			db.Exec("DELETE FROM children", "DELETE FROM parents", "INSERT INTO parents VALUES (1, 7)")
		}
	})
}

func TestDeleteKeepsTheAncestorsOfARowThatStays(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, rule := range map[string]string{"a": "CASCADE", "b": "SET NULL", "c": "RESTRICT"} {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES "+table+" (id) ON DELETE "+rule+")",
				"INSERT INTO "+table+" VALUES (1, NULL), (2, 1), (3, 2), (4, 1), (5, 4), (6, 6)")
			s := open(t, db.URL, table)
			s.fail(s.remove(`{"id":1}`, `{"id":2}`, `{"id":4}`, `{"id":5}`, `{"id":6}`), "conflict", "conflict", "", "", "")
			assert.Equal(t, []string{"1|NULL", "2|1", "3|2"}, db.Rows("SELECT * FROM "+table+" ORDER BY id"))
		}
	})
}

func TestDeleteKeepsTheParentOfARowThatATriggerKeeps(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE n (id int PRIMARY KEY, up int REFERENCES n ON DELETE SET NULL)", "INSERT INTO n VALUES (1, NULL), (2, 1), (3, NULL)",
		"CREATE TRIGGER keep BEFORE DELETE ON n WHEN OLD.id = 2 BEGIN SELECT RAISE(ABORT, 'on hold'); END")
	s := open(t, db.URL, "n")
	s.fail(s.remove(`{"id":1}`, `{"id":2}`, `{"id":3}`), "conflict", "rejected…on hold", "")
	assert.Equal(t, []string{"1|NULL", "2|1"}, db.Rows("SELECT * FROM n"))
}

func TestDeleteThatATriggerSkipsIsNoSuccess(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE n (id int PRIMARY KEY)", "INSERT INTO n VALUES (1), (2)",
		"CREATE TRIGGER keep BEFORE DELETE ON n WHEN OLD.id = 2 BEGIN SELECT RAISE(IGNORE); END")
	s := open(t, db.URL, "n")
	s.fail(s.remove(`{"id":1}`, `{"id":2}`), "", "rejected…trigger")
}

func TestDeleteNeverSpreadsToRowsThatTheUserCannotSee(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE parents (id int PRIMARY KEY)", "CREATE TABLE secrets (p int REFERENCES parents ON DELETE CASCADE)",
		"INSERT INTO parents VALUES (1)", "INSERT INTO secrets VALUES (1)", "ALTER TABLE secrets ENABLE ROW LEVEL SECURITY")
	url, role := limitedUser(db)
	db.Exec("GRANT ALL ON parents, secrets TO " + role)
	s := open(t, url, "parents")
	s.fail(s.remove(`{"id":1}`), "conflict…secrets…cannot")
	assert.Len(t, db.Dump("secrets"), 1)
}

// limitedUser makes a user with no privileges.
func limitedUser(db *sqltest.DB) (url, role string) {
	role = "user_" + db.Rows(db.Pick("SELECT current_database()", "SELECT DATABASE()", ""))[0]
	db.Exec(db.Pick("CREATE ROLE "+role+" LOGIN PASSWORD", "CREATE USER "+role+" IDENTIFIED BY", "") + " 'limited'")
	_, address, _ := strings.Cut(db.URL, "@")
	return db.Dialect.Traits().URLPrefixes[0] + role + ":limited@" + address, role
}

func TestDeleteNeverSpreadsThroughAPartitionOrHeir(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE r (id int PRIMARY KEY, code int) PARTITION BY RANGE (id)", "CREATE TABLE high PARTITION OF r DEFAULT", "CREATE UNIQUE INDEX ON high (code)",
		"CREATE TABLE mid PARTITION OF r FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id)", "CREATE TABLE low PARTITION OF mid DEFAULT",
		"INSERT INTO r VALUES (1, 0), (2, 0), (3, 0), (4, 7), (10, 7), (11, 8)",
		"CREATE TABLE uses (low int REFERENCES low ON DELETE CASCADE, mid int REFERENCES mid ON DELETE SET NULL, top int REFERENCES r ON DELETE CASCADE, code int REFERENCES high (code) ON DELETE CASCADE)",
		"INSERT INTO uses VALUES (1, 2, 3, 7)",
		"CREATE TABLE base (id int PRIMARY KEY)", "CREATE TABLE heir (id int PRIMARY KEY, extra int UNIQUE) INHERITS (base)", "INSERT INTO heir VALUES (1, 0), (2, 5), (3, 6)",
		"CREATE TABLE notes (id int REFERENCES heir ON DELETE CASCADE, extra int REFERENCES heir (extra) ON DELETE CASCADE)", "INSERT INTO notes VALUES (1, 5)")
	url, role := limitedUser(db)
	db.Exec("GRANT ALL ON r, low, uses TO " + role)
	for _, table := range []string{"r", "low"} {
		s := open(t, url, table)
		s.fail(s.remove(`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`), "conflict…uses", "conflict…uses", "conflict…uses", "")
	}
	s := open(t, url, "r")
	s.fail(s.remove(`{"id":10}`, `{"id":11}`), "conflict…uses", "")
	s = open(t, db.URL, "base")
	s.fail(s.remove(`{"id":1}`, `{"id":2}`, `{"id":3}`), "conflict…notes", "conflict…notes", "")
	assert.Equal(t, []string{"1|2|3|7", "1|5"}, append(db.Dump("uses"), db.Dump("notes")...))
}

func TestDeleteNeverSpreadsThroughAKeyThatTheCatalogueHides(t *testing.T) {
	t.Parallel()
	sqltest.EachMySQL(t, func(t *testing.T, db *sqltest.DB) {
		url, user := limitedUser(db)
		db.Exec(`CREATE TABLE "p-é" (id int PRIMARY KEY)`, `INSERT INTO "p-é" VALUES (1), (2), (3), (4)`, `GRANT SELECT, INSERT, UPDATE, DELETE ON "p-é" TO `+user,
			`CREATE TABLE "c-é" (p int, FOREIGN KEY (p) REFERENCES "p-é" (id) ON DELETE CASCADE)`, `INSERT INTO "c-é" VALUES (1)`)
		s := open(t, url, "p-é")
		s.fail(s.remove(`{"id":1}`), "conflict…cannot")
		if strings.Contains(db.Rows("SELECT VERSION()")[0], "MariaDB") {
			assert.ErrorContains(t, s.d.Check(t.Context(), nil), "GRANT SELECT ON `test")
		}

		db.Exec("GRANT ALL ON * TO " + user)
		s = open(t, url, "p-é")
		assert.NoError(t, s.d.Check(t.Context(), nil))
		s.fail(s.remove(`{"id":1}`, `{"id":2}`), "conflict…c-é", "")

		// A key from another database shows only in InnoDB's own list.
		here, other := db.Rows("SELECT DATABASE()")[0], "other_"+user
		db.Exec("GRANT PROCESS ON *.* TO "+user, "CREATE DATABASE "+other, "CREATE TABLE "+other+".plain (p int, FOREIGN KEY (p) REFERENCES "+here+`."p-é" (id))`)
		s = open(t, url, "p-é")
		s.fail(s.remove(`{"id":3}`), "")
		db.Exec("CREATE TABLE "+other+".far (p int, FOREIGN KEY (p) REFERENCES "+here+`."p-é" (id) ON DELETE SET NULL)`, "INSERT INTO "+other+".far VALUES (4)")
		s.fail(s.remove(`{"id":4}`), "conflict…far…grant")
		assert.Equal(t, []string{"1", "4"}, db.Rows(`SELECT p FROM "c-é" UNION ALL SELECT p FROM `+other+".far"))
	})
}

func TestDeleteTakesMoreKeysThanOneStatementHolds(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		const keySize = 3000
		db.Exec("CREATE TABLE long_keys (id " + db.Pick("text", "varchar(3000) CHARACTER SET ascii", "text") + " PRIMARY KEY)")
		s := open(t, db.URL, "long_keys")
		var keys []string
		for i := range maxBytes/keySize + 10 {
			keys = append(keys, fmt.Sprintf(`{"id":"%0*d"}`, keySize, i))
		}
		s.succeed(s.write(keys...))
		s.succeed(s.remove(keys[1:]...))
		assert.Equal(t, []string{strings.Repeat("0", keySize)}, db.Rows("SELECT id FROM long_keys"))
	})
}
