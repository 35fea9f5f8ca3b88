package usage

import (
	"cmp"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// A presence says what reading a field of a value implies about the columns of a row.
// The zero presence implies nothing.
type presence struct {
	// item says that the value is a source's row on its way to becoming an item.
	item bool
	// analysed says that the value is a row of the analysed source, or an array of them.
	analysed bool
	// related names the field of the item that holds the analysed rows, for a parent or a join.
	related string
	// added names the fields of the item that do not come from its source.
	added []string
	// unsure says that the item may be something else by now, or have gained unknown fields.
	// Of any other value it says that the value may tell which fields the item has.
	unsure bool
}

// inItem reports whether the value was taken from the item's related field.
func (p presence) inItem() bool { return p.analysed && !p.item }

func (p presence) doubted() presence {
	p.unsure = true
	return p
}

func (p presence) adding(names ...string) presence {
	p.added = slices.Concat(p.added, names)
	return p
}

func (p presence) or(other presence) presence {
	return presence{
		item:     p.item || other.item,
		analysed: p.item && p.analysed || other.item && other.analysed,
		related:  cmp.Or(p.related, other.related),
		added:    slices.Concat(p.added, other.added),
		unsure:   p.unsure || other.unsure || p.item != other.item,
	}
}

// A need says what reading a field implies at some place in an expression.
type need int

const (
	required need = iota
	// mentioned is a read that may never be reached.
	mentioned
	// optional is a read that expects the field to be missing at times.
	optional
)

// atMost gives a scope whose reads imply no more than n does.
func (s scope) atMost(n need) scope {
	s.need = max(s.need, n)
	return s
}

// noteRead notes what reading a field implies about the columns.
func (s scope) noteRead(of Value, name string) {
	if !of.item && !of.analysed || slices.Contains(of.added, name) {
		return
	}
	if s.need == optional || of.unsure {
		s.probes++
	}
	if !of.analysed {
		return
	}
	s.mentioned = appendNew(s.mentioned, name)
	switch {
	case of.unsure:
	case s.need == optional:
		s.optional = appendNew(s.optional, name)
	case s.need == required && of.inItem():
		s.requiredInItem = append(s.requiredInItem, name)
	case s.need == required:
		s.required = append(s.required, name)
	}
}

// inspect notes that v goes where its presence is not followed, and so may be tested for its fields.
func (s scope) inspect(v Value) Value {
	if v.item || v.unsure {
		s.probes++
	}
	return v.withoutPresence()
}

// guard follows a condition, and gives the scope of what depends on it. Nothing is required
// under a condition that tests which fields there are.
func (s scope) guard(condition *gojq.Query, in Value) scope {
	before := s.probes
	s.inspect(s.query(condition, in))
	if s.probes > before {
		return s.atMost(mentioned)
	}
	return s
}

// filter gives the values that pass a condition.
func (s scope) filter(condition *gojq.Query, in Value) Value {
	if s.guard(condition, in).need != s.need {
		in.unsure = true
	}
	return in
}

// branch is guard for the condition of an `if`, where `.a` and `.a != null` test whether the field is there.
func (s scope) branch(condition *gojq.Query, in Value) scope {
	paths := testedPaths(condition, in)
	for _, path := range paths {
		s.atMost(optional).query(path, in)
	}
	if len(paths) > 0 && in.item {
		s = s.atMost(mentioned)
	}
	return s.guard(condition, in)
}

// testedPaths lists the paths that a condition tests for null.
func testedPaths(q *gojq.Query, in Value) []*gojq.Query {
	path, _ := syntax.Path(q)
	comparesWithNull := (q.Op == gojq.OpEq || q.Op == gojq.OpNe) && syntax.IsBare(q.Right, gojq.TermTypeNull)
	switch {
	case len(path) > 0 || startsAtRelated(q, in):
		return []*gojq.Query{q}
	case q.Op == gojq.OpAnd || q.Op == gojq.OpOr:
		return append(testedPaths(q.Left, in), testedPaths(q.Right, in)...)
	case comparesWithNull, q.Op == gojq.OpPipe && q.Right.String() == "not":
		return testedPaths(q.Left, in)
	case syntax.IsBare(q, gojq.TermTypeQuery):
		return testedPaths(q.Term.Query, in)
	}
	return nil
}

// startsAtRelated reports whether q is a path into the item's related field, such as `.lines[].price`.
func startsAtRelated(q *gojq.Query, in Value) bool {
	return in.related != "" && q.Term != nil && q.Term.Type == gojq.TermTypeIndex && q.Term.Index.Name == in.related
}
