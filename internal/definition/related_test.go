package definition_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func reading(settings, mapping string) string {
	return "migrations: {m: {identity: .id, destinations: {d: {map: '" + mapping + "', file: {path: 'out/{id}'}}}, " + settings + "}}"
}

func TestSourcesThatCannotWorkAreRefused(t *testing.T) {
	const (
		csv   = "source: {file: {path: a.csv}}, "
		since = ", incremental: {by: .at, start: 0}"
	)
	web := func(settings string) string { return "source: {http: {url: 'http://h/a', " + settings + "}}" }
	join := func(settings string) string { return csv + "join: {p: {by: .id, " + settings + "}}" }
	for settings, want := range map[string]string{
		web("paginate: {type: link}"):                                               "must be cursor, url, page or offset",
		web("paginate: {type: cursor}"):                                             `needs "next"`,
		web("paginate: {type: page, next: .n}"):                                     "use `more`",
		web("paginate: {type: page, size: 5}"):                                      "size and size_param together",
		web("method: delete"):                                                       "a source only reads",
		web("body: '{a: $cursor}'"):                                                 "needs `paginate`",
		web("body: '{a: $keys}'"):                                                   "has no $keys",
		web("lookup: 'http://h/a'"):                                                 "needs {id}",
		web("lookup: 'http://other/{id}'"):                                          "credentials go nowhere else",
		web("auth: {oauth2: {token_url: 'http://h', client_id: a}}"):                "needs client_secret, refresh_token or both",
		web("body: '{a: $since}'"):                                                  "uses {since}, which nothing fills",
		web(`body: '{query: "query($since)"}'`) + since:                             "would read everything",
		"source: {command: {run: [x, '{since}']}}":                                  "uses {since}, which nothing fills",
		"source: {sql: {url: 'sqlite:a', query: 'SELECT 1 -- {since}'}}" + since:    "would read everything",
		`source: {sql: {url: 'sqlite:a', query: "SELECT '{since} 00:00'"}}` + since: "inside a string",
		"source: {file: {path: '{since}.csv'}}" + since:                             "is a file",
		csv + "children: {http: {url: 'http://h/a'}}":                               "m.children would be the same for every parent",
		csv + "join: {by: .id}":                                                     "needs the name of a field",
		join("key: .id"):                                                            "m.join.p needs exactly one of",
		join("file: {path: b.csv}"):                                                 `needs "key"`,
		join("file: {path: b.csv}, key: .id, missing: skip"):                        "fail_source, fail_item or allow",
		join("file: {path: b.csv}, keys: .id"):                                      `did you mean "key"`,
		join("file: {path: '{keys}.csv'}, key: .id"):                                "is a file",
		join("http: {url: 'http://h/{id}'}, key: .id"):                              "write {key}",
		join("http: {url: 'http://h/{key}?k={keys}'}"):                              "keep one",
		join("http: {url: 'http://h/?s={since}'}, key: .id"):                        "would lose the matches",
	} {
		_, err := parseWith(reading(settings, "."), nil)
		assert.ErrorContains(t, err, want, settings)
	}
}

func TestUnsetVariablesOfRelatedSourcesAreTheSources(t *testing.T) {
	m := migrationOf(t, reading("source: {file: {path: a.csv}}, children: {http: {url: '${KIDS}'}}, join: {p: {by: .id, command: {run: ['${JOINED}']}}}", "."), nil)
	require.ErrorContains(t, m.SourceReady(), "KIDS")
	require.ErrorContains(t, m.SourceReady(), "JOINED")
	assert.NoError(t, m.DestinationsReady())
}

func TestEachSourceIsAskedForItsOwnColumns(t *testing.T) {
	const related = `source: {file: {path: a.csv}}, children: {file: {path: '{code}.csv'}},
  join: {p: {file: {path: p.csv}, by: .pid, key: .pkey}, q: {file: {path: q.csv}, by: .p.qid, key: .qkey, many: true}}`
	m := migrationOf(t, reading(related, `{id, own, a: .parent.name, b: .p."Full Name", c: (.p.note // ""), d: [.q[].title]}`), nil)
	assert.ElementsMatch(t, []string{"name", "code"}, m.Input().Env.Reads)
	assert.ElementsMatch(t, []string{"id", "own", "pid"}, m.ChildInput().Env.Reads)
	assert.ElementsMatch(t, []string{"qid", "Full Name", "pkey"}, m.JoinInput(m.Join[0]).Env.Reads)
	assert.ElementsMatch(t, []string{"qid", "Full Name", "pkey", "note"}, m.JoinInput(m.Join[0]).Env.Mentions)
	assert.ElementsMatch(t, []string{"title", "qkey"}, m.JoinInput(m.Join[1]).Env.Reads)

	for _, mapping := range []string{`.p.x = 1 | {id, x: .p.x}`, `.p |= {x: 1} | {id, x: .p.x}`, `{id, x: (if .p | has("x") then .p.x else 0 end)}`} {
		m := migrationOf(t, reading(related, mapping), nil)
		assert.NotContains(t, m.JoinInput(m.Join[0]).Env.Reads, "x", mapping)
	}
}

func TestTheSourceDigestFollowsEveryAddressAndNoPassword(t *testing.T) {
	text := reading(`source: {http: {url: 'http://${A}/a'}}, children: {http: {url: 'http://${B}/{id}'}}, join: {p: {by: .id, key: .id, file: {path: '${C}'}}}`, ".")
	digest := func(name, value string) string {
		env := map[string]string{"A": "h", "B": "h", "C": "h"}
		env[name] = value
		return migrationOf(t, text, env).SourceDigest().String()
	}
	for _, name := range []string{"A", "B", "C"} {
		assert.NotEqual(t, digest(name, "h"), digest(name, "other"), name)
	}
	assert.Equal(t, digest("B", "h"), digest("B", "me:password@h"))
}
