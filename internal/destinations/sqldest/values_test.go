package sqldest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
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

// A typeCase is what one column type does with values.
type typeCase struct {
	column string
	// writes are JSON values: "a" reads back as it is, "a → b" as b, and "a ✗ why" is rejected.
	writes []string
	// found are SQL literals that were there before, and must survive a restore.
	found []string
}

var everywhere = []typeCase{
	{"bigint", []string{"9007199254740993", "-9223372036854775808", `"007" → 7`, "7.0 → 7", `"1.000" ✗ thousands`, "1.000 → 1", "1e3 → 1000", "true → 1", "1.5 ✗ whole", "9223372036854775808 ✗ range", `"1,5" ✗ decimal`, "[1] ✗ number"}, nil},
	{"double precision", []string{"0.1", "1.7976931348623157e+308", "5e-324", "0.10000000000000001 → 0.1", "9007199254740993 ✗ round", "1e999 ✗ round"}, []string{"0.30000000000000004e0"}},
	{"text", []string{`"é 😀 \\ \" ' \n\t "`, `""`, `"NULL"`, `1.50 → "1.50"`, `{"n":9007199254740993} → "{\"n\":9007199254740993}"`}, nil},
	{"date", []string{`"2024-07-01"`, `"0001-01-01"`, `"2023-02-29" ✗ no such date`, `"01.07.2024" ✗ ISO`, `"2024-7-1" ✗ ISO`}, nil},
}

var onServers = []typeCase{
	{"decimal(19, 2)", []string{"12345678901234567.89", `".8" → 0.80`, "1e-2 → 0.01", "1.500 → 1.50", `"1.500" ✗ thousands`, `"0.500" → 0.50`, "0.125 ✗ rounded", "1e17 ✗ range"}, nil},
	{"decimal(10, 6)", []string{"0.000123", `"1.500" → 1.500000`}, nil},
	{"smallint", []string{"32767", "32768 ✗ range"}, nil},
	{"varchar(3)", []string{`"éé😀"`, `"abcd" ✗ 4 characters`, `"abc " ✗ 4 characters`}, nil},
	{"date", []string{`"2024-07-01T00:00:00Z" → "2024-07-01"`, `"2024-07-01 10:00" ✗ time of day`, "20240701 ✗ ISO"}, nil},
	{"time(3)", []string{`"23:59:59.5"`, `"9:30" → "09:30:00"`, `"10:00:00.0001" ✗ rounded`, `"10 pm" ✗ time`}, nil},
}

var typeCases = map[sqldb.Dialect][]typeCase{
	postgres.Dialect: {
		{"numeric", []string{"1.10", "123456789012345678901234567890.000000000000000000001", `"NaN"`, `"-Infinity"`}, nil},
		{"numeric(2, -3)", []string{"12000", "12500 ✗ rounded"}, nil},
		{"real", []string{"0.1", "3.1415927", `"Infinity"`, "16777217 ✗ round"}, []string{"'-0'", "'NaN'", "1e-45"}},
		{"boolean", []string{"true", `"no" → false`, "1 → true", "2 ✗ neither"}, nil},
		{"char(3)", []string{`"a" → "a  "`}, nil},
		{"bytea", []string{`"AP8Q"`, `""`, `"\\x00ff10" → "AP8Q"`, `"plain text" ✗ @base64`}, nil},
		{"uuid", []string{`"{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}" → "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`, `"a0" ✗ UUID`}, nil},
		{"jsonb", []string{`{"n":9007199254740993}`, `[1.10,null]`, `"text"`, `"12"`, `"{\"a\": 1}" → {"a":1}`, `{"a":"\u0000"} ✗ NUL`, `{"a":"\\u0000"}`},
			[]string{"'null'", `'"{\"a\":1}"'`, `'"null"'`, `'{"jetferry:text":"1"}'`}},
		{"json", []string{`{"a":[1e400]}`}, []string{`'{"b": 1,  "a": 2}'`, `'{"a":1,"a":2}'`, "' null'", `'"\u00e9"'`, `'"\ud800"'`}},
		{"timestamp", []string{`"2024-07-01T09:30:00.123456"`, `"2024-07-01" → "2024-07-01T00:00:00"`, `"2024-07-01T02:00:00+05:30" → "2024-06-30T20:30:00"`,
			`"2024-07-01T09:30:00.1234567" ✗ rounded`, `"now" ✗ ISO`}, []string{"'infinity'", "'0044-03-15 12:00 BC'", "'12345-01-01 01:02:03.5'"}},
		{"timestamptz(0)", []string{`"2024-07-01T09:30:00Z"`, `"2024-07-01 09:30:00-06" → "2024-07-01T15:30:00Z"`, `"2024-07-01T09:30" → "2024-07-01T09:30:00Z"`,
			`"2024-07-01T09:30:00.5Z" ✗ rounded`}, []string{"'-infinity'", "'0044-03-15 12:00 BC'", "'1800-01-01 00:00 Europe/Paris'"}},
		{"date", nil, []string{"'infinity'", "'0001-01-01 BC'"}},
		{"bigint[]", []string{"[9007199254740993,null]", "[]", "[[1,2],[3,4]]", `"{1, 2}" → [1,2]`, `"[1]" → [1]`, "[1.5] ✗ element 1", "[[1],[2,3]] ✗ array", "1 ✗ array"}, []string{"'[0:1]={1,2}'"}},
		{"varchar(4)[]", []string{`["","NULL",null,"a,b","{\"\\}"," x "]`, `["abcde"] ✗ characters`}, nil},
		{"jsonb[]", []string{`[[1,2],{"a":"\""},"s"]`}, []string{`ARRAY['null'::jsonb, NULL]`, `'{{1,2},{3,4}}'`}},
		{"timestamptz[]", []string{`["2024-07-01T09:30:00.5Z"]`, `"{03/04/2024}" ✗ ISO`}, nil},
		{"bytea[]", []string{`["AP8Q"]`}, nil},
		{"box[]", nil, []string{"'{(1,1),(0,0);(2,2),(1,1)}'"}},
		{"mood", []string{`"glad"`, `"cross" ✗ enum`}, nil},
		{"mood[]", []string{`["glad"]`}, nil},
		{"cents", []string{"1.25", "1.255 ✗ rounded", "-1 ✗ check"}, nil},
		{"interval", []string{`"1 day 2 hours" → "P1DT2H"`}, []string{"'-1 year +2 days -3.000001 seconds'"}},
		{"inet", []string{`"192.0.2.1"`, `"nowhere" ✗ invalid`}, nil},
		{"bit(3)", []string{`"101"`, `"1011" ✗ 4 characters`}, nil},
		{"money", []string{`1.5 → "$1.50"`, "1.505 ✗ rounded", `"$1,234.50"`, `"-$5" → "-$5.00"`, `"19,99" ✗ lc_monetary`, `"$1.505" ✗ lc_monetary`, `"1.200" ✗ thousands`}, []string{"-1234567.89"}},
		{"tstzrange", nil, []string{"'[2024-07-01,2024-08-01)'"}},
	},
	mysql.Dialect: {
		{"bigint unsigned", []string{"18446744073709551615", "0", "-1 ✗ range"}, nil},
		{"int(5) zerofill", []string{"7"}, nil},
		{"decimal(6, 2) zerofill", []string{"7.50"}, nil},
		{"boolean", []string{"true → 1", `"false" → 0`, "2"}, nil},
		{"float", []string{"0.1", "3.1415927", "16777217 ✗ round", `"NaN" ✗ number`}, []string{"1.17549435e-38", "123456.789"}},
		{"double(5, 2)", []string{"1.25", "1.255 ✗ rounded"}, nil},
		{"bit(64)", []string{"18446744073709551615", "5"}, nil},
		{"year", []string{"2024", "0", "24 ✗ range"}, nil},
		{"blob", []string{`"AP8Q"`, `""`}, nil},
		{"binary(3)", []string{`"AP8Q"`, `"AA==" ✗ exactly 3`}, nil},
		{"json", []string{`{"n":9007199254740993}`, `"text"`, `"[1]" → [1]`}, []string{"'null'", `'{"b": 1,  "a": 2.50}'`, `'"[1]"'`}},
		{"enum('b', '7')", []string{`"b"`, `7 → "7"`, "1 ✗ position", `"c" ✗ truncated`}, nil},
		{"set('a', 'b')", []string{`"a,b"`, `"B,a" → "a,b"`, `""`}, nil},
		{"varchar(9) CHARACTER SET latin1", []string{`"é"`, `"😀" ✗ 😀`}, nil},
		{"datetime(6)", []string{`"2024-07-01T09:30:00.123456"`, `"2024-07-01T09:30:00.100Z" → "2024-07-01T09:30:00.1"`, `"0000-00-00 00:00:00" ✗ no such date`},
			[]string{"'0000-00-00 00:00:00'", "'2024-02-31 01:00:00'", "'2024-00-00 00:00:00'"}},
		{"timestamp NULL", []string{`"2024-07-01T09:30:00+02:00" → "2024-07-01T07:30:00Z"`, `"2024-07-01T09:30:00.5Z" ✗ rounded`, `"1960-01-01" ✗ Incorrect`}, []string{"'0000-00-00 00:00:00'"}},
		{"date", nil, []string{"'0000-00-00'"}},
		{"time", []string{`"-838:59:59"`, `"839:00:00" ✗ Incorrect`}, nil},
		{"point", nil, []string{"Point(1.5, 2)"}},
	},
	sqlite.Dialect: {
		{"numeric(10, 2)", []string{"0.99", "0.000123", `"1.0" → 1`, "12345678901234567.89 ✗ DECIMAL TEXT"}, anyClass},
		{"decimal text", []string{"12345678901234567.89", "0.10", `".8" → 0.8`}, anyClass},
		{"", []string{"1", "1.0", `"1"`, `"007"`, "true → 1", `{"jetferry:bytes":"AP8Q"}`, "12345678901234567890123 ✗ round"}, anyClass},
		{"uuid", []string{`"abc"`, `"007" ✗ TEXT`}, anyClass},
		{"blob", []string{`"AP8Q"`, `""`}, anyClass},
		{"binary(3)", []string{`"AP8Q"`}, anyClass},
		{"enum", []string{`"red"`}, nil},
		{"interval", []string{`"1 day"`}, nil},
		{"boolean", []string{"true", `"0" → false`}, anyClass},
		{"datetime", []string{`"2024-07-01 09:30:00"`, `"2024-07-01T09:30:00.123456789+02:00"`, "1719826200"}, anyClass},
		{"integer", nil, anyClass}, {"real", nil, anyClass}, {"text", nil, anyClass},
	},
}

var anyClass = []string{"1", "2", "1.0", "0.1", "1e300", "9e999", "-9e999", "9223372036854775807", "9223372036854775808.0",
	"'1'", "'1.50'", "''", "'AP8Q'", "'03/04/2024'", "x''", "x'00ff'", "CAST(x'ff00' AS TEXT)"}

func TestValuesArriveAndComeBackExactly(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(db.Pick("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN cents AS numeric(5, 2) CHECK (VALUE > 0)", "DO 0", "SELECT 0"))
		cases := slices.Concat(typeCases[db.Dialect], everywhere)
		if db.Dialect != sqlite.Dialect {
			cases = append(cases, onServers...)
		}
		for i, c := range cases {
			t.Run(c.column, func(t *testing.T) { c.run(t, db, fmt.Sprint("values", i)) })
		}
	})
}

func (c typeCase) run(t *testing.T, db *sqltest.DB, table string) {
	db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, v " + c.column + ")")
	// With a trigger, every value is compared with what is stored, and none may differ.
	for _, event := range []string{"INSERT", "UPDATE"} {
		db.Exec(trigger(db, table, "BEFORE "+event, db.Pick("RETURN NEW", "DO 0", "SELECT 0")))
	}
	s := open(t, db.URL, table)
	var records, failures, cleared []string
	want := map[int]string{}
	for id, write := range c.writes {
		given, why, rejected := strings.Cut(write, " ✗ ")
		given, stored, changes := strings.Cut(given, " → ")
		switch {
		case rejected:
			why = `rejected: column "v"…` + why
		case changes:
			want[id] = stored
		default:
			want[id] = given
		}
		records, failures = append(records, fmt.Sprintf(`{"id":%d,"v":%s}`, id, given)), append(failures, why)
	}
	for id := range len(c.writes) + len(c.found) {
		cleared = append(cleared, fmt.Sprintf(`{"id":%d,"v":null}`, id))
	}
	// First as inserts, then as updates.
	for range 2 {
		results := s.write(records...)
		s.fail(results, failures...)
		for id, value := range want {
			assert.Equal(t, value, show(results[id].Record["v"]))
			assert.Empty(t, results[id].Differing, value)
		}
		s.succeed(s.write(cleared...))
	}
	s.fail(s.write(records...), failures...)
	for i, literal := range c.found {
		db.Exec(fmt.Sprintf("UPDATE %s SET v = %s WHERE id = %d", table, literal, len(c.writes)+i))
	}

	dump := db.Dump(table)
	var images []item.Object
	for _, record := range s.succeed(s.read(cleared...)) {
		// Tracking keeps an image as JSON.
		images = append(images, objects(show(record))[0])
	}
	s.succeed(s.write(cleared...))
	require.NotEqual(t, dump, db.Dump(table))
	restored := s.put(true, images)
	assert.Equal(t, images, s.succeed(restored))
	assert.Empty(t, slices.Concat(differing(restored)...))
	assert.Equal(t, dump, db.Dump(table))
}

func TestRandomValuesOfMixedLengthsSurviveOneBatch(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, words text, data " + db.Pick("bytea", "blob", "blob") + ", ratio double precision, whole bigint)")
		s, random := open(t, db.URL, "r"), rand.New(rand.NewPCG(1, 2))
		letters := []rune(" a\"'\\{},é😀\n")
		for _, longest := range []int{4, 4, 300, 1500, 9000} {
			var records []item.Object
			for id := range 30 {
				words, data := make([]rune, random.IntN(longest)), make([]byte, random.IntN(longest))
				for i := range words {
					words[i] = letters[random.IntN(len(letters))]
				}
				for i := range data {
					data[i] = byte(random.IntN(4) * 85)
				}
				record := item.Object{"id": id, "words": string(words), "data": base64.StdEncoding.EncodeToString(data),
					"ratio": random.NormFloat64() * math.Pow10(random.IntN(60)-30), "whole": int(random.Uint64())}
				record[[]string{"words", "data", "ratio", "whole"}[random.IntN(4)]] = nil
				records = append(records, record)
			}
			for i, stored := range s.succeed(s.put(false, records)) {
				want, _ := item.HashOf(records[i])
				got, _ := item.HashOf(stored)
				require.Equal(t, want, got, "%v\n%v", records[i], stored)
			}
		}
	})
}

func TestMySQLsOwnJSONWouldRoundLongNumbers(t *testing.T) {
	c := sqldb.Column{Name: "v", Dialect: mysql.Dialect, Kind: sqldb.JSON}
	_, err := c.Encode(objects(`{"a":[18446744073709551615,0.1,12345678901234567.89]}`)[0], false)
	assert.ErrorContains(t, err, "round the number 12345678901234567.89")
}

func TestCanonicalAgreesWithTheDatabase(t *testing.T) {
	t.Parallel()
	// Each case is a key's type, and groups of spellings that name one row. A ✗ marks an impossible key.
	cases := map[sqldb.Dialect]map[string][]string{
		postgres.Dialect: {
			"text":                  {`"ab"`, `"AB"`, `"ab "`, `7|"7"|7.0`, `"007"`},
			"citext":                {`"ab"|"AB"`, `"ab "`},
			"text COLLATE caseless": {`"äb"|"ÄB"`, `"ab"`},
			"char(4)":               {`"a"|"a  "`, `"A"`, `✗"abcde"`},
			"uuid":                  {`"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"|"A0EEBC999C0B4EF8BB6D6BB9BD380A11"`, `✗"a0"`},
			"numeric":               {`1.5|"01.50"`, "15"},
			"inet":                  {`"2001:db8::1"|"2001:DB8:0::1"`, `✗"nowhere"`, `"192.0.2.1"`},
			"timestamptz":           {`"2024-07-01T12:00:00Z"|"2024-07-01 14:00+02"`, `"2024-07-01T14:00:00Z"`},
			"time":                  {`"9:30"|"09:30:00.0"`, `"09:30:01"`},
		},
		mysql.Dialect: {
			"varchar(9) COLLATE utf8mb4_general_ci": {`"ab"|"AB"|"áb  "`, `"abc"`, `"007"`, `7|"7"`},
			"varchar(9) COLLATE utf8mb4_unicode_ci": {`"ss"|"ß"|"SS "`, `"s"`},
			"varchar(9) COLLATE utf8mb4_bin":        {`"ab"|"ab "`, `"AB"`},
			"varchar(9) CHARACTER SET latin1":       {`"é"|"É"`, `"?"`},
			"varchar(9) COLLATE NO PAD":             {`"ab"|"AB"`, `"ab "`},
			"char(9)":                               {`"a"|"A "`, `"b"`},
			"varbinary(9)":                          {`"AP8Q"|"\\x00FF10"`, `"AP8R"`},
			"decimal(30, 2)":                        {`12345678901234567890.10|"12345678901234567890.1"`, `12345678901234567890.11`},
			"datetime(3)":                           {`"2024-07-01T12:00:00Z"|"2024-07-01 14:00+02"`, `"2024-07-01T12:00:00.001"`},
		},
		sqlite.Dialect: {
			"text":                {`"ab"`, `"AB"`, `7|"7"`, `"007"`},
			"text COLLATE NOCASE": {`"ab"|"AB"`, `"é"`, `"É"`},
			"text COLLATE RTRIM":  {`"ab"|"ab "`, `"AB"`},
			"":                    {`7|7.0`, `"7"`},
		},
	}
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(db.Pick("CREATE EXTENSION citext; CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)", "DO 0", "SELECT 0"))
		all := maps.Clone(cases[db.Dialect])
		all["bigint"] = []string{`7|"007"|7.0|" 7"`, "9007199254740992", "9007199254740993", `✗"seven"`}
		for column, groups := range all {
			if db.Dialect == mysql.Dialect {
				column = strings.Replace(column, "NO PAD", db.Rows("SELECT IF(VERSION() LIKE '%MariaDB%', 'utf8mb4_general_nopad_ci', 'utf8mb4_0900_ai_ci')")[0], 1)
			}
			db.Exec("DROP TABLE IF EXISTS named", "CREATE TABLE named (id "+column+" PRIMARY KEY, n int)")
			t.Run(column, func(t *testing.T) { checkGroups(open(t, db.URL, "named"), groups) })
		}
	})
}

func checkGroups(s subject, groups []string) {
	var keys []string
	var group []int
	for n, spellings := range groups {
		for i, spelling := range strings.Split(strings.TrimPrefix(spellings, "✗"), "|") {
			keys, group = append(keys, `{"id":`+spelling+`}`), append(group, n)
			if i == 0 {
				failure := s.write(fmt.Sprintf(`{"id":%s,"n":%d}`, spelling, n))[0].Failure
				require.Equal(s, strings.HasPrefix(spellings, "✗"), failure != nil, "%s: %v", spelling, failure)
			}
		}
	}
	names, err := s.d.Canonical(s.Context(), objects(keys...))
	require.NoError(s, err)
	for i, result := range s.read(keys...) {
		record := result.Record
		if strings.HasPrefix(groups[group[i]], "✗") {
			assert.Nil(s, record)
			assert.ErrorContains(s, names[i].Failure, `column "id"`)
			continue
		}
		assert.Equal(s, fmt.Sprint(group[i]), show(record["n"]), keys[i])
		for j := range keys {
			assert.Equal(s, group[i] == group[j], names[i] == names[j], "%s and %s", keys[i], keys[j])
		}
		stored, err := s.d.Canonical(s.Context(), []item.Object{{"id": record["id"]}})
		require.NoError(s, err)
		assert.Equal(s, names[i], stored[0], "as stored: %s", keys[i])
	}
}

func TestAKeyThatTheCharacterSetLacksFindsNoRow(t *testing.T) {
	t.Parallel()
	sqltest.EachMySQL(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id varchar(9) CHARACTER SET latin1 PRIMARY KEY, v text)", "INSERT INTO r VALUES ('?', 'theirs')")
		s := open(t, db.URL, "r")
		s.fail(s.write(`{"id":"😀","v":"ours"}`), `"id" is "😀"`)
		s.succeed(s.remove(`{"id":"😀"}`))
		assert.Equal(t, []string{"?|theirs"}, db.Dump("r"))
	})
}

func TestTheSpellingOfAKeyIsWrittenToo(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE r (id text)", "CREATE UNIQUE INDEX caseless ON r (id COLLATE NOCASE)", "INSERT INTO r VALUES ('ab')")
	s := open(t, db.URL, "r")
	s.succeed(s.write(`{"id":"AB"}`))
	assert.Equal(t, []string{"AB"}, db.Rows("SELECT id FROM r"))
}

func TestTheFormOfKeysHasTheVersionOfTheirCollation(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)", "CREATE TABLE t (id text COLLATE caseless PRIMARY KEY)")
	form, err := open(t, db.URL, "t").d.KeyForm(t.Context())
	require.NoError(t, err)
	assert.Contains(t, form, strconv.Quote(db.Rows("SELECT collversion FROM pg_collation WHERE collname = 'caseless'")[0]))
}
