package definition

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Reads lists the top-level fields that the migration needs in every row of its source.
// A source that knows its columns and lacks one of these would give a null in every row.
// Fields that the mapping allows to be missing, as in `.a // 0` or `.a?`, are left out.
func (m *Migration) Reads() []string { return m.reads().Required() }

// Mentions lists what Reads does, and the fields that are read only if they are there.
func (m *Migration) Mentions() []string { return m.reads().Mentioned() }

func (m *Migration) reads() *mapping.Reads {
	if m.Children == nil {
		return m.itemReads(unchanged)
	}
	reads := m.readsUnder(connector.Parent)
	for _, field := range m.Children.Takes {
		// A name with a dot is either a column or a path.
		if field != connector.Since && !strings.Contains(field, ".") {
			reads.Fields(mapping.Row(), field)
		}
	}
	return reads
}

// ItemMentions lists the top-level fields that are read of a finished item.
func (m *Migration) ItemMentions() []string { return m.finished().Mentions() }

// finished gives the migration as if its source's rows were its items.
func (m *Migration) finished() *Migration {
	finished := *m
	finished.Children, finished.Each, finished.Join = nil, nil, nil
	return &finished
}

// WhereReadsJoin reports whether `where` looks at what a join brings.
func (m *Migration) WhereReadsJoin() bool { return m.readsJoin(m.Where) }

func (m *Migration) readsJoin(e *mapping.Expr) bool {
	return slices.ContainsFunc(m.Join, func(join *Join) bool { return mentions(e, join.Name) })
}

// WhereReads reports whether `where` looks at a top-level field.
func (m *Migration) WhereReads(field string) bool { return mentions(m.Where, field) }

func mentions(e *mapping.Expr, field string) bool {
	reads := new(mapping.Reads)
	reads.Filter(e, mapping.Row())
	return slices.Contains(reads.Mentioned(), field)
}

func unchanged(e *mapping.Expr) *mapping.Expr { return e }

// itemReads follows the rows that become items through each expression, as view presents it.
func (m *Migration) itemReads(view func(*mapping.Expr) *mapping.Expr) *mapping.Reads {
	reads := new(mapping.Reads)
	it := mapping.Row()
	if m.Children != nil {
		it = reads.Through(adding(connector.Parent), it)
	}
	it = reads.Through(view(m.Each), it)
	for _, join := range m.Join {
		reads.Through(view(join.By), it)
		it = reads.Through(adding(join.Name), it)
	}
	reads.Through(view(m.Identity), it)
	reads.Through(view(m.Version), it)
	if m.Incremental != nil {
		reads.Through(view(m.Incremental.By), it)
	}
	it = reads.Filter(view(m.Where), it)
	for _, dest := range m.Destinations {
		record := reads.Through(view(dest.Map), it)
		reads.Fields(record, dest.Match...)
		if !dest.Info.AssignsKeys {
			reads.Fields(record, dest.Key...)
		}
	}
	return reads
}

// adding stands for a step that gives an item one more field.
func adding(field string) *mapping.Expr {
	e, _ := mapping.Compile(". + {"+strconv.Quote(field)+": null}", nil)
	return e
}

// readsUnder finds what is read of the row in one field of an item. mapping.Reads sees only
// top-level fields, so it is shown each `.field.name` as one field with a marked name.
func (m *Migration) readsUnder(field string) *mapping.Reads {
	const mark = "jetferry under "
	outer := `\.` + regexp.QuoteMeta(field)
	nested := regexp.MustCompile(outer + `(?:\[\])?(?:\.([A-Za-z_]\w*)|\."([^"\\]+)"|\["([^"\\]+)"\])`)
	// Past an assignment or a pipe, the field may hold something else, or have been tested.
	reshaped := regexp.MustCompile(outer + `(?:\[\])? (?:\||[-+*/]*= )|` + outer + `\S* [|+/]*= `)
	sure := true
	all := m.itemReads(func(e *mapping.Expr) *mapping.Expr {
		if e == nil {
			return nil
		}
		marked, err := mapping.Scope{Functions: e.Functions()}.Compile(nested.ReplaceAllString(e.String(), `."`+mark+`$1$2$3"`))
		if sure = sure && err == nil && !reshaped.MatchString(e.String()); err != nil {
			return e
		}
		return marked
	})
	reads := new(mapping.Reads)
	for _, marked := range all.Mentioned() {
		if name, ok := strings.CutPrefix(marked, mark); ok && sure && slices.Contains(all.Required(), marked) {
			reads.Fields(mapping.Row(), name)
		} else if ok {
			optional, _ := mapping.Compile("."+strconv.Quote(name)+"?", nil)
			reads.Through(optional, mapping.Row())
		}
	}
	return reads
}
