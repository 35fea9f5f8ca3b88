package postgres

import (
	"regexp"

	"github.com/jetferry/jetferry/internal/sqldb"
)

var (
	// namedUse matches the ways in which PL/pgSQL uses the new row and says which column, or changes none.
	namedUse = regexp.MustCompile(`(?i)--.*|\breturn\s+new\s*;|\bnew\s*\.\s*[\pL_"]`)
	// wholeUse matches what is left where a function replaces the row, hands it on, or returns another.
	wholeUse = regexp.MustCompile(`(?i)\b(?:new|return)\b`)
)

// describeTriggers lists what fires for writes to the table or a part of it. A rule or a foreign table may do anything.
func describeTriggers(catalog *sqldb.Catalog, t *sqldb.Table) {
	enabled := "('O', 'A')"
	if t.ChecksOff {
		enabled = "('R', 'A')"
	}
	family := withDescendants("$1::regclass::oid")
	// In tgtype, 1 is FOR EACH ROW, 2 is BEFORE, 4 is INSERT and 16 is UPDATE.
	rows := catalog.Rows(`
		SELECT tgtype & 4 <> 0, tgtype & 16 <> 0, tgtype & 3 = 3, lanname::text, prosrc, pg_get_triggerdef(g.oid)
		FROM pg_trigger g JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang
		WHERE tgrelid IN (`+family+`) AND tgenabled IN `+enabled+` AND (NOT tgisinternal OR tgconstraint = 0 OR tgenabled <> 'O')
		UNION ALL SELECT true, true, true, '', '', '' FROM pg_class c WHERE oid IN (`+family+`)
			AND (relkind NOT IN ('r', 'p') OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled IN `+enabled+`))`, t.SQL)
	t.TriggerList = sqldb.Map(rows, func(r sqldb.TextRow) sqldb.Trigger {
		language, body := r[3], r[4]
		// A built-in function, such as tsvector_update_trigger, sets the columns that its arguments name.
		legible := language == "internal" || language == "plpgsql" && !wholeUse.MatchString(namedUse.ReplaceAllString(body, " "))
		return sqldb.Trigger{OnInsert: r.Bool(0), OnUpdate: r.Bool(1), Before: r.Bool(2), Text: body + "\n" + r[5], Opaque: !legible}
	})
}
