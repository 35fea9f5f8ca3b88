package sqldb_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/compose"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	sqltest.Stop()
	os.Exit(code)
}

// A database has the tables `source` and `target`, each with a column for every type.
type database struct {
	*sqltest.DB
	name  string
	types []columnType
}

// A sample is one value as its source gave it, and as the server shows it.
type sample struct {
	label string
	// database and typeName say where it is from, and class is its row of the table in the docs.
	database, typeName, class string
	item                      item.Typed
	cell                      cell
}

func TestEveryTypeIntoEveryType(t *testing.T) {
	t.Parallel()
	// The servers start side by side.
	t.Run("start", func(t *testing.T) { sqltest.EachServer(t, func(*testing.T, *sqltest.DB) {}) })
	all := []*database{
		{sqltest.Postgres(t), "PostgreSQL", postgresTypes},
		{sqltest.MySQL(t), "MySQL", mysqlTypes},
		{sqltest.MariaDB(t), "MariaDB", slices.Concat(mysqlTypes, mariaDBTypes)},
		{sqltest.SQLite(t), "SQLite", sqliteTypes},
	}
	all[0].Exec("CREATE TYPE colour AS ENUM ('red')")
	samples := fileSamples(t)
	for _, db := range all {
		db.create()
		samples = append(samples, db.samples(t)...)
	}

	var mu sync.Mutex
	arrivals := map[string]map[string]bool{}
	t.Run("into", func(t *testing.T) {
		for _, db := range all {
			t.Run(db.name, func(t *testing.T) {
				t.Parallel()
				db.receive(t, samples, func(from sample, to columnType) {
					mu.Lock()
					defer mu.Unlock()
					if arrivals[from.class] == nil {
						arrivals[from.class] = map[string]bool{}
					}
					arrivals[from.class][to.class] = true
				})
			})
		}
	})

	documented := documentedConversions(t)
	for class, into := range arrivals {
		if class != "" {
			assert.Equal(t, documented[class], slices.Sorted(maps.Keys(into)), "docs/sql-types.md on where %s goes", class)
			delete(documented, class)
		}
	}
	assert.Empty(t, documented, "the docs list classes that were not tried")
}

// documentedConversions reads the rows that look like | **from** | to, to |.
func documentedConversions(t *testing.T) map[string][]string {
	page, err := os.ReadFile("../../docs/sql-types.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Conversions")
	section, _, _ = strings.Cut(section, "\n## ")
	table := map[string][]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| \*\*(.+?)\*\* \| (.+) \|$`).FindAllStringSubmatch(section, -1) {
		table[row[1]] = slices.Sorted(strings.SplitSeq(row[2], ", "))
	}
	return table
}

func (db *database) create() {
	columns := "id int PRIMARY KEY, pick varchar(9)"
	for i, c := range db.types {
		columns += fmt.Sprintf(", c%d %s", i, c.name)
	}
	db.Exec("CREATE TABLE source ("+columns+")", "CREATE TABLE target ("+columns+")", "CREATE TABLE inserted ("+columns+")")
}

func (db *database) migration(t *testing.T) *definition.Migration {
	text := fmt.Sprintf(`migrations: {m: {source: {sql: {url: %q, table: source}}, identity: .id,
  destinations: {d: {owned: true, map: '{value: .[.pick]}', sql: {url: %q, table: target}}, fast: {sql: {url: %[2]q, table: inserted}}}}}`, db.URL, db.InZone(0))
	file, err := connectors.BuiltIn().Parse("jetferry.yaml", []byte(text), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	return file.Migrations[0]
}

// cells has the server show a column of the rows that were meant for it, by id.
func (db *database) cells(table string, column int) map[int]cell {
	c, name := db.types[column], fmt.Sprint("c", column)
	shown := strings.ReplaceAll(db.Pick("("+c.show+")::text, @::text", "CAST("+c.show+" AS CHAR), ''",
		"CASE typeof(@) WHEN 'integer' THEN @ WHEN 'real' THEN replace(quote(@), '9.0e+999', 'Infinity') ELSE hex(@) END, typeof(@)"), "@", name)
	cells := map[int]cell{}
	for _, line := range db.Rows(fmt.Sprintf("SELECT id, %s FROM %s WHERE pick = '%s' AND %[3]s IS NOT NULL", shown, table, name)) {
		parts := strings.SplitN(line, "|", 3)
		id, _ := strconv.Atoi(parts[0])
		found := cell{c.family, parts[1], parts[2]}
		switch {
		case db.Dialect == mysql.Dialect:
			found.cast = "\x00"
		case c.name == "DECIMAL TEXT":
			digits, _ := hex.DecodeString(parts[1])
			found = cell{number, string(digits), string(digits)}
			if parts[2] == "blob" {
				found = cell{bytes, parts[1], "\x00"}
			}
		case db.Dialect == sqlite.Dialect:
			found = cell{map[string]family{"integer": number, "real": number, "text": text, "blob": bytes}[parts[2]], parts[1], "\x00"}
		}
		cells[id] = found
	}
	return cells
}

// samples fills the source table with a row for each literal, and reads it as a migration would.
func (db *database) samples(t *testing.T) (samples []sample) {
	for i, c := range db.types {
		first := len(samples)
		for _, literal := range c.literals() {
			db.Exec(fmt.Sprintf("INSERT INTO source (id, pick, c%d) VALUES (%d, 'c%[1]d', %[3]s)", i, len(samples), literal))
			samples = append(samples, sample{label: fmt.Sprintf("%s %s %s", db.name, c.name, literal), database: db.name, typeName: c.name, class: c.class})
		}
		cells := db.cells("source", i)
		for id := first; id < len(samples); id++ {
			samples[id].cell = cells[id]
		}
	}
	source, err := compose.Items(db.migration(t), sources.Scope{})
	require.NoError(t, err)
	require.NoError(t, source.Read(t.Context(), func(row connector.Row) error {
		require.NoError(t, row.Err)
		// The queue holds it as JSON.
		payload, err := item.Encode(row.Value)
		require.NoError(t, err)
		s := &samples[row.At.Index-1]
		s.item.Types = row.Types
		s.item.Value, err = item.Decode(payload)
		if db.Dialect == sqlite.Dialect {
			s.class = map[family]string{text: "text", bytes: "bytes"}[s.cell.family]
		}
		s.classify()
		return err
	}))
	return samples
}

func fileSamples(t *testing.T) (samples []sample) {
	for literal := range strings.SplitSeq(untypedSamples, " | ") {
		value, err := item.Decode([]byte(`{"pick":"v","v":` + literal + "}"))
		require.NoError(t, err)
		s := sample{label: "JSON " + literal, class: "untyped text", item: item.Typed{Value: value}, cell: cell{family: document, shown: literal}}
		if inner, isString := s.cell.inner(); isString {
			s.cell = inner
		}
		s.classify()
		samples = append(samples, s)
	}
	return samples
}

// classify goes by the value's JSON, unless that is a string. Marks get no class.
func (s *sample) classify() {
	fields := s.item.Value.(item.Object)
	switch value := fields[fields["pick"].(string)].(type) {
	case json.Number:
		s.class = "number"
	case bool:
		s.class = "boolean"
	case []any:
		s.class = "document"
	case item.Object:
		s.class = "document"
		if value["jetferry:text"] != nil || value["jetferry:bytes"] != nil {
			s.class = ""
		}
	case string:
		if value == "" {
			s.class = ""
		}
	}
}

// receive writes every sample into every column, and checks what arrives.
func (db *database) receive(t *testing.T, samples []sample, arrived func(from sample, to columnType)) {
	destinations := db.migration(t).Destinations
	settings, fastSettings := destinations[0], destinations[1]
	d, err := settings.Open(connector.Standalone(settings.Options()))
	require.NoError(t, err)
	defer d.Close()
	conversion, err := d.(connector.Converter).Conversion(t.Context())
	require.NoError(t, err)
	fast, err := fastSettings.Open(connector.Standalone(fastSettings.Options()))
	require.NoError(t, err)
	defer fast.Close()
	values := make([]any, len(samples))
	for i, s := range samples {
		mapped, err := settings.Map.Record(s.item.Value, nil)
		require.NoError(t, err)
		values[i] = mapped["value"]
	}

	for column, to := range db.types {
		name, first := fmt.Sprint("c", column), column*len(samples)
		failures := make([]*item.Failure, len(samples))
		var requests []connector.Request
		for i, s := range samples {
			var record item.Object
			if record, failures[i] = conversion.Convert(item.Object{"id": first + i, "pick": name, name: values[i]}, s.item); failures[i] == nil {
				requests = append(requests, connector.Request{Key: item.Object{"id": first + i}, Record: record})
			}
		}
		tx, err := d.(connector.Transactional).Begin(t.Context())
		require.NoError(t, err)
		results, err := tx.Write(t.Context(), requests)
		require.NoError(t, err, to.name)
		require.NoError(t, tx.Commit(t.Context()))
		var accepted []connector.Request
		for i, result := range results {
			if result.Done {
				accepted = append(accepted, requests[i])
			}
			failures[requests[i].Key["id"].(int)-first] = result.Failure
			assert.Empty(t, result.Differing)
		}

		cells := db.cells("target", column)
		// The other databases read every new row back.
		if db.name == "PostgreSQL" || db.name == "MariaDB" {
			insert(t, fast, accepted)
			assert.Equal(t, cells, db.cells("inserted", column), to.name)
		}
		for i, s := range samples {
			got, stored := cells[first+i]
			switch failure := failures[i]; {
			case failure == nil && stored && same(s.cell, got):
				arrived(s, to)
			case failure == nil:
				t.Errorf("%s became %q in %s", s.label, got.shown, to.name)
			case stored || failure.Category != item.Rejected:
				t.Errorf("%s into %s: %v, and the column holds %q", s.label, to.name, failure, got.shown)
			case s.database == db.name && s.typeName == to.name:
				t.Errorf("%s does not go into its own type: %v", s.label, failure)
			}
		}
	}
}

// insert writes rows with no read before, and checks that each result is what a read then gives.
func insert(t *testing.T, d connector.Destination, requests []connector.Request) {
	tx, err := d.(connector.Transactional).Begin(t.Context())
	require.NoError(t, err)
	defer tx.Rollback()
	results, err := tx.(connector.Inserter).Insert(t.Context(), requests)
	require.NoError(t, err)
	require.Len(t, results, len(requests))
	read, err := tx.Read(t.Context(), requests)
	require.NoError(t, err)
	for i, result := range results {
		if result.AsSent {
			result.Record = item.Object{}
			for name := range read[i].Record {
				result.Record[name] = requests[i].Record[name]
			}
			for _, field := range result.Converted {
				result.Record[field.Name] = field.Value
			}
		}
		want, _ := item.HashOf(read[i].Record)
		got, _ := item.HashOf(result.Record)
		assert.Equal(t, want, got, "%v", requests[i].Record)
	}
	require.NoError(t, tx.Commit(t.Context()))
}
