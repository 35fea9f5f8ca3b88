package binlog

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// An effect is what a statement may do to tables.
type effect int

const (
	harmless effect = iota
	// empties and redefines apply to the tables that the statement names.
	empties
	redefines
	dropsDatabase
	// writes applies to any table, since a trigger, view or function can lead anywhere.
	writes
	writesAndRedefines
)

// preamble matches the comments before a statement. The text of one that starts with /*! is run.
var preamble = regexp.MustCompile(`^(?:\s|/\*M?!\d*|\*/|/\*(?s:.*?)\*/|(?:#|--\s).*)*`)

// effects is tried in order. Any other statement writes.
var effects = []struct {
	pattern *regexp.Regexp
	effect  effect
}{
	{starts(`SAVEPOINT|RELEASE|ROLLBACK|GRANT|REVOKE|FLUSH|OPTIMIZE|SET\s+(PASSWORD|DEFAULT\s+ROLE)|ANALYZE\s+TABLES?`), harmless},
	{starts(`(CREATE|ALTER|DROP|RENAME)\s+(OR\s+REPLACE\s+)?(DEFINER\s*=\s*\S+\s+)?(AGGREGATE\s+)?(USER|ROLE|TRIGGER|PROCEDURE|FUNCTION|EVENT|PACKAGE)`), harmless},
	// Amazon RDS logs its heartbeat as a statement. The server's own tables have no triggers.
	{starts(`INSERT INTO mysql\.rds_\w+`), harmless},
	{starts(`TRUNCATE`), empties},
	{starts(`(DROP|CREATE\s+OR\s+REPLACE)\s+(DATABASE|SCHEMA)`), dropsDatabase},
	{starts(`CREATE\s+(OR\s+REPLACE\s+)?(TEMPORARY\s+)?TABLE\b.*\bSELECT|SET\s+STATEMENT\b.*\b(CREATE|ALTER|DROP|RENAME)`), writesAndRedefines},
	{starts(`CREATE|ALTER|DROP|RENAME|REPAIR`), redefines},
}

func starts(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?is)^(?:` + pattern + `)\b`) }

func effectOf(statement string) effect {
	statement = statement[len(preamble.FindString(statement)):]
	for _, rule := range effects {
		if rule.pattern.MatchString(statement) {
			return rule.effect
		}
	}
	return writes
}

// query reads a statement, which ran with schema as its default database. The server itself spells those that control transactions.
func (r *reader) query(schema, statement string) error {
	if statement == "BEGIN" || strings.HasPrefix(statement, "XA START ") {
		r.phase = begun
		return nil
	}
	if r.phase == single || statement == "COMMIT" || statement == "ROLLBACK" {
		r.phase = between
	}
	if rest, ok := strings.CutPrefix(statement, "XA "); ok {
		switch verb, xid, _ := strings.Cut(rest, " "); verb {
		case "END":
			r.xid = xid
		case "COMMIT":
			r.commitPrepared(xid)
		case "ROLLBACK":
			delete(r.prepared, xid)
		}
		return nil
	}
	if statement == "COMMIT" {
		return nil
	}
	return r.statement(schema, statement)
}

func (r *reader) statement(schema, statement string) error {
	effect := effectOf(statement)
	if effect == writes || effect == writesAndRedefines {
		r.changeAll()
	}
	if effect == harmless || effect == writes {
		return nil
	}
	text := strings.ToLower(strings.ToValidUTF8(statement, string(utf8.RuneError)))
	for _, t := range r.tables.byName {
		named := mentions(text, t.name) && (strings.EqualFold(schema, t.schema) || mentions(text, t.schema))
		if effect == dropsDatabase {
			named = mentions(text, t.schema)
		}
		if !named {
			continue
		}
		if effect != empties && !r.old() {
			// The next Log meets this statement again, as an old one.
			return fmt.Errorf("%s may have been altered: %w", t.sql(), changelog.ErrReopen)
		}
		r.changeWhole(t.indexes())
		if effect != empties {
			// Earlier rows of the table may have cascaded by foreign keys that are now gone.
			r.changeWhole(t.descendants)
		}
	}
	return nil
}

// mentions reports whether a statement in lower case may have a name in it. It looks inside strings and comments too,
// since where those end depends on the session's sql_mode, and a wrong yes costs only a scan.
func mentions(text, name string) bool {
	name = strings.ToLower(name)
	if strings.ContainsRune(text, utf8.RuneError) && len(name) != utf8.RuneCountInString(name) {
		// The session has spelt it in another character set.
		return true
	}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "`", "``"), strings.ReplaceAll(name, `"`, `""`)} {
		for from := 0; from < len(text); from++ {
			found := strings.Index(text[from:], spelling)
			if found < 0 {
				break
			}
			from += found
			if !inWord(text, from-1) && !inWord(text, from+len(spelling)) {
				return true
			}
		}
	}
	return false
}

func inWord(text string, i int) bool {
	return i >= 0 && i < len(text) && strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789_$", text[i]) >= 0
}
