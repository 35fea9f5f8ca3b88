package replication

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

// A relation is a wanted table, or one of its partitions and inheriting tables at any depth.
type relation struct {
	OID uint32
	// SQL is the quoted name.
	SQL string
	// Kind is pg_class.relkind.
	Kind string
	// Permanent is false for a table that is unlogged, temporary or of the system.
	Permanent bool
	// Owner is the quoted name of the role, and Owned says that the user has its privileges.
	Owner   string
	Owned   bool
	Columns []column

	shape string
}

type column struct {
	Name      string
	Type      uint32
	Generated bool
	// Identity says that the column is part of a usable replica identity, so that the log has its old value.
	Identity bool
}

func (r relation) holdsRows() bool { return r.Kind != "p" }

func (r relation) column(name string) column {
	if i := slices.IndexFunc(r.Columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return r.Columns[i]
	}
	return column{}
}

// typesStamp changes with the labels of the enums and the fields of the composites that the columns of c are made of.
// The oids of built-in types are below 16384.
const typesStamp = `ARRAY(
	WITH RECURSIVE used(id) AS (
		SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND atttypid >= 16384
		UNION SELECT unnest(
			ARRAY(SELECT refobjid FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = id AND refclassid = classid) ||
			ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = id) AND attnum > 0)) FROM used)
	SELECT concat(ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = id ORDER BY oid),
		ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = id) ORDER BY attnum))
	FROM used ORDER BY id)`

// identityColumns has the numbers of the columns in the index that is the replica identity of c. The server ignores a deferrable one.
const identityColumns = `(SELECT indkey[0:indnkeyatts - 1] FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
	AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END LIMIT 1)`

// relationsQuery selects the relations of each table, and takes no lock on them. Its columns are:
//
//   - n, the table's place from 1, and nested, which is false for the table itself;
//   - shape, from the xmin of catalogue rows. Whatever rewrites values gives a new one to a row of pg_attribute.
//     The row of pg_class is of no use, since it also gets one from TRUNCATE and CREATE INDEX;
//   - fitness, which has whatever else decides whether the log covers the relation;
//   - facts, a relation as JSON.
func relationsQuery(tables []changelog.Table) string {
	roots := sqldb.Map(tables, func(t changelog.Table) string { return postgres.TableNamed(t.Name) })
	return `
		WITH RECURSIVE family(n, member, link) AS (
			SELECT n, root, NULL FROM unnest(ARRAY[` + strings.Join(roots, ", ") + `]::oid[]) WITH ORDINALITY roots(root, n)
			UNION SELECT n, inhrelid, pg_inherits.xmin::text FROM family JOIN pg_inherits ON inhparent = member)
		SELECT n, link IS NOT NULL AS nested, c.oid, link,
			concat_ws(' ', c.oid, link, relrowsecurity,
				ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
				CASE WHEN relrowsecurity THEN ARRAY(SELECT xmin FROM pg_policy WHERE polrelid = c.oid ORDER BY oid) END,
				CASE WHEN link IS NULL THEN ` + typesStamp + ` END) AS shape,
			concat_ws(' ', relkind, relpersistence, relreplident, ` + identityColumns + `) AS fitness,
			json_build_object('OID', c.oid::bigint, 'SQL', ` + qualifiedName + `, 'Kind', relkind, 'Permanent', relpersistence = 'p' AND c.oid >= 16384,
				'Owner', relowner::regrole::text, 'Owned', pg_has_role(relowner, 'USAGE'),
				'Columns', ARRAY(SELECT json_build_object('Name', attname, 'Type', atttypid::bigint, 'Generated', attgenerated <> '',
						'Identity', relreplident = 'f' OR attnum = ANY (` + identityColumns + `::int2[]))
					FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)) AS facts
		FROM family JOIN pg_class c ON c.oid = member`
}

// qualifiedName is the quoted name of c, with its schema.
const qualifiedName = `relnamespace::regnamespace::text || '.' || quote_ident(relname)`

// A survey is what the catalogue says of the wanted tables and of the publication.
type survey struct {
	tables      []surveyed
	publication publication
}

type surveyed struct {
	changelog.Table
	// relations starts with the table itself, and is empty if there is none.
	relations []relation
	// unlogged is as in changelog.Coverage.
	unlogged string
}

func takeSurvey(ctx context.Context, conn sqldb.Conn, name string, tables []changelog.Table) (*survey, error) {
	p, err := readPublication(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	version, err := serverVersion(ctx, conn)
	if err != nil {
		return nil, err
	}
	rows, err := sqldb.QueryText(ctx, conn, "SELECT n, shape, facts FROM ("+relationsQuery(tables)+") r ORDER BY nested, oid, link")
	if err != nil {
		return nil, err
	}
	s := &survey{publication: p, tables: sqldb.Map(tables, func(t changelog.Table) surveyed { return surveyed{Table: t} })}
	for _, row := range rows {
		r := relation{shape: row[1]}
		if err := json.Unmarshal([]byte(row[2]), &r); err != nil {
			return nil, err
		}
		table := &s.tables[row.Int(0)-1]
		table.relations = append(table.relations, r)
	}
	for i := range s.tables {
		s.tables[i].unlogged = s.tables[i].whyUnlogged(version)
	}
	return s, nil
}

// serverVersion returns a number such as 150013 for 15.13.
func serverVersion(ctx context.Context, conn sqldb.Conn) (int64, error) {
	return sqldb.QueryInt(ctx, conn, "SHOW server_version_num")
}

// whyUnlogged is empty only if publishing the relations leaves the application's writes working, and the log has their keys.
func (t surveyed) whyUnlogged(version int64) string {
	if len(t.relations) == 0 {
		return "there is no table " + t.Name
	}
	root := t.relations[0]
	for _, r := range t.relations {
		switch {
		case r.Kind != "r" && r.Kind != "p":
			return r.SQL + " is a view, a foreign table or the like, whose rows are not in the log"
		case !r.Permanent && r.holdsRows():
			return fmt.Sprintf("%[1]s is an unlogged, temporary or system table; for an unlogged one, run: ALTER TABLE %[1]s SET LOGGED;", r.SQL)
		}
	}
	for _, name := range t.Key {
		if root.column(name).Name == "" {
			return fmt.Sprintf("%s has no column %s", root.SQL, name)
		}
	}
	var fixes []string
	for _, r := range t.relations {
		if !r.holdsRows() {
			continue
		}
		if i := slices.IndexFunc(t.Key, func(name string) bool { return r.column(name).Generated }); i >= 0 {
			return fmt.Sprintf("the column %s of %s is generated, so the log leaves it out; identify rows by other columns", t.Key[i], r.SQL)
		}
		hasKey := slices.ContainsFunc(r.Columns, func(c column) bool { return c.Identity }) &&
			!slices.ContainsFunc(t.Key, func(name string) bool { return !r.column(name).Identity })
		// From version 18, updates of a published table fail if its identity has a generated column, as FULL would.
		if version >= 180000 && slices.ContainsFunc(r.Columns, func(c column) bool { return c.Generated && (c.Identity || !hasKey) }) {
			return fmt.Sprintf("%[1]s needs a replica identity that has the key and no generated column; "+
				"make such a unique index, and run: ALTER TABLE %[1]s REPLICA IDENTITY USING INDEX its_name;", r.SQL)
		}
		if !hasKey {
			fixes = append(fixes, "ALTER TABLE "+r.SQL+" REPLICA IDENTITY FULL;")
		}
	}
	if len(fixes) > 0 {
		return fmt.Sprintf("%s has no replica identity that tells which row is updated or deleted by its key; run: %s", root.SQL, strings.Join(fixes, " "))
	}
	return ""
}

// logged lists the relations that belong in the publication. A partitioned table is not among them,
// since that would also publish its future partitions, which may have no replica identity.
func (s *survey) logged() (relations []relation) {
	seen := map[uint32]bool{}
	for _, t := range s.tables {
		for _, r := range t.relations {
			if t.unlogged == "" && r.holdsRows() && !seen[r.OID] {
				relations, seen[r.OID] = append(relations, r), true
			}
		}
	}
	return relations
}

func (s *survey) coverage(ctx context.Context, conn sqldb.Conn) ([]changelog.Coverage, error) {
	coverage := make([]changelog.Coverage, len(s.tables))
	for i, t := range s.tables {
		if t.unlogged != "" {
			coverage[i].Unlogged = t.unlogged
			continue
		}
		described, err := conn.Describe(ctx, t.Name)
		if errors.Is(err, sqldb.ErrNoTable) {
			return nil, alteredMeanwhile()
		}
		if err != nil {
			return nil, err
		}
		key := described.ColumnsNamed(t.Key)
		if slices.Contains(key, nil) {
			return nil, alteredMeanwhile()
		}
		shapes := sqldb.Map(t.relations, func(r relation) string { return r.shape })
		coverage[i] = changelog.Coverage{Key: key, Shape: item.HashText(strings.Join(shapes, "\n")).String()}
	}
	return coverage, nil
}

func alteredMeanwhile() error {
	return &retry.Transient{Err: errors.New("a table was altered while its log was being opened")}
}
