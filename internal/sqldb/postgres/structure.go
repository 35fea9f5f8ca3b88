package postgres

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// userSchemas selects the schemas that are not the server's own. own is empty for the default one.
const userSchemas = `(SELECT oid AS nsp, nullif(nspname, current_schema()) AS own FROM pg_namespace
	WHERE nspname !~ '^pg_' AND nspname <> 'information_schema') s`

// notFromExtension is true of the row of a catalogue with this alias, unless an extension has made it.
func notFromExtension(alias string) string {
	return fmt.Sprintf("NOT EXISTS (SELECT FROM pg_depend WHERE classid = %[1]s.tableoid AND objid = %[1]s.oid AND deptype = 'e')", alias)
}

// needsOf selects, as JSON, the ids of the objects that the matching rows d of pg_depend point at.
// An array type stands for its elements' type, and a member of an extension for the extension.
func needsOf(condition string) string {
	return `(SELECT json_agg(DISTINCT coalesce(
			(SELECT pg_describe_object(e.refclassid, e.refobjid, 0) FROM pg_depend e WHERE e.classid = d.refclassid AND e.objid = needed AND e.deptype = 'e'),
			pg_describe_object(d.refclassid, needed, 0)))
		FROM pg_depend d, coalesce((SELECT typelem FROM pg_type
			WHERE tableoid = d.refclassid AND oid = d.refobjid AND typinput = 'array_in'::regproc), d.refobjid) needed
		WHERE (` + condition + `) AND d.deptype = 'n' AND d.refobjid >= 16384
			AND d.refclassid NOT IN ('pg_namespace'::regclass, 'pg_constraint'::regclass)
			AND NOT EXISTS (SELECT FROM pg_class WHERE tableoid = d.refclassid AND oid = d.refobjid AND relkind <> 'S'))`
}

// needsOfRow is needsOf for the row of a catalogue with this alias.
func needsOfRow(alias string) string {
	return needsOf(fmt.Sprintf("d.classid = %[1]s.tableoid AND d.objid = %[1]s.oid", alias))
}

func jsonStrings(text string) (list []string) {
	_ = json.Unmarshal([]byte(text), &list) // NULL gives none.
	return list
}

func namesOf(rows []sqldb.TextRow) []schema.Name {
	return sqldb.Map(rows, func(r sqldb.TextRow) schema.Name { return schema.Name{Schema: r[0], Name: r[1]} })
}

func (d dialect) ReadDatabase(catalog *sqldb.Catalog) *schema.Database {
	db := &schema.Database{Dialect: d, Product: ddlSyntax.Product, SkipsTriggers: true}
	// The server then qualifies every name outside the default schema.
	catalog.Rows(`SELECT set_config('search_path', coalesce(quote_ident(current_schema()), ''), true), set_config('standard_conforming_strings', 'on', true)`)
	catalog.Rows(`DO $$ BEGIN SET LOCAL session_replication_role = replica; EXCEPTION WHEN insufficient_privilege THEN END $$`)
	for _, r := range catalog.Rows(`SELECT concat(pg_postmaster_start_time(), current_database()), current_schema(), current_setting('session_replication_role') = 'replica'`) {
		db.ID, db.DefaultSchema, db.SkipsChecks = r[0], r[1], r.Bool(2)
	}
	db.Partitions = readPartitions(catalog)
	tables := `SELECT own, relname FROM pg_class c JOIN ` + userSchemas + ` ON nsp = relnamespace WHERE `
	db.Tables = namesOf(catalog.Rows(tables + `relkind IN ('r', 'p') AND NOT relispartition AND ` + notFromExtension("c") + ` ORDER BY own NULLS FIRST, relname`))
	db.Taken = namesOf(catalog.Rows(tables + `true UNION SELECT own, typname FROM pg_type JOIN ` + userSchemas + ` ON nsp = typnamespace WHERE typinput <> 'array_in'::regproc`))
	// In tgtype, 1 is FOR EACH ROW, 2 is BEFORE, 4 is INSERT and 16 is UPDATE.
	db.Rewriting = namesOf(catalog.Rows(tables + `EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'O' AND tgtype & 3 = 3 AND tgtype & 20 <> 0)`))
	db.Collations = sqldb.ColumnAt(catalog.Rows(`SELECT oid::regcollation FROM pg_collation`), 0)
	db.Objects = readObjects(catalog)
	db.Notes = schema.NotesByKind(catalog.Rows(`
		SELECT CASE relkind WHEN 'v' THEN 'views' WHEN 'm' THEN 'materialized views' ELSE 'foreign tables' END, c.oid::regclass::text
		FROM pg_class c JOIN ` + userSchemas + ` ON nsp = relnamespace WHERE relkind IN ('v', 'm', 'f') AND NOT relispartition AND ` + notFromExtension("c") + `
		UNION SELECT 'routines', p.oid::regproc::text FROM pg_proc p JOIN ` + userSchemas + ` ON nsp = pronamespace
		WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype IN ('e', 'i'))
		UNION SELECT 'triggers', tgname || ' on ' || tgrelid::regclass FROM pg_trigger WHERE NOT tgisinternal
		UNION SELECT 'event triggers', evtname::text FROM pg_event_trigger
		UNION SELECT 'rules', rulename || ' on ' || ev_class::regclass FROM pg_rewrite WHERE rulename <> '_RETURN' AND oid >= 16384
		UNION SELECT 'policies', polname || ' on ' || polrelid::regclass FROM pg_policy
		UNION SELECT 'row security', oid::regclass::text FROM pg_class WHERE relrowsecurity
		UNION SELECT 'large objects', count(*)::text FROM pg_largeobject_metadata HAVING count(*) > 0
		ORDER BY 1, 2`))
	return db
}

func readPartitions(catalog *sqldb.Catalog) map[schema.Name][]schema.Name {
	partitions := map[schema.Name][]schema.Name{}
	named := `(SELECT c.oid, own, relname, relispartition FROM pg_class c JOIN ` + userSchemas + ` ON nsp = relnamespace WHERE relkind IN ('r', 'p'))`
	rows := catalog.Rows(`SELECT root.own, root.relname, part.own, part.relname FROM ` + named + ` part
		JOIN ` + named + ` root ON root.oid = pg_partition_root(part.oid) WHERE part.relispartition`)
	for i, root := range namesOf(rows) {
		partitions[root] = append(partitions[root], schema.Name{Schema: rows[i][2], Name: rows[i][3]})
	}
	return partitions
}

// nextOfSequence selects the value that the sequence q of pg_sequence gives next, or NULL if this user may not know.
// A sequence that has given none since setval shows its value only in its own row.
const nextOfSequence = `CASE WHEN has_sequence_privilege(q.seqrelid, 'SELECT')
	AND (SELECT has_schema_privilege(relnamespace, 'USAGE') AND relpersistence <> 't' FROM pg_class WHERE oid = q.seqrelid) THEN (
	SELECT greatest(least((xpath('//n/text()', next))[1]::text::numeric, q.seqmax), q.seqmin)
	FROM query_to_xml(format('SELECT last_value::numeric + is_called::int * %s AS n FROM %s', q.seqincrement, q.seqrelid::regclass), false, true, '') next) END`

// hasOwnMaximum is true if the sequence q ends before its type does.
const hasOwnMaximum = `seqmax::numeric + 1 <> 2::numeric ^ (8 * (SELECT typlen FROM pg_type WHERE oid = seqtypid) - 1)`

// sequenceOptions selects the options of the sequence q that differ from the defaults.
const sequenceOptions = `concat_ws(' ', 'START WITH ' || coalesce(next, seqstart), 'INCREMENT BY ' || nullif(seqincrement, 1),
	'MINVALUE ' || CASE WHEN seqmin <> 1 OR seqincrement < 0 THEN seqmin END,
	'MAXVALUE ' || CASE WHEN ` + hasOwnMaximum + ` THEN seqmax END,
	'CACHE ' || nullif(seqcache, 1), CASE WHEN seqcycle THEN 'CYCLE' END)`

// sequenceWithNext is the q for one oid. It reads no other sequence.
func sequenceWithNext(oid string) string {
	return `LATERAL (SELECT *, ` + nextOfSequence + ` AS next FROM pg_sequence q WHERE seqrelid = ` + oid + `) q`
}

func readObjects(catalog *sqldb.Catalog) map[string]*schema.Object {
	objects := map[string]*schema.Object{}
	rows := catalog.Rows(`
		SELECT pg_describe_object(x.tableoid, x.oid, 0), 'extension', own, extname::text,
			format('CREATE EXTENSION %I', extname) || coalesce(' SCHEMA ' || quote_ident(own), ''), ` + needsOfRow("x") + `
		FROM pg_extension x JOIN pg_namespace n ON n.oid = extnamespace LEFT JOIN ` + userSchemas + ` ON nsp = extnamespace WHERE extname <> 'plpgsql'
		UNION ALL
		SELECT pg_describe_object(c.tableoid, c.oid, 0), 'sequence', own, relname::text,
			format('CREATE SEQUENCE %s AS %s %s', c.oid::regclass, seqtypid::regtype, ` + sequenceOptions + `), NULL
		FROM pg_class c JOIN ` + userSchemas + ` ON nsp = relnamespace, ` + sequenceWithNext("c.oid") + `
		WHERE relkind = 'S' AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype IN ('e', 'i'))
		UNION ALL
		SELECT pg_describe_object(t.tableoid, t.oid, 0), CASE typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN 'domain' ELSE 'type' END, own, typname::text,
			CASE typtype
			WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
				(SELECT string_agg('''' || replace(enumlabel, '''', '''''') || '''', ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
			WHEN 'd' THEN concat_ws(' ', 'CREATE DOMAIN', t.oid::regtype, 'AS', format_type(typbasetype, typtypmod),
				(SELECT 'COLLATE ' || t.typcollation::regcollation FROM pg_type b WHERE b.oid = t.typbasetype AND b.typcollation <> t.typcollation),
				'DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN 'NOT NULL' END)
			WHEN 'r' THEN (SELECT format('CREATE TYPE %s AS RANGE (subtype = %s)', t.oid::regtype, rngsubtype::regtype) FROM pg_range WHERE rngtypid = t.oid)
			ELSE format('CREATE TYPE %s AS (%s)', t.oid::regtype, (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
				FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped))
			END,
			` + needsOf("d.classid = t.tableoid AND d.objid = t.oid OR d.classid = 'pg_class'::regclass AND d.objid = t.typrelid") + `
		FROM pg_type t JOIN ` + userSchemas + ` ON nsp = typnamespace
		WHERE (typtype IN ('e', 'd', 'r') OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c') AND ` + notFromExtension("t"))
	for _, r := range rows {
		objects[r[0]] = &schema.Object{Kind: r[1], Name: schema.Name{Schema: r[2], Name: r[3]}, Definition: schema.Definition{SQL: r[4], Needs: jsonStrings(r[5])}}
	}
	addDomainChecks(catalog, objects)
	return objects
}

// addDomainChecks leaves out a check that calls a routine, so that the domain can still be created.
func addDomainChecks(catalog *sqldb.Catalog, objects map[string]*schema.Object) {
	rows := catalog.Rows(`
		SELECT pg_describe_object('pg_type'::regclass, contypid, 0), conname, pg_get_constraintdef(k.oid, true), ` + needsOfRow("k") + `, convalidated
		FROM pg_constraint k WHERE contype = 'c' AND contypid <> 0 ORDER BY conname`)
	for _, r := range rows {
		domain, needs := objects[r[0]], jsonStrings(r[3])
		carried := r.Bool(4)
		for _, id := range needs {
			carried = carried && strings.HasPrefix(id, "extension ")
		}
		switch {
		case domain == nil:
		case carried:
			domain.SQL, domain.Needs = domain.SQL+" CONSTRAINT "+Dialect.Quote(r[1])+" "+r[2], append(domain.Needs, needs...)
		default:
			domain.Notes = append(domain.Notes, r[0]+": "+r[2])
		}
	}
}
