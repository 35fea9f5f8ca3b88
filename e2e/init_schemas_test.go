package e2e

import (
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A sampled column has a type, and SQL literals separated by " | ". After " = ", a literal has the other ways in which
// a destination may print it, also separated by " = ".
type sampled struct{ declared, samples string }

var postgresSamples = []sampled{
	{"smallint", "-32768 | 32767"},
	{"integer", "-2147483648"},
	{"bigint", "-9223372036854775808 | 9223372036854775807"},
	{"oid", "4294967295"},
	{"numeric", "12345678901234567890.123456789 | -0.5"},
	{"numeric", "1e70 | 1e-40 | 'NaN'"},
	{"numeric(10, 2)", "-99999999.99"},
	{"numeric(10, 2)", "'NaN' | 1.5"},
	{"numeric(80, 2)", "1e77"},
	{"numeric(3, -2)", "12300"},
	{"real", "0.1 | 16777216 = 16777216.0 | 3.4e38"},
	{"double precision", "0.30000000000000004 | 1e308 | 5e-324"},
	{"double precision", "'Infinity' = +Inf | 1"},
	{"double precision", "'NaN'"},
	{"money", "-92233720368547758.08 = -92233720368547758.08"},
	{"boolean", "true | false"},
	{"bit(8)", "B'00000101'"},
	{"bit varying", "B'101' | B''"},
	{"text", `'é 😀 ' | '' | '007'`},
	{"varchar(4)", "'😀😀😀😀'"},
	{"varchar(20000)", "repeat('x', 20000)"},
	{"char(6)", "'ab' = ab"},
	{`"char"`, "'a'"},
	{"name", "'a_name'"},
	{"colour", `'red' | 'RED' | 'it''s \'`},
	{"positive", "7"},
	{"bytea", `'\x00ff10' | ''`},
	{"uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' | 'ffffffff-ffff-ffff-0000-000000000000'"},
	{"json", `'{"a": [1, 2.5]}' | '"red"' | 'null'`},
	{"json", `'{"a":1,"a":2}'`},
	{"jsonb", `'{"n": 1.00000000000000000000001}' | '"[1]"' | 'true'`},
	{"date", "'0001-01-01' | '9999-12-31'"},
	{"date", "'0044-03-15 BC' | 'infinity' | '2024-07-01'"},
	{"time", "'23:59:59.123456' | '24:00:00'"},
	{"timetz", "'09:30:00.5+02'"},
	{"timestamp", "'9999-12-31 23:59:59.999999' | '1000-01-01'"},
	{"timestamp(0)", "'294276-01-01 00:00:00' | '-infinity'"},
	{"timestamptz", "'2124-07-01 09:30:00.5+02' | '1901-01-01 00:00+00'"},
	{"interval", "'1 year 2 days 03:00:00.5' = P1Y2DT3H0.5S"},
	{"integer[]", "'{1,NULL}' = [1,null] | '{{1,2},{3,4}}' = [[1,2],[3,4]] | '{}' = []"},
	{"text[]", `'{"a,b",c}' = ["a,b","c"]`},
	{"colour[]", `'{red}' = ["red"]`},
	{"inet", "'192.0.2.1'"},
	{"xml", "'<a>b</a>'"},
	{"int4range", "'[1,5)'"},
	{"point", "'(1.5,2)'"},
	{"pair", "'(1,x)'"},
	{"tsvector", "'a b'"},
}

var mysqlSamples = []sampled{
	{"tinyint(1)", "1 | 0"},
	{"tinyint(1)", "2 | -128"},
	{"tinyint unsigned", "255"},
	{"smallint unsigned", "65535"},
	{"mediumint unsigned", "16777215"},
	{"int unsigned", "4294967295"},
	{"int(5) zerofill", "7"},
	{"bigint", "-9223372036854775808"},
	{"bigint unsigned", "18446744073709551615 | 0"},
	{"year", "2155 | 0"},
	{"decimal(65, 30)", "12345678901234567890123456789012345.123456789012345678901234567890"},
	{"decimal(10, 2)", "-99999999.99"},
	{"float", "0.1 | 1e38"},
	{"double", "0.30000000000000004e0 | 1e308"},
	{"bit(1)", "b'1' = 1 | b'0' = 0"},
	{"bit(8)", "b'00000101' = 5 = 101"},
	{"bit(64)", "18446744073709551615 = 18446744073709551615 = " + strings.Repeat("1", 64)},
	{"char(6)", "'ab'"},
	{"varchar(4)", "'😀😀😀😀'"},
	{"varchar(40) CHARACTER SET latin1", "'é'"},
	{"text", `'é 😀 ' | '' | '007'`},
	{"longtext", `'a\0b' | 'é'`},
	{"enum('red', '7', 'it''s \\\\')", `'red' | '7' | 'it''s \\'`},
	{"enum('a', 'b')", "'a' | 'wrong'"},
	{"enum('😀', 'b')", "'😀'"},
	{"set('😀', 'b')", "'😀,b'"},
	{"set('red', 'blue')", "'red,blue' | ''"},
	{"binary(4)", "x'00ff'"},
	{"varbinary(40)", "'Main_Page' | ''"},
	{"longblob", "x'00ff10'"},
	{"geometry", "Point(1.5, 2)"},
	{"json", `'{"a": [1, 2.5]}' | '"red"' | 'null'`},
	{"json", `'{"a": "\\u0000"}'`},
	{"date", "'1000-01-01' | '9999-12-31'"},
	{"date", "'0000-00-00' | '2024-00-15' | '2024-07-01'"},
	{"time", "'-838:59:59' | '838:59:59' | '00:00:01'"},
	{"time(6)", "'23:59:59.999999'"},
	{"datetime", "'0000-00-00 00:00:00' | '2024-07-01 09:30:00'"},
	{"datetime(6)", "'9999-12-31 23:59:59.999999'"},
	{"timestamp(3) NULL", "'2038-01-19 03:14:07.5'"},
}

var mariaDBSamples = []sampled{
	{"uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"},
	{"inet6", "'2001:db8::1'"},
	{"json", `'[1.00000000000000000000001]'`},
}

var sqliteSamples = []sampled{
	{"INTEGER", "-9223372036854775808 | 9223372036854775807"},
	{"TINYINT", "100000"},
	{"INTEGER", "1 | 'n/a' | 1.5"},
	{"INTEGER", "9007199254740993 | 0.5"},
	{"REAL", "0.1 | 2.0 | 1e308"},
	{"REAL", "9e999 = Infinity | 1"},
	{"NUMERIC(10, 2)", "19.99 | 5"},
	{"NUMERIC(4, 2)", "12345.678"},
	{"NUMERIC", "1e300 | 1e-300"},
	{"DECIMAL TEXT", "'12345678901234567890.10'"},
	{"BOOLEAN", "1 | 0"},
	{"BOOLEAN", "2 | 0"},
	{"BOOLEAN", "'true' | 'maybe'"},
	{"VARCHAR(3)", "'longer than three'"},
	{"TEXT", `'é 😀 ' | '' | '007'`},
	{"TEXT", "'a' || char(0) || 'b'"},
	{"TEXT", "x'00ff10' | 'text'"},
	{"BLOB", "x'00ff10' | x''"},
	{"BLOB", "'text'"},
	{"BLOB", "x'00ff10' = AP8Q | 7"},
	{"DATE", "'2024-07-01'"},
	{"DATE", "'2024-07-01 09:30:00' | '2024-07-02' = 2024-07-02 00:00:00"},
	{"DATETIME", "'2024-07-01T09:30:00.5Z'"},
	{"DATETIME", "1719826200"},
	{"DATETIME", "'yesterday' | '2024-02-30'"},
	{"JSON", `'{"a": 1}'`},
	{"JSON", `'{"a": 1}' | 'not JSON'`},
	{"", "1.5 | '007'"},
	{"UUID", "NULL"},
}

func samplesOf(product string) []sampled {
	return map[string][]sampled{
		"PostgreSQL": postgresSamples, "MySQL": mysqlSamples, "SQLite": sqliteSamples,
		"MariaDB": append(mariaDBSamples[:len(mariaDBSamples):len(mariaDBSamples)], mysqlSamples...),
	}[product]
}

// sampleRows is the most samples that a column has.
const sampleRows = 3

// sample returns a column's literal for a row, and the other ways to print it.
func (c sampled) sample(row int) (literal string, others []string) {
	samples := strings.Split(c.samples, " | ")
	if row >= len(samples) {
		return "NULL", nil
	}
	forms := strings.Split(samples[row], " = ")
	return forms[0], forms[1:]
}

func createSamples(db *sqltest.DB, columns []sampled) {
	db.Exec(db.Pick(`CREATE TYPE colour AS ENUM ('red', 'RED', 'it''s \'); CREATE TYPE pair AS (a int, b text);
		CREATE DOMAIN positive AS integer CHECK (VALUE > 0)`, "SET sql_mode = 'ANSI_QUOTES'", "SELECT 1"))
	declarations := []string{"id integer PRIMARY KEY"}
	for i, c := range columns {
		declarations = append(declarations, fmt.Sprintf("c%d %s", i, c.declared))
	}
	db.Exec("CREATE TABLE samples (" + strings.Join(declarations, ", ") + ")")
	for row := range sampleRows {
		values := []string{fmt.Sprint(row)}
		for _, c := range columns {
			literal, _ := c.sample(row)
			values = append(values, literal)
		}
		db.Exec("INSERT INTO samples VALUES (" + strings.Join(values, ", ") + ")")
	}
}

// createShop makes tables with each kind of constraint, under names that need quotes.
func createShop(db *sqltest.DB) {
	exactText := db.Pick("text", "varchar(40) COLLATE utf8mb4_bin", "TEXT")
	db.Exec(
		`CREATE TABLE "Odd ""name"". ${x}" ("the key" `+exactText+` PRIMARY KEY, "select" varchar(10) DEFAULT 'it''s; --')`,
		`CREATE TABLE "order" (
			id `+db.Pick("serial PRIMARY KEY", "bigint unsigned AUTO_INCREMENT PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")+`,
			parent `+db.Pick("integer", "bigint unsigned", "INTEGER")+`,
			kind `+exactText+`,
			code varchar(8) NOT NULL UNIQUE,
			state varchar(8) NOT NULL DEFAULT 'new' CHECK (state IN ('new', 'paid')),
			amount integer NOT NULL DEFAULT -1,
			twice bigint GENERATED ALWAYS AS (amount * 2) STORED,
			shout varchar(8) GENERATED ALWAYS AS (upper(code)) STORED,
			smile varchar(9) GENERATED ALWAYS AS (replace(code, 'x', '😀')) STORED,
			made timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
			CONSTRAINT sane CHECK (amount BETWEEN -1 AND 100 AND code <> ''),
			CONSTRAINT up FOREIGN KEY (parent) REFERENCES "order" (id),
			FOREIGN KEY (kind) REFERENCES "Odd ""name"". ${x}" ("the key") ON DELETE CASCADE)`,
		`CREATE INDEX by_amount ON "order" (amount DESC, state)`,
		`CREATE TABLE log (line varchar(20), n integer)`,
		`CREATE VIEW recent AS SELECT * FROM log`,
		`INSERT INTO "Odd ""name"". ${x}" ("the key") VALUES ('a'), ('A'), ('á'), ('')`,
		`INSERT INTO "order" (kind, code, amount) VALUES ('a', 'x', 1), ('A', 'y', 2), (NULL, 'z', 3)`,
		`UPDATE "order" SET parent = 2 WHERE id = 1`,
		`DELETE FROM "order" WHERE id = 3`,
		`INSERT INTO log VALUES ('same', 1), ('same', 1), (NULL, NULL)`,
	)
}
