package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

// tables are the wanted ones, and those whose changes can cascade to them.
type tables struct {
	coverage []changelog.Coverage
	// logged lists the indexes of coverage that are not Unlogged.
	logged      []int
	byName      map[[2]string]*table
	ignoresCase bool
}

type table struct {
	schema, name string
	// engine is empty for a view, and for a table that is missing or hidden.
	engine    string
	versioned bool
	// hidden says that the user may not see the whole definition.
	hidden  bool
	columns []column
	// keys has one for each time that the table is wanted and logged.
	keys []key

	parents, children []*reference
	// These list the wanted tables that a cascade can reach: from a delete, from an update of a column, and from either.
	onDelete    []int
	onUpdate    map[int][]int
	descendants []int

	// settledTypes are the last types in the log that made Read look at the catalogue again.
	settledTypes []byte
}

type key struct {
	// index is that of the coverage.
	index int
	parts []keyPart
}

type keyPart struct {
	column   int
	computed bool
	text     formatter
}

func (t *table) sql() string { return sqldb.Qualify(mysql.Dialect, t.schema, t.name) }

func (t *table) indexes() []int { return sqldb.Map(t.keys, func(k key) int { return k.index }) }

func (t *table) columnNamed(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

func (ts *tables) fold(name string) string {
	if ts.ignoresCase {
		return strings.ToLower(name)
	}
	return name
}

func (ts *tables) find(schema, name string) *table {
	return ts.byName[[2]string{ts.fold(schema), ts.fold(name)}]
}

// A describer reads tables from the catalogue.
type describer struct {
	*tables
	conn     sqldb.Conn
	catalog  *sqldb.Catalog
	settings settings
}

func describeTables(ctx context.Context, conn sqldb.Conn, found settings, wanted []changelog.Table) (*tables, error) {
	ts := &tables{byName: map[[2]string]*table{}, ignoresCase: found["lower_case_table_names"] != "0"}
	d := describer{tables: ts, conn: conn, catalog: sqldb.NewCatalog(ctx, conn), settings: found}
	for index, want := range wanted {
		coverage, err := d.cover(ctx, index, want)
		if err := errors.Join(err, d.catalog.Err); err != nil {
			return nil, fmt.Errorf("describe %s: %w", want.Name, err)
		}
		ts.coverage = append(ts.coverage, coverage)
		if coverage.Unlogged == "" {
			ts.logged = append(ts.logged, index)
		}
	}
	for _, t := range ts.byName {
		t.traceCascades()
	}
	return ts, nil
}

func unlogged(format string, args ...any) (changelog.Coverage, error) {
	return changelog.Coverage{Unlogged: fmt.Sprintf(format, args...)}, nil
}

func (d describer) cover(ctx context.Context, index int, want changelog.Table) (changelog.Coverage, error) {
	described, err := d.conn.Describe(ctx, want.Name)
	if errors.Is(err, sqldb.ErrNoTable) {
		d.awaitTable(want.Name)
		return unlogged("it does not exist, or the user may not read it")
	}
	if err != nil {
		return changelog.Coverage{}, err
	}
	t := d.table(described.Schema, described.Name)
	if reason := t.whyUnlogged(); reason != "" {
		return unlogged("%s", reason)
	}
	if hidden := t.hiddenAncestor(map[*table]bool{}); hidden != nil {
		account, err := mysql.Account(ctx, d.conn)
		reason := "the user cannot see the columns and foreign keys of %s, on which its changes depend; ask for: GRANT SELECT ON %[1]s TO %s;"
		return changelog.Coverage{Unlogged: fmt.Sprintf(reason, hidden.sql(), account)}, err
	}
	if len(want.Key) == 0 {
		return unlogged("it has no key")
	}
	k := key{index: index}
	for _, name := range want.Key {
		at := t.columnNamed(name)
		if at < 0 || described.Column(name) == nil {
			return unlogged("it has no column %s", name)
		}
		c := t.columns[at]
		text := d.formatter(c, described.Column(name))
		if text == nil {
			return unlogged("the log does not give its column %s, of type %s, exactly; choose another key", name, strings.TrimSpace(c.fullType+" "+c.charset))
		}
		k.parts = append(k.parts, keyPart{column: at, computed: c.expression != "", text: text})
	}
	t.keys = append(t.keys, k)
	return changelog.Coverage{Key: described.ColumnsNamed(want.Key), Shape: item.HashText(fmt.Sprint(t.sql(), t.columns)).String()}, nil
}

// awaitTable adds a missing table under each reading of its name, so that Read notices when it is created.
func (d describer) awaitTable(name string) {
	for _, r := range d.catalog.Rows("SELECT DATABASE()") {
		d.table(r[0], name)
	}
	if schema, rest, _ := strings.Cut(name, "."); schema != "" && rest != "" {
		d.table(schema, rest)
	}
}

func (t *table) whyUnlogged() string {
	switch {
	case t.engine == "":
		return "it is a view"
	case t.engine != "InnoDB":
		return fmt.Sprintf("its engine is %s, whose rows a snapshot may not show as the log has them; change it with: ALTER TABLE %s ENGINE = InnoDB;", t.engine, t.sql())
	case t.versioned:
		return "it is system-versioned, and the log does not tell its rows from their history"
	}
	for _, c := range t.columns {
		if c.hasOwnFormat() {
			return fmt.Sprintf("its column %s, of type %s, is logged in a form that jetferry cannot read", c.name, c.fullType)
		}
	}
	return ""
}

// table describes a table once, and with it all that can cascade to it.
func (d describer) table(schema, name string) *table {
	if t := d.find(schema, name); t != nil {
		return t
	}
	t := &table{schema: schema, name: name}
	d.byName[[2]string{d.fold(schema), d.fold(name)}] = t
	for _, r := range d.catalog.Rows(`
		SELECT engine, table_type = 'SYSTEM VERSIONED' FROM information_schema.tables WHERE table_schema = ? AND table_name = ?`, schema, name) {
		t.engine, t.versioned = r[0], r.Bool(1)
	}
	t.columns = readColumns(d.catalog, t)
	d.addParents(t)
	return t
}
