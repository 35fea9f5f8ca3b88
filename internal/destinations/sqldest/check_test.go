package sqldest

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

var remedy = regexp.MustCompile(`(CREATE|ALTER|GRANT) [^;]*;`)

// follow runs the statements that Check suggests, after which Check must pass.
func (s subject) follow(db *sqltest.DB, sample []string, findings ...string) {
	s.Helper()
	err := s.d.Check(s.Context(), objects(sample...))
	for _, finding := range findings {
		require.ErrorContains(s, err, finding)
	}
	db.Exec(remedy.FindAllString(err.Error(), -1)...)
	require.NoError(s, s.d.Check(s.Context(), objects(sample...)))
}

func TestTheSuggestedTableFitsTheRecords(t *testing.T) {
	t.Parallel()
	sample := []string{
		`{"code":"007","big":9007199254740993,"price":12345678901234567.89,"ratio":1,"ok":true,"day":"2024-07-01","at":"2024-07-01T09:30:00.123456","doc":{"a":[1]},"a\"b":null,"mixed":1}`,
		`{"code":"AB","price":1,"ratio":0.000123,"day":null,"mixed":"x"}`,
		`{"code":"ab"}`,
	}
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, o := range map[string]option{"order": keyed("code"), "User": matching("code")} {
			s := open(t, db.URL, table, o)
			_, err := s.d.Canonical(t.Context(), objects(`{"code":"a"}`))
			require.NoError(t, err)
			require.NoError(t, s.d.Quiesce(t.Context()))
			s.follow(db, sample, `has no table "`+table+`"`)
			stored := s.succeed(s.write(sample...))
			assert.Len(t, db.Dump(table), 3)
			for _, name := range []string{"code", "big", "price", "day", "at"} {
				assert.Equal(t, objects(sample...)[0][name], stored[0][name])
			}
			assert.Equal(t, "0.000123", show(stored[1]["ratio"]))
		}
	})
}

func TestCheckReportsEveryFindingWithItsRemedy(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id varchar(9), name text)"+db.Pick("", " ENGINE = MyISAM", ""), "CREATE INDEX plain ON r (id)",
			db.Pick("CREATE UNIQUE INDEX part ON r (id) WHERE id > 'm'", "DO 0", "CREATE UNIQUE INDEX part ON r (id) WHERE id > 'm'"))
		s := open(t, db.URL, "r")
		_, err := s.d.Begin(t.Context())
		require.ErrorContains(t, err, "CREATE UNIQUE INDEX")
		assert.False(t, isTransient(err))
		s.follow(db, []string{`{"id":"a","namex":"x","age":3}`}, "no unique index covers the key (id)", `no column "namex" (the nearest is "name")`, `no column "age"`,
			db.Pick("", "MyISAM, has no transactions", ""))

		db.Exec(`CREATE TABLE "Track" ("TrackId" bigint PRIMARY KEY, "Name" text NOT NULL, twice int GENERATED ALWAYS AS ("TrackId" * 2) STORED)`,
			"CREATE TABLE coded (id varchar(9) PRIMARY KEY)")
		err = open(t, db.URL, "Track", matching("nam")).d.Check(t.Context(), objects(`{"name":"x","twice":1}`))
		for _, finding := range []string{"`key: [TrackId]`", "`match` names; did you mean \"Name\"?", `but has "Name"`, `"twice" is computed`, `"Name" is NOT NULL`} {
			assert.ErrorContains(t, err, finding)
		}
		assert.ErrorContains(t, open(t, db.URL, "coded", generated).d.Check(t.Context(), nil), "does not assign (id)")

		db.Exec(`INSERT INTO "Track" ("TrackId", "Name") VALUES (1, 'x')`)
		assert.NoError(t, open(t, db.URL, "Track", keyed("TrackId")).d.Check(t.Context(), objects(`{"TrackId":1}`)), "updates need no Name")
	})
}

func TestCheckNamesTheMissingPrivileges(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE r (id serial PRIMARY KEY)")
	url, _ := limitedUser(db)
	s := open(t, url, "r")
	s.follow(db, []string{`{"id":5}`}, "GRANT SELECT, INSERT, UPDATE, DELETE ON", "GRANT SELECT, UPDATE ON r_id_seq")
	s.succeed(s.write(`{"id":5}`))
	s.succeed(s.remove(`{"id":5}`))
	assert.Equal(t, []string{"6"}, db.Rows("SELECT nextval('r_id_seq')"))
}

func TestAdoptingARowNeedsNoRightToItsSequence(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	url, role := limitedUser(db)
	db.Exec("CREATE TABLE r (id "+db.Serial()+", email text)", "INSERT INTO r (email) VALUES ('a')", "GRANT ALL ON r TO "+role)
	s := open(t, url, "r", matching("email"))
	s.succeed(s.write(`{"email":"a"}`, `{"email":"b"}`))
	assert.Equal(t, []string{"1|a", "2|b"}, db.Dump("r"))
}

func TestKeysFromADefault(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id " + db.Pick("uuid DEFAULT gen_random_uuid()", "char(36) DEFAULT (uuid())", "blob DEFAULT (randomblob(16))") + " PRIMARY KEY, n int)")
		s := open(t, db.URL, "r", generated)
		if err := s.d.Check(t.Context(), nil); !s.d.cache.table.Returning {
			assert.ErrorContains(t, err, "AUTO_INCREMENT")
			return
		}
		for n, record := range s.succeed(s.write(`{"n":0}`, `{"n":1}`)) {
			assert.Equal(t, strconv.Itoa(n), show(s.read(show(record))[0].Record["n"]))
		}
	})
}

func TestSchemasAndPartitions(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE SCHEMA crm", "CREATE TABLE crm.r (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)", "CREATE TABLE crm.low PARTITION OF crm.r FOR VALUES FROM (0) TO (10)",
		"CREATE TABLE crm.uses (r int REFERENCES crm.r ON DELETE CASCADE)")
	s := open(t, db.URL, "CRM.r")
	s.fail(s.write(`{"id":1}`, `{"id":2}`, `{"id":10}`), "", "", "no partition")
	db.Exec("INSERT INTO crm.uses VALUES (1)")
	s.fail(open(t, db.URL, "crm.low").remove(`{"id":1}`), "conflict")
	s.fail(s.remove(`{"id":1}`, `{"id":2}`), "conflict", "")
}

func TestAMissingFileIsNotCreated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.db")
	s := open(t, "sqlite:"+path, "r")
	assert.ErrorContains(t, s.d.Check(t.Context(), objects(`{"id":1}`)), `CREATE TABLE "r"`)
	_, err := s.d.Begin(t.Context())
	assert.ErrorIs(t, err, sqldb.ErrNoFile)
	assert.NoFileExists(t, path)
}

func TestCredentialsStayOutOfErrorsAndTheAddress(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		s := open(t, strings.Replace(db.URL, "@", "hunter2@", 1), "r")
		_, err := s.d.Begin(t.Context())
		require.Error(t, err)
		assert.False(t, isTransient(err), err)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Equal(t, open(t, db.URL, "r").d.Traits().Address, s.d.Traits().Address)
		assert.NotContains(t, s.d.Traits().Address, "tester")
	})
}
