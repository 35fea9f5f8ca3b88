package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Checks is the part of a Conn that deals with writing while triggers and foreign keys are off.
type Checks interface {
	// RefusesChecksOff says, with the remedy, why this user may not switch the checks off, or returns "".
	RefusesChecksOff(ctx context.Context) (string, error)
	// DescribeChecksOff changes a table's description to what holds with the checks off. BeginWrite then
	// switches them off for that transaction alone.
	DescribeChecksOff(ctx context.Context, table *Table) error
	// KeyChecks lists the foreign keys from and to a table or any part of it. It may return a *HiddenKeys.
	KeyChecks(ctx context.Context, table *Table) ([]KeyCheck, error)
}

// A KeyCheck is a foreign key, with what it takes to validate it.
type KeyCheck struct {
	ForeignKey
	// Outgoing says that Child is the table that was asked about, or a part of it.
	Outgoing bool
	// ChildRows and ParentRows are the items of FROM that give just the rows which the key covers.
	// ParentRows is empty if there is no such table.
	ChildRows, ParentRows string
	// Collations has, for each column, the COLLATE clause under which it is compared. It is nil if none is needed.
	Collations []string
	// MatchFull says that the columns must be all null or none.
	MatchFull bool
}

// PlainKeyChecks is Checks.KeyChecks for a database whose foreign keys cover whole tables.
func PlainKeyChecks(ctx context.Context, conn Conn, table *Table) (checks []KeyCheck, _ error) {
	referrers, err := conn.Referrers(ctx, table)
	for _, key := range slices.Concat(table.ForeignKeys, slices.DeleteFunc(referrers, ForeignKey.Self)) {
		checks = append(checks, KeyCheck{ForeignKey: key, Outgoing: key.Child == table.SQL, ChildRows: key.Child, ParentRows: key.Parent})
	}
	return checks, err
}

// BrokenRows returns what follows FROM in a query for the rows c that break the key.
func (k KeyCheck) BrokenRows(d Dialect) string {
	given, equal := make([]string, len(k.Columns)), make([]string, len(k.Columns))
	for i, name := range k.Columns {
		column := "c." + d.Quote(name)
		given[i] = column + " IS NOT NULL"
		// With SelectExact, SQLite compares by the parent's type, as its foreign keys do.
		equal[i] = "p." + d.Quote(k.Targets[i]) + " = " + d.SelectExact(column)
		if k.Collations != nil {
			equal[i] += k.Collations[i]
		}
	}
	operator := " AND "
	if k.MatchFull {
		operator = " OR "
	}
	referring := fmt.Sprintf("%s c WHERE (%s)", k.ChildRows, strings.Join(given, operator))
	if k.ParentRows == "" {
		return referring
	}
	return fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s)", referring, k.ParentRows, strings.Join(equal, " AND "))
}

// A Trigger is a trigger or a rule, as far as the catalogue shows what it does.
type Trigger struct {
	OnInsert, OnUpdate bool
	// Before says that it can change or divert the row before NOT NULL is checked.
	Before bool
	// Text is its body and its arguments. Opaque says that it may set columns which Text does not name.
	Text   string
	Opaque bool
}

// A Router is a Conn that can tell without writing whether a partitioned table has a place for a row.
type Router interface {
	// Unrouted returns the positions of the rows that fit no partition. Each row has a cell for each of Table.PartitionKey.
	// It runs inside BeginRead.
	Unrouted(ctx context.Context, table *Table, rows [][]Cell) ([]int, error)
}

// SetPartitionKey takes the text that declares how a table is partitioned.
func (t *Table) SetPartitionKey(declared string) {
	t.PartitionKey = slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool {
		return !Mentions(declared, c.Name) && !strings.Contains(declared, c.SQL())
	})
}
