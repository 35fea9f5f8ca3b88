package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// checksOff stops triggers and rules, except those enabled ALWAYS or REPLICA. Foreign keys are triggers too.
const checksOff = "session_replication_role = replica"

const insufficientPrivilege = "42501"

func (c *conn) RefusesChecksOff(ctx context.Context) (string, error) {
	// Statements sent together are one transaction, with which the setting ends.
	err := c.Exec(ctx, "SET LOCAL "+checksOff, "SELECT 1")
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != insufficientPrivilege {
		return "", err
	}
	found, err := sqldb.QueryText(ctx, c, "SELECT quote_ident(current_user), current_setting('server_version_num')::int >= 150000")
	if err != nil {
		return "", err
	}
	const reason = "`checks: after` sets session_replication_role, which this user may not; connect as a superuser"
	if !found[0].Bool(1) {
		return reason + ", or remove the setting", nil
	}
	return fmt.Sprintf("%s, or ask for: GRANT SET ON PARAMETER session_replication_role TO %s;", reason, found[0][0]), nil
}

func (c *conn) DescribeChecksOff(ctx context.Context, t *sqldb.Table) error {
	t.ChecksOff = true
	catalog := sqldb.NewCatalog(ctx, c)
	describeTriggers(catalog, t)
	t.Triggers = len(t.TriggerList) > 0
	found := catalog.Rows(`
		SELECT `+isPlain+`, (SELECT min(conname::text) FROM pg_constraint
			WHERE conrelid IN (`+withDescendants("c.oid")+`) AND contype IN ('p', 'u', 'x') AND condeferrable)
		FROM pg_class c WHERE oid = $1::regclass`, t.SQL)
	for _, r := range found {
		t.Plain = r.Bool(0) && !t.Triggers
		if name := r[1]; name != "" {
			// A trigger enforces such a constraint.
			t.NeedsChecks = fmt.Sprintf("its constraint %q is DEFERRABLE, so under `checks: after` the database would let duplicates in; "+
				"make it NOT DEFERRABLE, or remove the setting", name)
		}
	}
	return catalog.Err
}

// KeyChecks lists each key as it was declared. Its copy for one partition of the parent holds for only some children.
func (c *conn) KeyChecks(ctx context.Context, t *sqldb.Table) ([]sqldb.KeyCheck, error) {
	family := withDescendants("$1::regclass::oid")
	rows, err := sqldb.QueryText(ctx, c, `
		WITH RECURSIVE keys(id, up) AS (
			SELECT oid, conparentid FROM pg_constraint WHERE contype = 'f' AND (conrelid IN (`+family+`) OR confrelid IN (`+family+`))
			UNION SELECT oid, conparentid FROM pg_constraint JOIN keys ON oid = up)
		SELECT k.oid, `+columnNames("conrelid", "own")+`, `+columnNames("confrelid", "target")+`, false,
			row_security_active(conrelid) OR row_security_active(confrelid)
				OR NOT has_column_privilege(conrelid, own, 'SELECT') OR NOT has_column_privilege(confrelid, target, 'SELECT'),
			'', conname, conrelid IN (`+family+`), confmatchtype = 'f',
			(SELECT CASE WHEN relkind <> 'p' THEN 'ONLY ' END FROM pg_class c WHERE c.oid = conrelid),
			(SELECT CASE WHEN relkind <> 'p' THEN 'ONLY ' END FROM pg_class c WHERE c.oid = confrelid),
			(SELECT ' COLLATE ' || p.attcollation::regcollation FROM pg_attribute p, pg_attribute c
				WHERE (p.attrelid, p.attnum, c.attrelid, c.attnum) = (confrelid, target, conrelid, own)
					AND p.attcollation NOT IN (0, c.attcollation) AND c.attcollation <> 0)
		FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY u(own, target, n)
		WHERE k.oid IN (SELECT id FROM keys WHERE up = 0) ORDER BY k.oid, n`, t.SQL)
	var checks []sqldb.KeyCheck
	for _, key := range sqldb.ForeignKeysOf(Dialect, rows) {
		own := rows[:len(key.Columns)]
		rows = rows[len(own):]
		checks = append(checks, sqldb.KeyCheck{
			ForeignKey: key, Outgoing: own[0].Bool(11), MatchFull: own[0].Bool(12),
			ChildRows: own[0][13] + key.Child, ParentRows: own[0][14] + key.Parent, Collations: sqldb.ColumnAt(own, 15),
		})
	}
	return checks, err
}
