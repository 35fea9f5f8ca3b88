package binlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// keyTypes has a type, and then values of it.
var keyTypes = [][]string{
	{"tinyint", "-128", "127"}, {"tinyint unsigned", "255"}, {"smallint unsigned", "65535"}, {"mediumint", "-8388608"}, {"mediumint unsigned", "16777215"},
	{"int unsigned", "4294967295"}, {"int(6) zerofill", "42"}, {"bigint", "-9223372036854775808"}, {"bigint unsigned", "18446744073709551615", "7"},
	{"boolean", "TRUE"}, {"year", "0", "2155"}, {"bit(1)", "1", "0"}, {"bit(13)", "4097"}, {"bit(64)", "18446744073709551615"},
	{"decimal(10,2)", "0", "-0.5", "12345678.9"}, {"decimal(20,0)", "0", "-1000000000"}, {"decimal(4,4)", "0.01", "0"}, {"decimal(8,2) zerofill", "1.5"},
	{"decimal(4,4) zerofill", "0.01"}, {"decimal(65,30)", "-1000000000000000000.000000000000000000001"}, {"float", "0.1", "-3e38"}, {"double", "0.1", "1e300"},
	{"date", "'2024-02-29'", "'0000-00-00'", "'0001-00-00'"}, {"time", "'-838:59:59'", "'00:00:00'"},
	{"time(1)", "'-00:00:00.5'", "'-01:00:00'"}, {"time(3)", "'-00:00:01.001'", "'12:00:00'"}, {"time(6)", "'-100:00:00.000001'", "'00:00:00'"},
	{"datetime", "'0000-00-00'", "'9999-12-31 23:59:59'", "'1000-01-01'", "'2024-00-00'", "'2023-02-31'"},
	{"datetime(3)", "'1969-12-31 23:59:59.5'", "'2024-01-01'", "'0000-00-00'"}, {"datetime(6)", "'2024-01-01 00:00:00.000001'"},
	{"timestamp NULL", "'2024-06-01 03:00:00'", "'0000-00-00'"}, {"timestamp(2) NULL", "'2038-01-01 00:00:00.1'", "'0000-00-00'"},
	{"char(5)", "'a  '", "''", "' é😀'"}, {"char(255)", "'long '"}, {"char(3) COLLATE utf8mb4_bin", "'a\t'"}, {"varchar(300)", "'a  '", "'😀'", "''"}, {"text", "'text '"},
	{"varchar(9) CHARSET latin1", "'é€ÿ'", "X'81'"}, {"char(4) CHARSET latin1", "'ß '"}, {"varchar(9) CHARSET cp1251", "'Жук'"}, {"varchar(9) CHARSET utf8mb3", "'ก'"},
	{"char(2) CHARSET ascii", "'a'"}, {"binary(4)", "X'61'", "X'00'", "X'ff200020'", "X'6120'"}, {"varbinary(9)", "X'ff00'", "''"}, {"blob", "X'00ff'"},
	{"enum('b','it''s','é,)')", "'b'", "'it''s'", "'é,)'", "'none'"}, {"enum('é') CHARSET latin1", "'é'"}, {"set('x','y','z')", "'z,x'", "''"},
}

func TestKeysAreAsTheSourceReadsThem(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		types := keyTypes
		if db.mariaDB {
			types = append([][]string{{"uuid", "'123e4567-e89b-12d3-a456-426614174000'", "'f47ac10b-58cc-4372-a567-0e02b2c3d400'", "'01890a5d-ac96-774b-bcce-b302099a8057'"}}, types...)
		}
		var columns, tables []string
		for i, keyType := range types {
			columns, tables = append(columns, fmt.Sprintf("c%d %s", i, keyType[0])), append(tables, fmt.Sprint("t:c", i))
		}
		db.Exec("SET sql_mode = 'ALLOW_INVALID_DATES'", "CREATE TABLE t (id int PRIMARY KEY, "+strings.Join(columns, ", ")+")")
		f := db.follow(tables...)
		for i, coverage := range f.Coverage() {
			require.Empty(t, coverage.Unlogged)
			require.Equal(t, fmt.Sprint("c", i), coverage.Key[0].Name)
		}
		for row := range 5 {
			reader, err := db.target().Connect(t.Context(), sqldb.Access{})
			require.NoError(t, err)
			t.Cleanup(reader.Close)
			values := sqldb.Map(types, func(keyType []string) string { return keyType[1+row%(len(keyType)-1)] })
			db.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, %s)", row, strings.Join(values, ", ")))
			changes := f.take()[0].Changes
			require.Len(t, changes, len(types))
			query := sqldb.Query{SQL: fmt.Sprint("SELECT * FROM t WHERE id = ", row)}
			require.NoError(t, reader.Stream(t.Context(), query, func([]*sqldb.Column) error { return nil }, func(cells []sqldb.Cell) error {
				for i, change := range changes {
					assert.Equal(t, cells[1+i:2+i], change.Key, "%s %s", types[i][0], values[i])
				}
				return nil
			}))
		}
	})
}

func TestWhatTheLogCannotNameIsUnlogged(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, wide varchar(5) CHARSET utf16, twice int AS (id * 2) VIRTUAL, smile enum('😀'))",
			"CREATE VIEW v AS SELECT id FROM t", "CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM")
		reasons := map[string]string{
			"t:wide": "wide, of type varchar(5) utf16", "t:twice": "column twice", "t:smile": "column smile", "t:nothing": "no column nothing",
			"v": "view", "plain": "ENGINE = InnoDB;", "missing": "does not exist", "no.such": "does not exist",
		}
		if db.mariaDB {
			db.Exec("CREATE TABLE history (id int PRIMARY KEY) WITH SYSTEM VERSIONING", "CREATE TABLE packed (id int PRIMARY KEY, body text COMPRESSED)")
			reasons["history"], reasons["packed"] = "system-versioned", "column body"
		}
		for table, reason := range reasons {
			assert.Contains(t, db.open("", table).Coverage()[0].Unlogged, reason, table)
		}
	})
}
