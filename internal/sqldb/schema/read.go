package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A Reader reads the structure of a database, and changes nothing.
type Reader struct {
	*Database
	Conn sqldb.Conn
}

// Open connects, and reads what the catalogue says beyond single tables. The caller calls Close.
func Open(ctx context.Context, target sqldb.Target) (*Reader, error) {
	conn, err := target.Connect(ctx, sqldb.Access{Timeout: time.Minute})
	if err != nil {
		return nil, err
	}
	catalog := sqldb.NewCatalog(ctx, conn)
	catalog.Err = conn.BeginRead(ctx)
	database := target.Dialect.(Dialect).ReadDatabase(catalog)
	if catalog.Err != nil {
		conn.Close()
		return nil, fmt.Errorf("read the catalogue of %s: %w", target.Address, catalog.Err)
	}
	return &Reader{database, conn}, nil
}

// OpenDestination is Open, but takes a file that does not exist yet for an empty database. That has no Conn.
func OpenDestination(ctx context.Context, target sqldb.Target) (*Reader, error) {
	r, err := Open(ctx, target)
	if errors.Is(err, sqldb.ErrNoFile) {
		return &Reader{Database: Empty(target.Dialect)}, nil
	}
	return r, err
}

// Close ends the connection.
func (r *Reader) Close() {
	if r.Conn != nil {
		r.Conn.Close()
	}
}

// Empty returns a database whose file does not exist yet.
func Empty(d sqldb.Dialect) *Database {
	dialect := d.(Dialect)
	return &Database{Dialect: dialect, Product: dialect.Syntax().Product, SkipsChecks: true}
}

// Describe returns one of Tables.
func (r *Reader) Describe(ctx context.Context, name Name) (*sqldb.Table, error) {
	if strings.Contains(name.Schema, ".") {
		return nil, fmt.Errorf("table %q is in the schema %q, whose dot a definition cannot name; rename the schema, or leave the table out with --exclude", name.Name, name.Schema)
	}
	described, err := r.Conn.Describe(ctx, name.String())
	if err == nil && described.Name != name.Name {
		err = fmt.Errorf("its name also stands for %s; leave it out with --exclude", described.SQL)
	}
	if err != nil {
		return nil, fmt.Errorf("read table %q: %w", name, err)
	}
	return described, nil
}

// Read returns a table, with the types that suit a destination as far as the catalogue tells. Survey completes them.
func (r *Reader) Read(ctx context.Context, name Name, existing *sqldb.Table, to *Database) (*Table, error) {
	described, err := r.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.read(ctx, name, described, existing, to)
}

func (r *Reader) read(ctx context.Context, name Name, described, existing *sqldb.Table, to *Database) (*Table, error) {
	t := &Table{From: name, To: name, Source: described, Existing: existing}
	for _, c := range described.Columns {
		t.Columns = append(t.Columns, &Column{Source: c, Name: c.Name, Type: typeOf(c), Own: Definition{SQL: c.Type}, NotNull: c.NotNull})
	}
	catalog := sqldb.NewCatalog(ctx, r.Conn)
	r.Dialect.ReadTable(catalog, t, r.Database, to)
	if catalog.Err != nil {
		return nil, fmt.Errorf("read table %q: %w", name, catalog.Err)
	}
	return t, nil
}

// ColumnInAnyCase is Column for a database that ignores the case of names.
func (t *Table) ColumnInAnyCase(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c *Column) bool { return strings.EqualFold(c.Source.Name, name) }); i >= 0 && t.Column(name) == nil {
		return t.Columns[i]
	}
	return t.Column(name)
}

// SourceNames lists the names that columns have in the source.
func SourceNames(columns []*Column) []string {
	return sqldb.Map(columns, func(c *Column) string { return c.Source.Name })
}

// Names lists the names that columns have at the destination.
func Names(columns []*Column) []string {
	return sqldb.Map(columns, func(c *Column) string { return c.Name })
}

// Action returns a foreign key's action as ForeignKey has it.
func Action(action string) string { return strings.TrimPrefix(strings.ToUpper(action), "NO ACTION") }

// NotesByKind takes rows of a kind, such as "view", and a name. It returns one note for each kind.
func NotesByKind(rows []sqldb.TextRow) (notes []string) {
	for i, r := range rows {
		if i > 0 && r[0] == rows[i-1][0] {
			notes[len(notes)-1] += ", " + r[1]
		} else {
			notes = append(notes, r[0]+": "+r[1])
		}
	}
	return notes
}
