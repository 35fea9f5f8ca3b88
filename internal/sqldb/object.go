package sqldb

import (
	"context"
	"errors"
	"fmt"
)

// An ObjectKind is the word by which SQL creates and drops an Object, in lower case.
type ObjectKind string

// The kinds of object that jetferry can create and drop again.
const (
	SchemaObject     ObjectKind = "schema"
	ExtensionObject  ObjectKind = "extension"
	TypeObject       ObjectKind = "type"
	DomainObject     ObjectKind = "domain"
	SequenceObject   ObjectKind = "sequence"
	TableObject      ObjectKind = "table"
	ViewObject       ObjectKind = "view"
	IndexObject      ObjectKind = "index"
	ConstraintObject ObjectKind = "constraint"
)

// An Object is a part of a database's schema. Its names are as the catalogue has them.
type Object struct {
	Kind ObjectKind
	// Schema is empty for the default one. Table is set for an index or a constraint.
	Schema, Table, Name string
}

// Objects is the part of a Conn that finds and drops the objects of a schema.
type Objects interface {
	// FindObject reports whether an object is there. For a table it lists the parts that someone could add
	// and that a drop would take along, such as columns and triggers. It may return ErrNoSuchKind.
	FindObject(ctx context.Context, o Object) (parts []string, found bool, err error)
	// DropObject drops an object that is there, inside BeginWrite. It never drops another with it, and
	// returns ErrHasRows for a table that has any row. After an error the caller closes the connection.
	DropObject(ctx context.Context, o Object) error
}

// A NameFolder is a Dialect that stores a name in another form than it is written.
type NameFolder interface {
	FoldName(name string, quoted bool) string
}

// The errors of Objects.
var (
	ErrHasRows    = errors.New("it has rows")
	ErrNoSuchKind = errors.New("jetferry cannot drop such an object from this kind of database")
)

// RequireEmpty returns ErrHasRows unless a table, given in quoted form, is empty.
func RequireEmpty(ctx context.Context, conn Conn, table string) error {
	rows, err := QueryText(ctx, conn, "SELECT 1 FROM "+table+" LIMIT 1")
	if err == nil && len(rows) > 0 {
		return ErrHasRows
	}
	return err
}

// DropStatement returns the DROP for an object that is not part of a table.
func DropStatement(d Dialect, o Object) string {
	return fmt.Sprintf("DROP %s %s", o.Kind, Qualify(d, o.Schema, o.Name))
}
