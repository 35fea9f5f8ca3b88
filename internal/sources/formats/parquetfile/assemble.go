package parquetfile

import (
	"cmp"
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// An assembler puts one row together from the next entries of every column.
type assembler struct {
	// discard says that values are read and not built: in a check, and once the row is past a limit.
	discard bool
	// rowErr fails the row, and fileErr the file.
	rowErr, fileErr error
	// What the row holds so far.
	size, objects, values int
}

func inColumn(n *node, err error) error {
	return fmt.Errorf("column %q: %w", item.Shorten(n.name, 60), err)
}

// failRow lets the rest of the row be built, so that the failure can be reported with the item's identity.
func (a *assembler) failRow(n *node, err error) { a.rowErr = cmp.Or(a.rowErr, inColumn(n, err)) }

// count adds to the size of the row, under the same limits as for JSON. It reports whether the row is still being built.
func (a *assembler) count(size, objects, values int) bool {
	a.size, a.objects, a.values = a.size+size, a.objects+objects, a.values+values
	switch {
	case a.discard:
	case a.size > item.MaxSize:
		a.discard, a.rowErr = true, fmt.Errorf("the row is %w", item.ErrTooLarge)
	case a.objects > item.MaxObjects || a.values > item.MaxValues:
		a.discard, a.rowErr = true, fmt.Errorf("the row is %w", item.ErrTooMany)
	}
	return !a.discard
}

// field reads a field that may be null or repeated. Its first entries have this repetition level.
func (a *assembler) field(n *node, repetition byte) any {
	a.count(0, 0, 1)
	if (n.optional || n.repeated) && a.skipAbsent(n, repetition) {
		if n.repeated {
			return []any{}
		}
		return nil
	}
	if !n.repeated {
		return a.content(n, repetition)
	}
	var list []any
	for {
		element := a.content(n, repetition)
		if a.count(0, 0, 1) {
			list = append(list, element)
		}
		if !a.repeats(n) {
			return list
		}
		repetition = n.repetition
	}
}

// skipAbsent moves past a field that is null or empty, and reports whether it was.
func (a *assembler) skipAbsent(n *node, repetition byte) bool {
	if _, definition := a.peek(n.columns[0]); definition >= n.definition {
		return false
	}
	for _, c := range n.columns {
		a.take(c, repetition, n.definition-1)
	}
	return true
}

func (a *assembler) repeats(n *node) bool {
	if n.columns[0].ended() {
		return false
	}
	repetition, _ := a.peek(n.columns[0])
	return repetition == n.repetition
}

// peek and take read nothing more once the file has failed.
func (a *assembler) peek(c *column) (repetition, definition byte) {
	if a.fileErr != nil {
		return 0, 0
	}
	repetition, definition, err := c.peek()
	if err != nil {
		a.discard, a.fileErr = true, inColumn(c.node, err)
	}
	return repetition, definition
}

func (a *assembler) take(c *column, repetition, definition byte) []byte {
	if a.fileErr != nil {
		return nil
	}
	stored, err := c.take(repetition, definition)
	if err != nil {
		a.discard, a.fileErr = true, inColumn(c.node, err)
	}
	return stored
}

// content reads a field that is there, or one element of one that repeats.
func (a *assembler) content(n *node, repetition byte) any {
	switch n.kind {
	case leafNode:
		return a.leaf(n.columns[0], repetition)
	case wrapperNode:
		// A wrapper and its child count as one value.
		a.values--
		return a.field(n.children[0], repetition)
	case mapNode:
		entries, _ := a.field(n.children[0], repetition).([]any)
		return a.object(n, entries)
	case entryNode:
		e := entry{key: a.field(n.children[0], repetition)}
		if len(n.children) > 1 {
			e.value = a.field(n.children[1], repetition)
		}
		return e
	}
	var fields item.Object
	if a.count(0, 1, 0) {
		fields = make(item.Object, len(n.children))
	}
	for _, child := range n.children {
		v := a.field(child, repetition)
		if a.count(len(child.name), 0, 0) {
			fields[child.name] = v
		}
	}
	return fields
}

func (a *assembler) leaf(c *column, repetition byte) any {
	stored := a.take(c, repetition, c.definition)
	if c.class == sqldb.ClassJSON && !a.discard {
		objects, values := item.Count(stored)
		a.count(0, objects, values)
	}
	if !a.count(len(stored), 0, 0) {
		return nil
	}
	v, err := c.convert(stored)
	if err != nil {
		a.failRow(c.node, err)
	}
	return v
}

type entry struct{ key, value any }

// object makes a map's entries into an object. A key that is not a string becomes its JSON.
func (a *assembler) object(n *node, entries []any) item.Object {
	if !a.count(0, 1, 0) {
		return nil
	}
	fields := make(item.Object, len(entries))
	for _, element := range entries {
		e := element.(entry)
		name, isText := e.key.(string)
		if !isText {
			encoded, err := item.Encode(e.key)
			if err != nil {
				a.failRow(n, err)
			}
			name = string(encoded)
		}
		if _, twice := fields[name]; twice {
			a.failRow(n, fmt.Errorf("the map has the key %s twice", item.Preview(e.key)))
		}
		fields[name] = e.value
	}
	return fields
}
