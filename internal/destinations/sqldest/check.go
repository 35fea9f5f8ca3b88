package sqldest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/suggest"
)

func (d *destination) Check(ctx context.Context, sample []item.Object) error {
	d.doubt()
	var findings []string
	err := d.borrow(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil {
			return err
		}
		written := fieldsOf(sample)
		findings = slices.Concat(d.unsafe(table), d.misfits(table, written, sample))
		_, err = conn.Referrers(ctx, table)
		if hidden, ok := errors.AsType[*sqldb.HiddenKeys](err); ok {
			findings = append(findings, hidden.Error())
		} else if err != nil {
			return err
		}
		if table.Dialect == sqldb.Postgres {
			lacking, err := privileges(ctx, conn, table, written)
			if findings = append(findings, lacking...); err != nil || len(lacking) > 0 {
				return err
			}
		}
		unfilled, err := d.unfilled(ctx, conn, table, written)
		findings = append(findings, unfilled...)
		return err
	})
	switch {
	case isMissing(err) && len(sample) == 0:
		return fmt.Errorf("%s has no table %q; once there are mapped records, this suggests one that fits them", d.target.Address, d.settings.Table)
	case errors.Is(err, sqldb.ErrNoFile):
		return fmt.Errorf("%s does not exist; correct the path, or create the file by running this in `sqlite3 %[1]s`:\n\n%s", d.target.Path, d.createTable(sample))
	case errors.Is(err, sqldb.ErrNoTable):
		return fmt.Errorf("%s has no table %q; correct the name, or create one that fits the mapped records:\n\n%s", d.target.Address, d.settings.Table, d.createTable(sample))
	case err != nil:
		return err
	case len(findings) > 0:
		return d.report(findings)
	default:
		return nil
	}
}

func (d *destination) report(findings []string) error {
	return fmt.Errorf("table %q in %s is not ready:\n  - %s", d.settings.Table, d.target.Address, strings.Join(findings, "\n  - "))
}

func fieldsOf(sample []item.Object) []string {
	fields := map[string]bool{}
	for _, record := range sample {
		for name := range record {
			fields[name] = true
		}
	}
	return slices.Sorted(maps.Keys(fields))
}

// isUnique reports whether at most one row can have given values in these columns.
func isUnique(table *sqldb.Table, columns []string) bool {
	return slices.ContainsFunc(table.Unique, func(index []string) bool {
		return !slices.ContainsFunc(index, func(name string) bool { return !slices.Contains(columns, name) })
	})
}

// unsafe finds what rules out any transaction, whatever the records.
func (d *destination) unsafe(table *sqldb.Table) (findings []string) {
	if table.Engine != "" {
		findings = append(findings, fmt.Sprintf("its engine, %s, has no transactions, so a crash could leave rows that nothing tracks; change it with: ALTER TABLE %s ENGINE = InnoDB;", table.Engine, table.SQL))
	}
	key, complete := d.env.Key, true
	for i, name := range slices.Concat(key, d.env.Match) {
		if table.Column(name) != nil {
			continue
		}
		setting, hint := "match", fmt.Sprintf("did you mean %q?", suggest.Nearest(name, table.Names()))
		if i < len(key) {
			if setting, complete = "key", false; table.Primary != nil {
				hint = fmt.Sprintf("its primary key would be `key: [%s]`", strings.Join(table.Primary, ", "))
			}
		}
		findings = append(findings, fmt.Sprintf("it has no column %q, which `%s` names; %s", name, setting, hint))
	}
	if !complete {
		return findings
	}
	if !isUnique(table, key) {
		findings = append(findings, fmt.Sprintf("no unique index covers the key (%s), so one key could name several rows; add one with: CREATE UNIQUE INDEX %s ON %s (%s);",
			strings.Join(key, ", "), table.Dialect.Quote(table.Name+"_"+strings.Join(key, "_")+"_unique"), table.SQL, indexed(columnsOf(table, key))))
	}
	assigns := func(c *sqldb.Column) bool {
		return c.Counter || table.Returning && (c.Filled || table.Triggers && c.Dialect != sqldb.SQLite)
	}
	if d.settings.Generated && !slices.ContainsFunc(columnsOf(table, key), assigns) {
		findings = append(findings, fmt.Sprintf("`generated` is set, but the database does not assign (%s); declare it as %s, or map the key and remove `generated`",
			strings.Join(key, ", "), counterTypes[table.Dialect]))
	}
	return findings
}

// indexed lists columns for an index. MySQL indexes only the start of a TEXT or BLOB.
func indexed(columns []*sqldb.Column) string {
	return list(columns, ", ", func(c *sqldb.Column, name string, _ int) string {
		if c.Dialect == sqldb.MySQL && (strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob")) {
			return name + "(255)"
		}
		return name
	})
}

// misfits finds fields that the table has no place for.
func (d *destination) misfits(table *sqldb.Table, written []string, sample []item.Object) (findings []string) {
	for _, name := range slices.Sorted(maps.Keys(d.settings.Bytes)) {
		if table.Column(name) == nil && !slices.Contains(written, name) {
			findings = append(findings, fmt.Sprintf("it has no column %q, which `bytes` names; did you mean %q?", name, suggest.Nearest(name, table.Names())))
		}
	}
	for _, name := range written {
		c := table.Column(name)
		nearest := suggest.Nearest(name, table.Names())
		switch {
		case c != nil && c.Computed && !slices.Contains(d.env.Key, name):
			findings = append(findings, fmt.Sprintf("column %q is computed by the database; leave it out of `map`", name))
		case c != nil:
		case strings.EqualFold(nearest, name):
			findings = append(findings, fmt.Sprintf("it has no column %q, but has %q; spell it that way in `map`", name, nearest))
		default:
			findings = append(findings, fmt.Sprintf("it has no column %q (the nearest is %q); leave the field out of `map`, or add it with: ALTER TABLE %s ADD COLUMN %s %s;",
				name, nearest, table.SQL, table.Dialect.Quote(name), columnType(table.Dialect, name, sample, false)))
		}
	}
	return findings
}

// unfilled finds columns without which no row can be inserted. A table that has rows may
// only be getting updates, which need no such column.
func (d *destination) unfilled(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, written []string) (findings []string, err error) {
	for _, c := range table.Columns {
		if c.NotNull && !c.Filled && !c.Computed && !slices.Contains(written, c.Name) {
			findings = append(findings, fmt.Sprintf("column %q is NOT NULL and has no default, but the records lack it; add it to `map`, or give it a default", c.Name))
		}
	}
	if len(findings) == 0 || len(written) == 0 || table.Triggers {
		return nil, nil
	}
	if rows, err := sqldb.Texts(ctx, conn, "SELECT 1 FROM "+table.SQL+" LIMIT 1"); err != nil || len(rows) > 0 {
		return nil, err
	}
	return findings, nil
}
