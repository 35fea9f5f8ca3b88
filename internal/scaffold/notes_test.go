package scaffold

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// intoMySQL translates for an empty MySQL, with no server.
func intoMySQL(t *testing.T, from *sqltest.DB) (statements string, notes []string) {
	target, _ := dialects.Parse(from.URL, "")
	source, err := schema.Open(t.Context(), target)
	require.NoError(t, err)
	defer source.Close()
	to := schema.Empty(mysql.Dialect)
	ddl := schema.Translate(source.Database, to, sqldb.Map(source.Tables, func(name schema.Name) *schema.Table {
		table, err := source.Read(t.Context(), name, nil, to)
		require.NoError(t, err)
		require.NoError(t, source.Survey(t.Context(), table, to))
		return table
	}))
	return strings.Join(ddl.Before, "\n"), ddl.Notes
}

func TestWhatMySQLWouldChangeIsListed(t *testing.T) {
	from, long := sqltest.Postgres(t), strings.Repeat("é", 31)
	from.Exec(`CREATE SEQUENCE shared; CREATE SEQUENCE wraps MAXVALUE 9 CYCLE;
		CREATE TABLE a (id int PRIMARY KEY DEFAULT nextval('shared'), token uuid DEFAULT gen_random_uuid(), day timestamp DEFAULT now()::date);
		CREATE TABLE b (id int PRIMARY KEY DEFAULT nextval('shared'), "end " int, "a😀" int, ` + long + ` int);
		CREATE TABLE c (id int PRIMARY KEY DEFAULT nextval('wraps')); CREATE TABLE d (n int DEFAULT nextval('wraps'));
		COMMENT ON TABLE d IS '😀'`)
	statements, notes := intoMySQL(t, from)

	assert.Subset(t, notes, []string{
		"a: that id shares the sequence shared with other columns; it counts by itself, and will repeat their numbers",
		"a: that the default of token is random; the destination's UUIDs come from its clock, and can be guessed",
		"a: the default of day: now()::date",
		"c: the limit at which id stops counting, or starts again",
		"d: the comment on TABLE `d`, in which the destination would store ? for a character such as an emoji",
		"d: the default of n: nextval('wraps'::regclass)",
	})
	assert.Contains(t, statements, "`end_` INT,\n  `a_` INT,\n  `"+long+"` INT")
	// AUTO_INCREMENT would put a number in place of each NULL.
	assert.Contains(t, statements, "`n` INT\n")
}

func TestSQLiteIntoPostgreSQL(t *testing.T) {
	from, to := sqltest.SQLite(t), sqltest.Postgres(t)
	from.Exec(`CREATE TABLE users (id INTEGER PRIMARY KEY, email text COLLATE NOCASE UNIQUE, secret text, xmin real);
		CREATE TABLE notes (user REFERENCES users, email text REFERENCES users (email), at datetime DEFAULT CURRENT_DATE);
		CREATE TABLE tags (id INTEGER PRIMARY KEY); CREATE TABLE tagged (name text PRIMARY KEY, tag text REFERENCES tags);
		INSERT INTO users VALUES (1, 'a@b', 'hunter2' || char(0), 0); INSERT INTO notes VALUES (NULL, 'A@B', NULL);
		INSERT INTO tags VALUES (1); INSERT INTO tagged VALUES (NULL, '1')`)
	result, files := build(t, from, to, Options{})

	assert.Subset(t, result.NotCarried, []string{
		"notes: the foreign key (email) to users, since some row has no parent with exactly its value",
		"notes: the default of at: CURRENT_DATE",
		"tagged: the primary key (name), since a row has NULL there; it becomes a unique index",
		"tags: the type INTEGER of id, since both ends of the foreign key (tag) to tags need one type",
		"users: the name of xmin; it becomes xmin_2",
	})
	assert.NotContains(t, files[DefinitionFile]+files[TablesFile], "hunter2")
	to.Exec(files[TablesFile], files[ConstraintsFile])
	// The empty column with no type has taken that of its parent.
	assert.Equal(t, []string{"2"}, to.Rows("INSERT INTO users DEFAULT VALUES RETURNING id"))
}

func TestSQLiteKeepsCommentsAndItsOwnNames(t *testing.T) {
	from, to := sqltest.Postgres(t), sqltest.SQLite(t)
	from.Exec(`CREATE TABLE sqlite_stat1 (n int); COMMENT ON TABLE sqlite_stat1 IS 'kept'`)
	_, files := build(t, from, to, Options{})
	to.Exec(files[TablesFile])
	assert.Equal(t, []string{"_sqlite_stat1"}, to.Rows("SELECT name FROM sqlite_schema WHERE sql LIKE '%kept%'"))
}

func TestASequenceThatIsThereIsNotTakenOver(t *testing.T) {
	from, to := sqltest.Postgres(t), sqltest.Postgres(t)
	from.Exec(`CREATE SEQUENCE invoices; CREATE TABLE t (id serial PRIMARY KEY, number text DEFAULT 'N' || nextval('invoices'))`)
	to.Exec(`CREATE SEQUENCE t_id_seq START 7`)
	result, files := build(t, from, to, Options{})

	assert.Equal(t, []string{
		"the sequence t_id_seq, since the destination has that name already; what it names there is used",
		"the numbers that these sequences give from now on, which the copy would give again: invoices",
	}, result.NotCarried)
	to.Exec(files[TablesFile], "DROP TABLE t")
	assert.Equal(t, []string{"7"}, to.Rows("SELECT nextval('t_id_seq')"))
}

func TestATableIsNeverPairedWithTheCopyOfAnother(t *testing.T) {
	from, to := sqltest.Postgres(t), sqltest.SQLite(t)
	from.Exec(`CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (n int); CREATE TABLE b.t (n int); CREATE TABLE "U" (n int); CREATE TABLE u (n int)`)
	first, files := build(t, from, to, Options{Tables: []string{"a.t", "U"}})
	to.Exec(files[TablesFile])
	second, _ := build(t, from, to, Options{Tables: []string{"b.t", "u"}})

	assert.Equal(t, []string{"U", "a_t"}, first.Created)
	assert.Equal(t, []string{"u_2", "b_t"}, second.Created)
}

func TestWhatOnlyMySQLHasIsListed(t *testing.T) {
	from, to := sqltest.MySQL(t), sqltest.Postgres(t)
	from.Exec("CREATE TABLE country (code varchar(2) PRIMARY KEY, hidden int INVISIBLE)", "INSERT INTO country VALUES ('DE')",
		"CREATE TABLE city (name varchar(20), country varchar(2), PRIMARY KEY (name(5)), FOREIGN KEY (country) REFERENCES country (code))",
		"INSERT INTO city VALUES ('Bonn', 'de')")
	result, _ := build(t, from, to, Options{})

	notes := strings.Join(result.NotCarried, "\n")
	assert.Contains(t, notes, "country: that hidden is INVISIBLE")
	assert.Regexp(t, "city: the foreign key .* since some row has no parent with exactly its value", notes)
	assert.Regexp(t, "city: the prefix in .*; only whole values must differ", notes)
}

func TestASchemaWithADotIsRefused(t *testing.T) {
	from := sqltest.Postgres(t)
	from.Exec(`CREATE SCHEMA "a.b"; CREATE TABLE "a.b".t (n int)`)
	target, _ := dialects.Parse(from.URL, "")
	source, err := schema.Open(t.Context(), target)
	require.NoError(t, err)
	defer source.Close()
	_, err = source.Describe(t.Context(), source.Tables[0])
	assert.ErrorContains(t, err, "whose dot a definition cannot name")
}
