package parquetfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/jetferry/jetferry/internal/item"
)

// maxDepth keeps every level within a byte.
const maxDepth = 200

type nodeKind int

const (
	leafNode nodeKind = iota
	structNode
	// A wrapperNode stands for its only child, as the groups around a list's elements do.
	wrapperNode
	// A mapNode has one repeated child, an entryNode, with a key and mostly a value.
	mapNode
	entryNode
)

// A node is a field of the schema.
type node struct {
	name               string
	kind               nodeKind
	optional, repeated bool
	// definition and repetition are Parquet's levels at which this field is present, and at which it repeats.
	definition, repetition byte
	children               []*node
	// columns are the leaves under it.
	columns []*column
	// variant is true if it is or holds a VARIANT, whose value is not decoded.
	variant bool
}

// A schemaParser turns the flat list in a footer into a tree.
type schemaParser struct {
	rest []format.SchemaElement
}

func parseSchema(elements []format.SchemaElement) (*node, error) {
	p := schemaParser{elements}
	root, err := p.parse(nil, 0)
	if err == nil && (len(p.rest) > 0 || root.kind != structNode) {
		err = errors.New("its schema is not one tree")
	}
	return root, err
}

func (p *schemaParser) parse(parent *node, depth int) (*node, error) {
	if len(p.rest) == 0 || depth > maxDepth {
		return nil, errors.New("its schema is incomplete, or deeper than the limit of 200 levels")
	}
	e := &p.rest[0]
	p.rest = p.rest[1:]
	if !utf8.ValidString(e.Name) {
		return nil, errors.New("a column's name is not UTF-8")
	}
	n := &node{name: e.Name}
	if parent != nil {
		n.optional, n.repeated = e.RepetitionType.V == format.Optional, e.RepetitionType.V == format.Repeated
		n.definition, n.repetition = parent.definition, parent.repetition
	}
	if n.optional || n.repeated {
		n.definition++
	}
	if n.repeated {
		n.repetition++
	}
	if e.NumChildren.V == 0 {
		leaf, err := newColumn(e, n)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", item.Shorten(e.Name, 60), err)
		}
		n.columns = []*column{leaf}
		return n, nil
	}
	_, n.variant = e.LogicalType.Value.(*format.VariantType)
	for range e.NumChildren.V {
		child, err := p.parse(n, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
		n.columns = append(n.columns, child.columns...)
		n.variant = n.variant || child.variant
	}
	return n, n.classify(e)
}

// classify follows the rules for lists and maps in Parquet's LogicalTypes.md, with those for older files.
func (n *node) classify(e *format.SchemaElement) error {
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	if old := e.ConvertedType; old.Valid {
		isList = isList || old.V == deprecated.List
		isMap = isMap || old.V == deprecated.Map || old.V == deprecated.MapKeyValue
	}
	n.kind = structNode
	if len(n.children) != 1 || !n.children[0].repeated || !isList && !isMap {
		return n.checkNames()
	}
	inner := n.children[0]
	// In older files, the repeated group is itself the element.
	isElement := len(inner.children) != 1 || inner.children[0].repeated || inner.name == "array" || inner.name == n.name+"_tuple"
	switch {
	case isMap && (len(inner.children) == 1 || len(inner.children) == 2):
		n.kind, inner.kind = mapNode, entryNode
	case isMap:
		return fmt.Errorf("the map %q has no key and value", item.Shorten(n.name, 60))
	case !isElement:
		n.kind, inner.kind = wrapperNode, wrapperNode
	default:
		n.kind = wrapperNode
	}
	return nil
}

func (n *node) checkNames() error {
	if len(n.children) == 0 {
		return errors.New("a group in its schema has no fields")
	}
	seen := map[string]bool{}
	for _, child := range n.children {
		if seen[child.name] {
			return refusal(fmt.Sprintf("two columns are named %q; rename one", item.Shorten(child.name, 60)))
		}
		seen[child.name] = true
	}
	return nil
}

// types describes the strings in a field. Those in a map have no fixed place, and stay untyped.
func (n *node) types() (types item.Types) {
	switch n.kind {
	case leafNode:
		types = item.Types(`"` + n.columns[0].class + `"`)
	case wrapperNode:
		types = n.children[0].types()
	case structNode:
		names, inner := make([]string, len(n.children)), make([]item.Types, len(n.children))
		for i, child := range n.children {
			names[i], inner[i] = child.name, child.types()
		}
		types = item.ObjectTypes(names, inner)
	}
	if name, isName := strings.CutSuffix(string(types), `"`); isName && n.repeated {
		return item.Types(strings.TrimSuffix(name, "[]") + `[]"`)
	}
	return types
}
