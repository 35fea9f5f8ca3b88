// Package scaffold writes the definition and the DDL that copy one database into another, for `jetferry init --from --to`.
//
// Start at Build in scaffold.go. existing.go fits the definition to tables that are there already, order.go turns
// foreign keys into depends_on, and files.go writes the text.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// Options say what to copy.
type Options struct {
	From, To sqldb.Target
	// Tables and Exclude hold names or globs. With no Tables, all are chosen.
	Tables, Exclude []string
}

// A BadChoice is a fault in the Options.
type BadChoice struct{ error }

func badChoice(format string, args ...any) error { return BadChoice{fmt.Errorf(format, args...)} }

// A Result is a definition and its DDL.
type Result struct {
	Files []File
	// Created and Existing name the tables that the DDL creates, and those that the destination has.
	Created, Existing []string
	// NotCarried lists what the copy will lack, and Warnings what will fail or has been assumed.
	NotCarried, Warnings []string
}

// A File is one file of a Result.
type File struct{ Name, Text string }

// An entry is a table's line in the definition.
type entry struct {
	*schema.Table
	name string
	// key has columns of the destination. generated says that the destination fills them.
	key       []string
	generated bool
	// filled has the columns of a table with no key that only the destination gives values.
	filled []string
	// filters has the jq that a column's value goes through.
	filters     map[*schema.Column]string
	dependsOn   []*entry
	checksAfter bool
}

type builder struct {
	source *schema.Reader
	// destination has no Conn if its file does not exist yet.
	destination *schema.Reader
	entries     []*entry
	warnings    []string
}

func (b *builder) warn(e *entry, format string, args ...any) {
	b.warnings = append(b.warnings, e.From.String()+": "+fmt.Sprintf(format, args...))
}

// Build reads both databases, and changes neither.
func Build(ctx context.Context, o Options) (Result, error) {
	source, err := schema.Open(ctx, o.From)
	if errors.Is(err, sqldb.ErrNoFile) {
		return Result{}, badChoice("%s does not exist; correct the path in --from", o.From.Path)
	} else if err != nil {
		return Result{}, err
	}
	defer source.Close()
	destination, err := schema.OpenDestination(ctx, o.To)
	if err != nil {
		return Result{}, err
	}
	defer destination.Close()
	if sameFile(o.From.Path, o.To.Path) || source.ID != "" && source.ID == destination.ID && source.DefaultSchema == destination.DefaultSchema {
		return Result{}, badChoice("--from and --to are the same database, %s; name another as --to", o.From.Address)
	}
	names, err := choose(source.Tables, o)
	if err != nil {
		return Result{}, err
	}
	b := &builder{source: source, destination: destination}
	if err := b.readTables(ctx, names); err != nil {
		return Result{}, err
	}
	ddl := schema.Translate(source.Database, destination.Database, sqldb.Map(b.entries, func(e *entry) *schema.Table { return e.Table }))
	if err := b.order(ctx); err != nil {
		return Result{}, err
	}
	b.warnOfTriggers()
	return b.result(ddl), nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// slowRead is how long the tables may take before each is named, since a look at the rows of a large one can take minutes.
const slowRead = 3 * time.Second

func (b *builder) readTables(ctx context.Context, names []schema.Name) error {
	start, places := time.Now(), b.places()
	for _, name := range names {
		if time.Since(start) > slowRead {
			slog.Info("reading", "table", name.String())
		}
		e, err := b.readTable(ctx, name, places)
		if err != nil {
			return err
		}
		b.entries = append(b.entries, e)
	}
	return nil
}

func (b *builder) readTable(ctx context.Context, name schema.Name, places map[schema.Name]schema.Name) (_ *entry, err error) {
	var existing *sqldb.Table
	place, exists := places[name]
	if exists {
		existing, err = b.destination.Describe(ctx, place)
		if err != nil {
			return nil, err
		}
	}
	t, err := b.source.Read(ctx, name, existing, b.destination.Database)
	switch {
	case err != nil:
		return nil, err
	case len(t.Columns) == 0:
		return nil, badChoice("table %q has no columns that this user can read; leave it out with --exclude", name)
	case exists && b.source.ID != "" && b.source.ID == b.destination.ID && existing.SQL == t.Source.SQL:
		return nil, badChoice("table %q would be copied onto itself; leave it out with --exclude", name)
	}
	if err := b.source.Survey(ctx, t, b.destination.Database); err != nil {
		return nil, err
	}
	e := &entry{Table: t, filters: map[*schema.Column]string{}}
	if !exists {
		t.To = b.destination.Place(name, b.source.Tables)
		return e, nil
	}
	// What has been noted so far concerns DDL.
	t.To, t.Notes = place, nil
	return e, b.fit(ctx, e)
}

func (b *builder) result(ddl schema.DDL) Result {
	r := Result{NotCarried: ddl.Notes}
	for _, e := range b.entries {
		if e.Existing != nil {
			r.Existing = append(r.Existing, e.To.String())
			continue
		}
		r.Created = append(r.Created, e.To.String())
		if e.Key != nil {
			e.key = schema.Names(e.Key.Columns())
		}
	}
	if r.Existing != nil {
		r.NotCarried = append(r.NotCarried, "the types, indexes and constraints of the tables that are there already: "+strings.Join(r.Existing, ", "))
	}
	r.NotCarried, r.Warnings = sqldb.Map(r.NotCarried, oneLine), sqldb.Map(b.warnings, oneLine)
	r.Files = b.files(ddl, r)
	r.Files = slices.DeleteFunc(r.Files, func(f File) bool { return f.Text == "" })
	return r
}
