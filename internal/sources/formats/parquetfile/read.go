// Package parquetfile streams the rows of a Parquet file.
//
// It uses the metadata and the encodings of parquet-go, but walks the pages itself. That library's own reader
// allocates as much memory as a damaged file declares, and cannot limit the size of a row.
//
// Start with Read. Each column streams its pages, and an assembler builds a row from the columns.
package parquetfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/usage"
	"github.com/jetferry/jetferry/internal/suggest"
)

// Options say how to read one file.
type Options struct {
	// Name is used in messages.
	Name string
	// Required are the columns that the file must have.
	Required []string
	// Usage tells how the definition uses a row.
	Usage *usage.Field
	// Typed says that rows must carry the types of their strings.
	Typed bool
}

// Read emits each row in turn. A fault in the file is found only when it is reached,
// so check the file first with a nil emit.
func Read(ctx context.Context, data *io.SectionReader, options Options, emit func(connector.Row) error) error {
	footer, root, err := open(data, options)
	if err != nil {
		return explain(ctx, options.Name, err)
	}
	var types item.Types
	if options.Typed {
		types = root.types()
	}
	index := 0
	for _, group := range footer.Groups {
		memory := new(int64)
		for i, c := range root.columns {
			if err := c.open(data, group.Chunks[i], memory); err != nil {
				return explain(ctx, options.Name, inColumn(c.node, err))
			}
		}
		for range group.Rows {
			index++
			a := assembler{discard: emit == nil}
			row := connector.Row{Value: a.content(root, 0), Types: types, At: connector.Position{Name: options.Name, Index: index}}
			// Check ctx here, since a page may give millions of rows with no further read.
			if a.fileErr != nil || ctx.Err() != nil {
				return explain(ctx, options.Name, a.fileErr)
			}
			if emit == nil {
				continue
			}
			row.Err = a.rowErr
			if err := emit(row); err != nil {
				return err
			}
		}
		if i := slices.IndexFunc(root.columns, func(c *column) bool { return !c.ended() }); i >= 0 {
			return explain(ctx, options.Name, inColumn(root.columns[i].node, errors.New("it has more values than its row group has rows")))
		}
	}
	return nil
}

// explain adds the name of the file and, for a damaged one, a remedy.
func explain(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, refused := errors.AsType[refusal](err); refused {
		return fmt.Errorf("%s: %w", name, err)
	}
	return fmt.Errorf("%s: the Parquet file is cut off or damaged (%s); copy or export it again", name, item.Shorten(err.Error(), 300))
}

func open(data *io.SectionReader, options Options) (*footer, *node, error) {
	footer, err := readFooter(data)
	if err != nil {
		return nil, nil, err
	}
	root, err := parseSchema(footer.Schema)
	if err != nil {
		return nil, nil, err
	}
	var rows int64
	for _, group := range footer.Groups {
		rows += group.Rows
		if group.Rows < 0 || len(group.Chunks) != len(root.columns) {
			return nil, nil, errors.New("a row group does not fit the schema")
		}
	}
	// Some writers leave the total at 0.
	if rows != footer.Rows && footer.Rows != 0 {
		return nil, nil, fmt.Errorf("it has %d rows, and its footer says %d", rows, footer.Rows)
	}
	return footer, root, checkColumns(root, options)
}

func checkColumns(root *node, options Options) error {
	var names []string
	for _, n := range root.children {
		names = append(names, n.name)
		if n.variant && (options.Usage.Copies(n.name) || options.Usage.Fields[n.name] != nil) {
			return refusal(fmt.Sprintf("the column %q is a VARIANT, which is not read; export it as JSON, or leave it out of `map`", n.name))
		}
	}
	for _, name := range options.Required {
		if !slices.Contains(names, name) {
			return refusal(fmt.Sprintf("the definition reads a column that the file lacks: %q (did you mean %q?). The columns are %s. "+
				"For a column that may be missing, write .name? or .name // default", name, suggest.Nearest(name, names), item.Shorten(fmt.Sprintf("%q", names), 600)))
		}
	}
	return nil
}
