package definition_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/connectors"
)

func TestMigrationReads(t *testing.T) {
	const table = "sql: {url: 'sqlite:x', table: t}"
	for settings, want := range map[string][]string{
		"identity: '[.a, .b]', version: .c, where: .d, destinations: {x: {map: '{id: .e}', " + table + "}, y: {map: '{id: .f}', " + table + "}}": {"a", "b", "c", "d", "e", "f"},

		"identity: .a, destinations: {x: {" + table + "}}":                                                   {"a", "id"},
		"identity: .a, destinations: {x: {file: {path: '{b}/{c}.json'}}}":                                    {"a", "b", "c"},
		"identity: .a, destinations: {x: {map: '.id = .a', key: [id, b], " + table + "}}":                    {"a", "b"},
		"identity: .a, destinations: {x: {match: b, sql: {url: 'sqlite:x', table: t, generated: true}}}":     {"a", "b"},
		"each: '.a | fromjson[]', identity: .b, destinations: {x: {" + table + "}}":                          {"a"},
		"each: '. + {id: (.a, .b)}', identity: '[.id, .c]', destinations: {x: {" + table + "}}":              {"a", "b", "c"},
		`identity: .a, where: 'has("b")', destinations: {x: {map: '{id: .b, c}', ` + table + "}}":            {"a"},
		"identity: .a, destinations: {x: {map: 'with_entries(.key |= lower)', key: lowered, " + table + "}}": {"a"},
	} {
		file, err := connectors.BuiltIn().Parse("jetferry.yaml", []byte("migrations: {m: {source: {file: {path: a.csv}}, "+settings+"}}"), os.LookupEnv)
		require.NoError(t, err)
		assert.Equal(t, want, file.Migrations[0].Input().Env.Reads, settings)
		assert.Subset(t, file.Migrations[0].Input().Env.Mentions, want)
	}
}

func TestAJoinReadInsideAnyCountsForWhere(t *testing.T) {
	const related = `source: {file: {path: a.csv}}, where: 'any(.q[]; .paid)', join: {q: {file: {path: q.csv}, by: .id, key: .id, many: true}}`
	assert.True(t, migrationOf(t, reading(related, "{id}"), nil).WhereReadsJoin())
}

func TestColumnsOfARelatedRowAreMentionedHoweverTheyAreReached(t *testing.T) {
	const join = `source: {file: {path: a.csv}}, join: {q: {file: {path: q.csv}, by: .id, key: .id, many: true}}`
	for settings, jq := range map[string]string{
		join:                        `{id, titles: (.q | map(.title))}`,
		join + `, each: '.lines[]'`: `{id, titles: [.q[].title]}`,
	} {
		m := migrationOf(t, reading(settings, jq), nil)
		env := m.JoinInput(m.Join[0]).Env
		assert.Equal(t, []string{"id", "title"}, env.Mentions, jq)
		assert.Equal(t, []string{"id"}, env.Reads, jq)
	}
}

func TestShapesFollowEachChildrenAndJoins(t *testing.T) {
	m := migrationOf(t, `
migrations:
  m:
    source: {file: {path: a.xml}}
    children: {file: {path: "{id}.xml"}}
    each: '.line[] as $line | {$line, parent}'
    join: {j: {by: .line.code, key: '.["@code"]', many: true, file: {path: j.xml}}}
    identity: .line.id
    destinations: {d: {map: '{id: 1, a: [.parent.tag[]], b: [.j[].name[]]}', file: {path: 'out/{id}.json'}}}`, nil)
	parent, child, joined := m.Input().Env.Usage, m.ChildInput().Env.Usage, m.JoinInput(m.Join[0]).Env.Usage
	assert.True(t, parent.Fields["id"].Whole && parent.Fields["tag"].List && !parent.Whole)
	assert.True(t, child.Fields["line"].List && child.Fields["line"].Fields["code"].Whole && !child.Fields["line"].Whole)
	assert.True(t, joined.Fields["@code"].Whole && joined.Fields["name"].List && !joined.Whole)
}

func TestOnlyAPlainPathRequiresAJoinedColumn(t *testing.T) {
	const join = `source: {file: {path: a.csv}}, join: {p: {file: {path: p.csv}, by: .id, key: .id}}`
	for jq, want := range map[string][]string{
		`.price = .p.x`:                         {"x", "id"},
		`.p.x -= 1`:                             {"x", "id"},
		`select(.p != null) | {id, x: .p["x"]}`: {"x", "id"},
		`{id, x: ".p.x"}`:                       {"id"},
		`{id, x: (if .p["x"] then .p.y end)}`:   {"id"},
		`{id, x: (if .p then .p.x end)}`:        {"id"},
		`.p as $p | {id, x: $p.x}`:              {"id"},
		`.p += {x: 1} | {id, x: .p.x}`:          {"id"},
	} {
		m := migrationOf(t, reading(join, jq), nil)
		assert.Equal(t, want, m.JoinInput(m.Join[0]).Env.Reads, jq)
	}
}
