package e2e

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A trial is one feature at one size.
type trial struct {
	*testing.B
	figures
	rows int
}

// BenchmarkFeatures times each feature on a small input and on a large one. It has no baselines, and shows which feature is slowest.
func BenchmarkFeatures(b *testing.B) {
	for _, feature := range []struct {
		name         string
		small, large int
		try          func(trial)
	}{
		{"PostgreSQL", 10, 100_000, func(t trial) { t.lifeCycle(sqltest.Postgres(t)) }},
		{"MariaDB", 10, 50_000, func(t trial) { t.lifeCycle(sqltest.MariaDB(t)) }},
		{"MySQL", 10, 50_000, func(t trial) { t.lifeCycle(sqltest.MySQL(t)) }},
		{"SQLite", 10, 50_000, func(t trial) { t.lifeCycle(sqltest.SQLite(t)) }},
		{"commands", 10, 100_000, trial.commands},
		{"rows-there-before", 10, 100_000, trial.rowsThereBefore},
		{"generated-keys", 10, 100_000, trial.generatedKeys},
		{"join-and-ref", 10, 100_000, func(t trial) { joinAndRef(t.B, t.figures, t.rows) }},
		{"files", 10, 5000, trial.files},
		{"XLSX", 10, 100_000, trial.xlsx},
		{"200-columns", 10, 10_000, func(t trial) { t.cells(200, 10) }},
		{"100-KB-rows", 10, 2000, func(t trial) { t.cells(1, 100_000) }},
		{"migrations", 20, 200, trial.migrations},
	} {
		for _, rows := range []int{feature.small, max(feature.large / *shrink, feature.small+1)} {
			b.Run(fmt.Sprint(feature.name, "/", rows), func(b *testing.B) {
				t := trial{b, newFigures(b), rows}
				for b.Loop() {
					feature.try(t)
				}
			})
		}
	}
}

// people makes the table ours, people.csv, and a migration from the one to the other.
func (t trial) people(db *sqltest.DB) *project {
	db.Exec("CREATE TABLE ours (id bigint PRIMARY KEY, " + personColumns + ")")
	p := t.into(db, "people.csv", "")
	p.peopleCSV(t.rows, "Person")
	return p
}

func (t trial) into(db *sqltest.DB, file, sql string, settings ...string) *project {
	p := intoTable(t, db, "ours", sql, settings...)
	p.define(strings.Replace(p.read("jetferry.yaml"), "source.jsonl", file, 1))
	return p
}

// all measures a command that must give every item the same outcome.
func (t trial) all(name string, p *project, outcome string, args ...string) {
	t.run(name, p, counts{outcome: t.rows}, args...)
}

func (t trial) requireRows(db *sqltest.DB, want int, where string) {
	require.Equal(t, []string{fmt.Sprint(want)}, db.Rows("SELECT count(*) FROM ours WHERE "+where))
}

func (t trial) lifeCycle(db *sqltest.DB) {
	p := t.people(db)
	t.all("first", p, "created", "run")
	t.all("rerun", p, "unchanged", "run")
	p.peopleCSV(t.rows, "Changed")
	t.all("update", p, "updated", "run")
	t.requireRows(db, t.rows, "name LIKE 'Changed%'")
	t.all("rollback", p, "deleted", "rollback", "m")
	t.requireRows(db, 0, "true")
}

func (t trial) commands() {
	p := t.people(sqltest.Postgres(t))
	t.all("plan", p, "created", "run", "--plan")
	t.all("first", p, "created", "run")
	t.run("plan-id", p, counts{"unchanged": 1}, "run", "--id", "5", "--plan")
	t.all("verify", p, "matching", "verify")
	t.all("status", p, "migrated", "status")
	t.run("export", p, nil, "export", "--output", "export.jsonl")
	moved := p.with("JETFERRY_STATE=" + p.path("moved"))
	t.run("import", moved, nil, "import", "export.jsonl")
	t.all("rerun", moved, "unchanged", "run")
}

func (t trial) rowsThereBefore() {
	db := sqltest.Postgres(t)
	p := t.people(db)
	db.Exec(fmt.Sprintf("INSERT INTO ours (id, name) SELECT generate_series(1, %d), 'Theirs'", t.rows))
	t.all("first", p, "updated", "run")
	t.requireRows(db, t.rows, "name = 'Person ' || id")
	t.all("rollback", p, "restored", "rollback", "m")
	t.requireRows(db, t.rows, "name = 'Theirs' AND email IS NULL")
}

func (t trial) generatedKeys() {
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE ours (id " + db.Serial() + ", " + personColumns + ")")
	p := t.into(db, "people.csv", "generated: true", "map: del(.id)")
	p.peopleCSV(t.rows, "Person")
	t.all("first", p, "created", "run")
	t.requireRows(db, t.rows, "name LIKE 'Person%'")
}

func (t trial) files() {
	p := newProject(t, `{migrations: {m: {source: {file: {path: people.csv}}, identity: .id, destinations: {out: {file: {path: "out/{id}.json"}}}}}}`)
	p.peopleCSV(t.rows, "Person")
	t.all("first", p, "created", "run")
	p.peopleCSV(t.rows, "Changed")
	t.all("update", p, "updated", "run")
	require.Contains(t, p.read("out/5.json"), "Changed 5")
	t.all("rollback", p, "deleted", "rollback", "m")
	left, _ := os.ReadDir(p.path("out"))
	require.Empty(t, left)
}

func (t trial) xlsx() {
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE ours (id bigint PRIMARY KEY, " + personColumns + ")")
	p, book := t.into(db, "people.xlsx", ""), excelize.NewFile()
	sheet, err := book.NewStreamWriter("Sheet1")
	require.NoError(t, err)
	require.NoError(t, sheet.SetRow("A1", []any{"id", "name", "email", "balance", "joined", "active", "note"}))
	for id := 1; id <= t.rows; id++ {
		row := []any{id, fmt.Sprint("Person ", id), fmt.Sprintf("person%d@example.com", id), float64(id) / 4, "2024-05-06", id%3 > 0, "Main Street"}
		require.NoError(t, sheet.SetRow(fmt.Sprint("A", id+1), row))
	}
	require.NoError(t, sheet.Flush())
	require.NoError(t, book.SaveAs(p.path("people.xlsx")))
	require.NoError(t, book.Close())
	t.all("first", p, "created", "run")
	t.all("rerun", p, "unchanged", "run")
	t.requireRows(db, t.rows, "balance * 4 = id")
}

// cells migrates rows of this many text columns, each of this many bytes.
func (t trial) cells(columns, size int) {
	db, names := sqltest.Postgres(t), make([]string, columns)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	db.Exec("CREATE TABLE ours (id bigint PRIMARY KEY, " + strings.Join(names, " text, ") + " text)")
	p := t.into(db, "cells.csv", "")
	p.stream("cells.csv", func(w *bufio.Writer) {
		fmt.Fprintln(w, "id,"+strings.Join(names, ","))
		for id := 1; id <= t.rows; id++ {
			fmt.Fprint(w, id)
			for column := range columns {
				fmt.Fprint(w, ",", strings.Repeat(fmt.Sprintf("x%09d", id*columns+column), size/10))
			}
			fmt.Fprintln(w)
		}
	})
	t.all("first", p, "created", "run")
	t.all("rerun", p, "unchanged", "run")
	t.requireRows(db, t.rows, fmt.Sprint("length(c0) = ", size))
}

// migrations has as many migrations as the trial has rows, each of ten items into a table of its own.
func (t trial) migrations() {
	db, definition := sqltest.Postgres(t), "migrations:\n"
	for i := range t.rows {
		db.Exec(fmt.Sprintf("CREATE TABLE t%d (id bigint PRIMARY KEY, %s)", i, personColumns))
		definition += fmt.Sprintf("\tm%d: {source: {file: {path: people.csv}}, identity: .id, destinations: {db: {sql: {url: \"${DB}\", table: t%[1]d}}}}\n", i)
	}
	p := newProject(t, definition, "DB="+db.URL)
	p.peopleCSV(10, "Person")
	each := func(outcome string) []counts { return slices.Repeat([]counts{{outcome: 10}}, t.rows) }
	t.runEach("first", p, each("created"), "run")
	t.runEach("rerun", p, each("unchanged"), "run")
	t.runEach("status", p, each("migrated"), "status")
	require.Len(t, db.Rows(fmt.Sprint("TABLE t", t.rows-1)), 10)
}
