package definition

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// maxNodes bounds a definition with its aliases written out.
const maxNodes = 1_000_000

type kind int

const (
	nullNode kind = iota
	scalarNode
	listNode
	mapNode
)

// A node is a YAML value with its aliases and merges resolved. Scalars keep their text,
// so that 007 and 1.10 mean what the setting's type says.
type node struct {
	kind   kind
	line   int
	text   string
	quoted bool
	items  []*node
	pairs  []pair
	size   int
}

type pair struct {
	key   string
	line  int
	value *node
}

// A lineError is a fault in the definition. Load adds the file's name.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

func parseYAML(data []byte) (*node, error) {
	file, err := parser.ParseBytes(data, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, errorAt(syntax.GetToken().Position.Line,
			"%s; check the indentation, and put jq, {field} and ${NAME} inside braces in 'single quotes'", syntax.GetMessage())
	}
	if err != nil {
		return nil, errorAt(1, "%v", err)
	}
	docs := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	switch len(docs) {
	case 0:
		return &node{line: 1}, nil
	case 1:
		return anchors{}.resolve(docs[0].Body)
	}
	return nil, errorAt(docs[1].Body.GetToken().Position.Line, "a second YAML document starts here; keep all migrations in one")
}

type anchors map[string]*node

func (a anchors) resolve(in ast.Node) (*node, error) {
	if in == nil {
		return &node{line: 1, size: 1}, nil
	}
	n := &node{line: in.GetToken().Position.Line, size: 1}
	switch in := in.(type) {
	case *ast.AnchorNode:
		value, err := a.resolve(in.Value)
		a[in.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := in.Value.GetToken().Value
		if a[name] == nil {
			return nil, errorAt(n.line, "*%s has no anchor; define &%s above it", name, name)
		}
		return a[name], nil
	case *ast.TagNode:
		return nil, errorAt(n.line, "YAML tags such as %s are not supported; quote the value", in.Start.Value)
	case *ast.NullNode:
	case *ast.LiteralNode:
		n.kind, n.text, n.quoted = scalarNode, in.Value.Value, true
	case *ast.StringNode:
		n.kind, n.text, n.quoted = scalarNode, in.Value, in.Token.Indicator.String() == "QuotedScalar"
	case *ast.SequenceNode:
		n.kind = listNode
		for _, element := range in.Values {
			value, err := a.resolve(element)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, value)
			n.size += value.size
		}
	case *ast.MappingNode:
		if err := a.resolveMap(n, in.Values); err != nil {
			return nil, err
		}
	default:
		n.kind, n.text = scalarNode, in.GetToken().Value
	}
	if n.size > maxNodes {
		return nil, errorAt(n.line, "aliases expand to more than the limit of 1,000,000 values")
	}
	return n, nil
}

func (a anchors) resolveMap(n *node, entries []*ast.MappingValueNode) error {
	n.kind = mapNode
	for _, entry := range entries {
		value, err := a.resolve(entry.Value)
		if err != nil {
			return err
		}
		n.size += value.size
		key := entry.Key.GetToken()
		if !entry.Key.IsMergeKey() {
			own := pair{key.Value, key.Position.Line, value}
			if i := n.find(own.key); i >= 0 {
				n.pairs[i] = own
			} else {
				n.pairs = append(n.pairs, own)
			}
			continue
		}
		merged := []*node{value}
		if value.kind == listNode {
			merged = value.items
		}
		for _, other := range merged {
			if other.kind != mapNode {
				return errorAt(key.Position.Line, "<< takes a mapping or a list of them")
			}
			for _, p := range other.pairs {
				if n.find(p.key) < 0 {
					n.pairs = append(n.pairs, p)
				}
			}
		}
	}
	return nil
}

func (n *node) find(key string) int {
	return slices.IndexFunc(n.pairs, func(p pair) bool { return p.key == key })
}

// get gives the value under a key, or a null node.
func (n *node) get(key string) *node {
	if i := n.find(key); i >= 0 {
		return n.pairs[i].value
	}
	return &node{line: n.line}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// value gives the node as a JSON value, passing each string through text.
func (n *node) value(text func(*node) string) any {
	switch {
	case n.kind == nullNode:
		return nil
	case n.kind == listNode:
		list := make([]any, len(n.items))
		for i, element := range n.items {
			list[i] = element.value(text)
		}
		return list
	case n.kind == mapNode:
		obj := make(map[string]any, len(n.pairs))
		for _, p := range n.pairs {
			obj[p.key] = p.value.value(text)
		}
		return obj
	case !n.quoted && (n.text == "true" || n.text == "false"):
		return n.text == "true"
	case !n.quoted && jsonNumber.MatchString(n.text):
		return json.Number(n.text)
	}
	return text(n)
}

func asWritten(n *node) string { return n.text }

// scalar and object make a node that messages place on the line of n.
func (n *node) scalar(text string) *node { return &node{kind: scalarNode, line: n.line, text: text} }

func (n *node) object() *node { return &node{kind: mapNode, line: n.line} }

// with sets a key, and gives n.
func (n *node) with(key string, value *node) *node {
	n.pairs = append(slices.DeleteFunc(n.pairs, func(p pair) bool { return p.key == key }), pair{key, value.line, value})
	return n
}

// asList takes a single value for a list of one.
func (n *node) asList() []*node {
	if n.kind == listNode || n.kind == nullNode {
		return n.items
	}
	return []*node{n}
}
