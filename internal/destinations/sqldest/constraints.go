package sqldest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// ChecksAfter implements connector.Relational.
func (c *Config) ChecksAfter() bool { return c.Checks == "after" }

// tableID gives the connector.Constraints.Table of a quoted name.
func (d *destination) tableID(quoted string) string {
	return cmp.Or(d.target.Path, d.target.Address) + " " + quoted
}

// Constraints implements connector.Constrained.
func (d *destination) Constraints(ctx context.Context) (constraints connector.Constraints, _ error) {
	var findings []string
	err := d.withConn(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil && !isMissing(err) {
			return err
		}
		findings, err = d.checksOffFindings(ctx, conn, table)
		if err != nil || table == nil {
			return err
		}
		if table.NeedsChecks != "" {
			findings = append(findings, table.NeedsChecks)
		}
		constraints.Table, constraints.Key = d.tableID(table.SQL), d.env.Key
		constraints.Parents, err = d.parents(ctx, conn, table)
		return err
	})
	switch {
	case len(findings) > 0:
		return constraints, d.notReady(findings)
	case isMissing(err):
		return constraints, nil
	}
	return constraints, err
}

// checksOffFindings lists what keeps the user from switching the checks off, or from validating the keys.
// table is nil if it is yet to be created.
func (d *destination) checksOffFindings(ctx context.Context, conn sqldb.Conn, table *sqldb.Table) (findings []string, _ error) {
	if !d.config.ChecksAfter() {
		return nil, nil
	}
	refusal, err := conn.RefusesChecksOff(ctx)
	if refusal != "" {
		findings = append(findings, refusal)
	}
	if err != nil || table == nil {
		return findings, err
	}
	keys, err := conn.KeyChecks(ctx, table)
	if hidden, ok := errors.AsType[*sqldb.HiddenKeys](err); ok {
		return append(findings, "`checks: after` cannot validate keys that are hidden from this user; ask for: "+hidden.Grant), nil
	}
	for _, key := range keys {
		if key.Hidden {
			findings = append(findings, cannotValidate(key).Error())
		}
	}
	return findings, err
}

func cannotValidate(key sqldb.KeyCheck) error {
	return fmt.Errorf("`checks: after` cannot validate the foreign key from %s to %s, since this user cannot read all their rows; "+
		"ask for SELECT on both with no row security, or remove the setting", key.Child, key.Parent)
}

func (d *destination) parents(ctx context.Context, conn sqldb.Conn, table *sqldb.Table) (parents []connector.ParentTable, _ error) {
	blocks := func(key sqldb.ForeignKey) bool { return needsParentFirst(table, key) }
	empty := false
	if slices.ContainsFunc(table.ForeignKeys, blocks) && !table.HidesRows {
		var err error
		empty, err = isEmpty(ctx, conn, table)
		if err != nil {
			return nil, err
		}
	}
	for _, key := range table.ForeignKeys {
		parents = append(parents, connector.ParentTable{Table: d.tableID(key.Parent), Key: describeKey(key), Blocks: empty && blocks(key)})
	}
	if table.PartitionKey == nil {
		return parents, nil
	}
	// A partition may have keys of its own.
	keys, err := conn.KeyChecks(ctx, table)
	for _, key := range keys {
		if key.Outgoing && key.Child != table.SQL {
			parents = append(parents, connector.ParentTable{Table: d.tableID(key.Parent), Key: describeKey(key.ForeignKey)})
		}
	}
	return parents, err
}

func isEmpty(ctx context.Context, conn sqldb.Conn, table *sqldb.Table) (bool, error) {
	rows, err := sqldb.QueryText(ctx, conn, "SELECT 1 FROM "+table.SQL+" LIMIT 1")
	return len(rows) == 0, err
}

// needsParentFirst reports whether every new row needs a row of another table to be there already.
func needsParentFirst(table *sqldb.Table, key sqldb.ForeignKey) bool {
	nullable := slices.ContainsFunc(table.ColumnsNamed(key.Columns), func(c *sqldb.Column) bool { return c == nil || !c.NotNull })
	// Under a deferred key, a trigger can add the parent.
	parentName := strings.Trim(key.Parent[strings.LastIndex(key.Parent, ".")+1:], "\"`")
	addsParent := slices.ContainsFunc(table.TriggerList, func(t sqldb.Trigger) bool { return t.OnInsert && t.Mentions(parentName) })
	return !table.ChecksOff && !key.Self() && !nullable && !addsParent
}

func describeKey(key sqldb.ForeignKey) string {
	return fmt.Sprintf("%s (%s) refers to %s", key.Child, strings.Join(key.Columns, ", "), key.Parent)
}

// BrokenKeys implements connector.Constrained.
func (d *destination) BrokenKeys(ctx context.Context) (broken []connector.BrokenKey, _ error) {
	d.cache.expire()
	err := d.inRead(ctx, func(conn sqldb.Conn, table *sqldb.Table) error {
		broken = nil
		keys, err := conn.KeyChecks(ctx, table)
		if err != nil {
			return err
		}
		for _, key := range keys {
			found, err := validateKey(ctx, conn, table.Dialect, key)
			if err != nil {
				return err
			}
			if found.Count > 0 {
				broken = append(broken, found)
			}
		}
		return nil
	})
	if isMissing(err) {
		return nil, nil
	}
	return broken, err
}

// inRead is withTable inside a transaction that only reads.
func (d *destination) inRead(ctx context.Context, work func(sqldb.Conn, *sqldb.Table) error) error {
	return d.withTable(ctx, func(conn sqldb.Conn, table *sqldb.Table) error {
		if err := conn.BeginRead(ctx); err != nil {
			return err
		}
		if err := work(conn, table); err != nil {
			// The connection is closed, which ends the transaction.
			return err
		}
		return conn.Exec(ctx, "ROLLBACK")
	})
}

func validateKey(ctx context.Context, conn sqldb.Conn, dialect sqldb.Dialect, key sqldb.KeyCheck) (connector.BrokenKey, error) {
	broken := connector.BrokenKey{Name: key.Name, Table: key.Child, Columns: key.Columns, Parent: key.Parent}
	if key.Hidden {
		return broken, cannotValidate(key)
	}
	if broken.Name == "" {
		broken.Name = fmt.Sprintf("%s(%s)", strings.Trim(key.Child, `"`), strings.Join(key.Columns, ", "))
	}
	from := " FROM " + key.BrokenRows(dialect)
	count, err := sqldb.QueryInt(ctx, conn, "SELECT count(*)"+from)
	if err == nil && count > 0 {
		broken.Count = int(count)
		err = conn.Query(ctx, "SELECT "+childColumns(dialect, key.Columns)+from+" ORDER BY 1 LIMIT 1", nil, func(cells []sqldb.Cell) {
			broken.Example = describeCells(key.Columns, cells)
		})
	}
	if err != nil {
		return broken, fmt.Errorf("validate the foreign key %s: %w", broken.Name, err)
	}
	return broken, nil
}

// describeCells gives text such as `store_id = 3, region = null`.
func describeCells(columns []string, cells []sqldb.Cell) string {
	parts := make([]string, len(cells))
	for i, cell := range cells {
		text := sqldb.CellText(cell)
		switch {
		case cell == nil:
			text = "null"
		case !utf8.ValidString(text):
			text = item.Shorten(fmt.Sprintf("0x%x", text), 100)
		case !sqldb.IsJSONNumber(text):
			text = item.Preview(text)
		}
		parts[i] = columns[i] + " = " + text
	}
	return strings.Join(parts, ", ")
}
