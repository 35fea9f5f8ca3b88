package sqldest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/suggest"
)

func (k *keyless) Check(ctx context.Context, sample []item.Object) error {
	rows := sqldb.Map(sample, func(record item.Object) item.Object {
		if len(record) == 2 && rowIn(record) != nil && copiesIn(record) > 0 {
			return rowIn(record)
		}
		// It could not be converted.
		return onlyColumns(record)
	})
	d := k.d
	d.cache.expire()
	var findings []string
	err := d.withTable(ctx, func(conn sqldb.Conn, table *sqldb.Table) (err error) {
		findings, err = k.findings(ctx, conn, table, rows)
		return err
	})
	if isMissing(err) {
		// This offers a CREATE TABLE.
		return cmp.Or(d.Check(ctx, rows), err)
	}
	if err == nil && len(findings) > 0 {
		return d.notReady(findings)
	}
	return err
}

// findings adds to those of any table what would keep rows from being found again.
func (k *keyless) findings(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, rows []item.Object) ([]string, error) {
	findings, err := k.d.findings(ctx, conn, table, rows)
	if err != nil {
		return nil, err
	}
	fields := fieldsOf(rows)
	for _, c := range table.Columns {
		if finding := k.columnFinding(c, slices.Contains(fields, c.Name)); finding != "" && len(rows) > 0 {
			findings = append(findings, finding)
		}
	}
	if len(findings) > 0 {
		return findings, nil
	}
	err = conn.Query(ctx, "SELECT "+k.dialect.Address(table)+" FROM "+table.SQL+" t WHERE 1 = 0", nil, nil)
	if _, transient := errors.AsType[*connector.Transient](err); err == nil || transient || ctx.Err() != nil {
		return nil, err
	}
	return []string{fmt.Sprintf("single rows of it cannot be deleted (%v); write to a plain table, or give `key` in place of `keyless`", err)}, nil
}

// keylessFindings is the part of tableFindings for a table with no key.
func (d *destination) keylessFindings(table *sqldb.Table) (findings []string) {
	if table.View {
		findings = append(findings, "it is a view, which may hide rows or columns, so copies cannot be counted; write to its table")
	}
	if table.HidesRows {
		findings = append(findings, "row security may hide rows from this user, so copies cannot be counted; connect as a user who sees every row")
	}
	for _, name := range d.config.Filled {
		if table.Column(name) == nil {
			findings = append(findings, fmt.Sprintf("it has no column %q, which `filled` names; did you mean %q?", name, suggest.Nearest(name, sqldb.Names(table.Columns))))
		}
	}
	if len(d.unfilledColumns(table)) == 0 {
		findings = append(findings, "the database fills all its columns, so no row could be found again; take one out of `filled`")
	}
	return findings
}

// columnFinding says why a row that gives a column, or one that lacks it, could not be found again. It is "" if it could.
func (k *keyless) columnFinding(c *sqldb.Column, given bool) string {
	switch filled := slices.Contains(k.d.config.Filled, c.Name); {
	case given && filled:
		return fmt.Sprintf("column %q is under `filled`, and the records give it too; leave it out of one of `filled` and `map`", c.Name)
	case !given && !filled && !c.Computed && (c.HasDefault || isNumbered(c)):
		return fmt.Sprintf("the database fills column %q, which the records lack; give it in `map`, or add it to `filled` beside `keyless`, so that rows are compared without it", c.Name)
	}
	return ""
}

// Validate implements connector.Validator.
func (k *keyless) Validate(ctx context.Context, requests []connector.Request, unknown func(any) bool) ([]*item.Failure, error) {
	return k.d.Validate(ctx, sqldb.Map(requests, func(r connector.Request) connector.Request {
		return connector.Request{Record: rowIn(r.Key)}
	}), unknown)
}
