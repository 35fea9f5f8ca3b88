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
	d.cache.expire()
	var findings []string
	err := d.withTable(ctx, func(conn sqldb.Conn, table *sqldb.Table) (err error) {
		findings, err = d.findings(ctx, conn, table, sample)
		return err
	})
	switch {
	case isMissing(err) && len(sample) == 0:
		return fmt.Errorf("%s has no table %q; once there are mapped records, this suggests one that fits them", d.target.Address, d.config.Table)
	case errors.Is(err, sqldb.ErrNoFile):
		return fmt.Errorf("%s does not exist; correct the path, or create the file by running this in `sqlite3 %[1]s`:\n\n%s", d.target.Path, d.createTable(ctx, sample))
	case errors.Is(err, sqldb.ErrNoTable):
		return fmt.Errorf("%s has no table %q; correct the name, or create one that fits the mapped records:\n\n%s", d.target.Address, d.config.Table, d.createTable(ctx, sample))
	case err != nil:
		return err
	case len(findings) > 0:
		return d.notReady(findings)
	default:
		return nil
	}
}

// findings lists, each with its remedy, what would keep records like the sample out of the table.
func (d *destination) findings(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, sample []item.Object) ([]string, error) {
	fields := fieldsOf(sample)
	findings := slices.Concat(d.tableFindings(table), d.fieldFindings(table, fields, sample))
	_, err := conn.Referrers(ctx, table)
	if hidden, ok := errors.AsType[*sqldb.HiddenKeys](err); ok {
		findings = append(findings, hidden.Error())
	} else if err != nil {
		return nil, err
	}
	unchecked, err := d.checksOffFindings(ctx, conn, table)
	if err != nil {
		return nil, err
	}
	findings = append(findings, unchecked...)
	privileges, err := conn.MissingPrivileges(ctx, table, fields)
	if err != nil || len(privileges) > 0 {
		// requiredColumnFindings reads the table, which the user may not be allowed to.
		return append(findings, privileges...), err
	}
	required, err := requiredColumnFindings(ctx, conn, table, fields)
	return append(findings, required...), err
}

func (d *destination) notReady(findings []string) error {
	return fmt.Errorf("table %q in %s is not ready:\n  - %s", d.config.Table, d.target.Address, strings.Join(findings, "\n  - "))
}

func fieldsOf(sample []item.Object) []string {
	fields := item.Object{}
	for _, record := range sample {
		maps.Copy(fields, record)
	}
	return slices.Sorted(maps.Keys(fields))
}

// tableFindings lists what rules out any transaction, whatever the records.
func (d *destination) tableFindings(table *sqldb.Table) (findings []string) {
	if table.NoTransactions != "" {
		findings = append(findings, table.NoTransactions)
	}
	if table.NeedsChecks != "" {
		findings = append(findings, table.NeedsChecks)
	}
	if d.config.Keyless {
		return append(findings, d.keylessFindings(table)...)
	}
	key := d.env.Key
	for i, name := range slices.Concat(key, d.env.Match) {
		if table.Column(name) != nil {
			continue
		}
		setting, hint := "match", fmt.Sprintf("did you mean %q?", suggest.Nearest(name, sqldb.Names(table.Columns)))
		if i < len(key) {
			setting = "key"
			if table.Primary != nil {
				hint = fmt.Sprintf("its primary key would be `key: [%s]`", strings.Join(table.Primary, ", "))
			}
		}
		findings = append(findings, fmt.Sprintf("it has no column %q, which `%s` names; %s", name, setting, hint))
	}
	dialect, columns := table.Dialect, table.ColumnsNamed(key)
	if slices.Contains(columns, nil) {
		return findings
	}
	if !table.IsUnique(key) {
		indexed := strings.Join(sqldb.Map(columns, dialect.IndexColumn), ", ")
		findings = append(findings, fmt.Sprintf("no unique index covers the key (%s), so one key could name several rows; set `keyless` if rows may repeat, or add one with: CREATE UNIQUE INDEX %s ON %s (%s);",
			strings.Join(key, ", "), dialect.Quote(table.Name+"_"+strings.Join(key, "_")+"_unique"), table.SQL, indexed))
	}
	// Only with RETURNING can we learn a key that a default or a trigger has set.
	triggerMaySet := table.Triggers && dialect.Traits().TriggersSetKeys
	assigned := func(c *sqldb.Column) bool {
		return c.AutoIncrement || table.Returning && (c.HasDefault || triggerMaySet)
	}
	if d.config.Generated && !slices.ContainsFunc(columns, assigned) {
		findings = append(findings, fmt.Sprintf("`generated` is set, but the database does not assign (%s); declare it as %s, or map the key and remove `generated`",
			strings.Join(key, ", "), dialect.Traits().GeneratedKeyType))
	}
	return findings
}

// fieldFindings lists the fields that the table has no place for.
func (d *destination) fieldFindings(table *sqldb.Table, fields []string, sample []item.Object) (findings []string) {
	for _, name := range slices.Sorted(maps.Keys(d.config.Bytes)) {
		if table.Column(name) == nil && !slices.Contains(fields, name) {
			findings = append(findings, fmt.Sprintf("it has no column %q, which `bytes` names; did you mean %q?", name, suggest.Nearest(name, sqldb.Names(table.Columns))))
		}
	}
	for _, name := range fields {
		c := table.Column(name)
		nearest := suggest.Nearest(name, sqldb.Names(table.Columns))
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

// requiredColumnFindings lists the columns that an insert needs and the fields lack. A table that has rows may
// only be getting updates, which need no such column.
func requiredColumnFindings(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, fields []string) (findings []string, err error) {
	for _, c := range table.Columns {
		if c.NotNull && !c.HasDefault && !c.Computed && !slices.Contains(fields, c.Name) && !triggerMayFill(table, c, true, false) {
			finding := fmt.Sprintf("column %q is NOT NULL and has no default, but the records lack it; add it to `map`, or give it a default", c.Name)
			if table.ChecksOff && !table.Triggers {
				finding += "; if a trigger is to fill it, remove `checks: after`"
			}
			findings = append(findings, finding)
		}
	}
	if len(findings) == 0 || len(fields) == 0 {
		return nil, nil
	}
	if empty, err := isEmpty(ctx, conn, table); err != nil || !empty {
		return nil, err
	}
	return findings, nil
}
