package sqldest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// secured gives the URL of a user to whom these policies apply, on a table r with rows 1 and 2.
func secured(db *sqltest.DB, policies ...string) string {
	url, role := limitedUser(db)
	db.Exec("CREATE TABLE r (id int PRIMARY KEY, v text)", "INSERT INTO r VALUES (1, 'a'), (2, 'a')", "GRANT ALL ON r TO "+role, "ALTER TABLE r ENABLE ROW LEVEL SECURITY")
	for i, policy := range policies {
		db.Exec("CREATE POLICY p" + show(i) + " ON r " + policy)
	}
	return url
}

// undoing gives requests as a rollback makes them.
func (s subject) undoing(force bool, keys ...string) []connector.Request {
	requests := s.requests(objects(keys...))
	for i := range requests {
		requests[i].Expected, requests[i].Force = true, force
	}
	return requests
}

func TestARowThatCannotBeLockedIsNotAbsent(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	url := secured(db, "FOR SELECT USING (true)", "FOR INSERT WITH CHECK (true)", "FOR UPDATE USING (id <> 1)", "FOR DELETE USING (id > 2)")
	for _, s := range []subject{open(t, url, "r"), open(t, url, "r", owned)} {
		assert.NotNil(t, s.succeed(s.read(`{"id":1}`))[0])
		s.fail(s.write(`{"id":1,"v":"b"}`, `{"id":2,"v":"b"}`, `{"id":3,"v":"b"}`), `"v" is "b"…ignored`, "", "")
		s.fail(s.send(connector.Records.Delete, s.undoing(false, `{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`)), "row security", "policy keeps it", "", "")
		assert.Equal(t, []string{"1|a", "2|b"}, db.Dump("r"))
	}
}

func TestARowThatAPolicyMayHideIsNotGone(t *testing.T) {
	t.Parallel()
	for _, policies := range [][]string{{"USING (id <> 1)"}, {"USING (true)", "AS RESTRICTIVE FOR SELECT USING (id <> 1)"}} {
		s := open(t, secured(sqltest.Postgres(t), policies...), "r")
		s.succeed(s.write(`{"id":3}`))
		s.fail(s.send(connector.Records.Read, s.undoing(false, `{"id":1}`, `{"id":3}`)), "conflict…row security…--force", "")
		s.fail(s.send(connector.Records.Delete, s.undoing(false, `{"id":1}`, `{"id":3}`)), "conflict…row security", "")
		s.succeed(s.send(connector.Records.Delete, s.undoing(true, `{"id":3}`)))
	}
}

func TestARowThatATriggerOnlyHidesIsNotDeleted(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	s := open(t, secured(db, "USING (v <> 'trash')"), "r")
	db.Exec(trigger(db, "r", "BEFORE DELETE", "UPDATE r SET v = 'trash' WHERE id = OLD.id; RETURN NULL"), "ALTER FUNCTION r_before_delete SECURITY DEFINER")
	s.fail(s.remove(`{"id":1}`), "keeps it")
	assert.Equal(t, []string{"1|a", "2|a"}, db.Dump("r"))
}

func TestAnOwnedTableTakesRowsThatItDoesNotShow(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	s := open(t, secured(db, "FOR INSERT WITH CHECK (id < 9)"), "r", owned)
	s.fail(s.write(`{"id":3}`, `{"id":9}`), "", "row-level security")
	assert.Len(t, db.Dump("r"), 3)
}
