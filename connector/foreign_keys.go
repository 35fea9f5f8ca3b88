package connector

import "context"

// Relational is the settings struct of a destination whose records refer to others by foreign keys.
// That destination is Constrained.
type Relational interface {
	// ChecksAfter says that it writes and deletes with the keys unchecked, so that the engine has to validate them.
	ChecksAfter() bool
}

// A Constrained destination is a table with foreign keys. None of these methods changes anything.
type Constrained interface {
	// Constraints gives the zero value for a table that does not exist. It fails if the checks are to be off and cannot be.
	Constraints(ctx context.Context) (Constraints, error)
	// BrokenKeys validates the foreign keys from and to the table.
	BrokenKeys(ctx context.Context) ([]BrokenKey, error)
	// Referrers tells what refers to the record under each key. keyFields has, by Constraints.Table,
	// the Key of each table whose records are to be named.
	Referrers(ctx context.Context, keys []Object, keyFields map[string][]string) ([]Referred, error)
}

// Constraints say which tables a table's records need.
type Constraints struct {
	// Table tells the table from any other, in any database.
	Table string
	// Key lists the columns that name a record. It is empty if none do.
	Key     []string
	Parents []ParentTable
}

// A ParentTable is a table to which a foreign key points.
type ParentTable struct {
	Table string
	// Key describes the foreign key to the user.
	Key string
	// Blocks says that the child table is empty, and takes no record before the parent has one.
	Blocks bool
}

// A BrokenKey is a foreign key by which some rows refer to no row.
type BrokenKey struct {
	Name    string   `json:"name"`
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	Parent  string   `json:"parent"`
	Count   int      `json:"count"`
	// Example shows the columns of one such row.
	Example string `json:"example"`
}

// Referred is a record, and those that refer to it.
type Referred struct {
	// Name tells the record from the others of its table. It is empty if there is no record.
	Name string
	By   []Referrer
}

// A Referrer is a record that refers to another. One with no Name stands for any number that were not asked about or cannot be seen.
type Referrer struct {
	Table, Name string
	// Fields hold the reference.
	Fields []string
}

// Leaving counts the references to a record that are about to be undone too: those from its own table, and those from others.
// Where the checks are off, Delete removes a record that has no more references than that.
type Leaving struct {
	Own    int `json:"own,omitzero"`
	Others int `json:"others,omitzero"`
}

type leavingKey struct{}

// WithLeaving attaches what LeavingOf gives.
func WithLeaving(ctx context.Context, of func(destination string, id Identity) Leaving) context.Context {
	return context.WithValue(ctx, leavingKey{}, of)
}

// LeavingOf gives the Leaving of an item's record at the destination with this Options.Name.
func LeavingOf(ctx context.Context, destination string, id Identity) Leaving {
	if of, ok := ctx.Value(leavingKey{}).(func(string, Identity) Leaving); ok {
		return of(destination, id)
	}
	return Leaving{}
}

// A UniqueHolder is a Constrained destination whose records can give up a unique value while they wait to be deleted.
type UniqueHolder interface {
	// SpareValues gives, for the record under each key, the fields to write so that it has no unique value of a wanted record.
	// They are nil where it has none, or cannot give it up unnoticed. It changes nothing.
	SpareValues(ctx context.Context, keys, wanted []Object) ([]Object, error)
}
