package mapping

import (
	"maps"
	"slices"

	"github.com/itchyny/gojq"
)

// Reads collects the top-level fields that expressions read from a row, without running them.
// Where it cannot tell, it errs towards requiring less.
type Reads struct {
	mentioned, required, optional []string
	// probes counts the places that may ask which fields the row has. What such a
	// condition guards is not required.
	probes int
}

// A Value is what is known of a jq value: whether it is the row. The zero Value is not.
type Value struct {
	row bool
	// unsure says that the row may be something else, or have gained unknown fields.
	// Of another value it says that it may tell which fields the row has.
	unsure bool
	// added names the fields that the mapping itself has put there.
	added []string
}

// Row is a source's row as it comes.
func Row() Value { return Value{row: true} }

func (v Value) doubted() Value {
	v.unsure = true
	return v
}

func (v Value) with(names ...string) Value {
	v.added = slices.Concat(v.added, names)
	return v
}

func (v Value) or(other Value) Value {
	return Value{v.row || other.row, v.unsure || other.unsure || v.row != other.row, slices.Concat(v.added, other.added)}
}

// Required lists the fields that every row must have, in the order of their first use.
func (r *Reads) Required() []string {
	return slices.DeleteFunc(slices.Clone(r.required), func(name string) bool { return slices.Contains(r.optional, name) })
}

// Mentioned lists those too that are read only if they are there.
func (r *Reads) Mentioned() []string { return r.mentioned }

// Through notes what e reads of its input, and describes its result. A nil e passes its input on.
func (r *Reads) Through(e *Expr, in Value) Value {
	if e == nil {
		return in
	}
	return scope{Reads: r, functions: e.Functions()}.query(e.query, in)
}

// Filter notes what a condition reads, and describes the values that pass it.
func (r *Reads) Filter(e *Expr, in Value) Value {
	if e == nil {
		return in
	}
	return scope{Reads: r, functions: e.Functions()}.filter(e.query, in)
}

// Fields notes that these fields of a value are read.
func (r *Reads) Fields(of Value, names ...string) {
	for _, name := range names {
		scope{Reads: r}.field(of, name)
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

// A scope is a place in an expression.
type scope struct {
	*Reads
	need need
	// names holds the variables and functions that the expression defines.
	names     map[string]Value
	functions []Function
}

func (s scope) atMost(n need) scope {
	s.need = max(s.need, n)
	return s
}

func (s scope) define(name string, v Value) scope {
	names := map[string]Value{}
	maps.Copy(names, s.names)
	names[name] = v
	s.names = names
	return s
}

func (s scope) field(of Value, name string) {
	if !of.row || slices.Contains(of.added, name) {
		return
	}
	note(&s.mentioned, name)
	switch {
	case s.need == optional || of.unsure:
		s.probes++
		if !of.unsure {
			note(&s.optional, name)
		}
	case s.need == required:
		note(&s.required, name)
	}
}

func note(list *[]string, name string) {
	if !slices.Contains(*list, name) {
		*list = append(*list, name)
	}
}

// inspect notes that a value is used as a whole, in a way that is not followed further.
func (s scope) inspect(v Value) Value {
	if v.row || v.unsure {
		s.probes++
	}
	return Value{}
}

// guard analyses a condition, and gives the scope of what depends on it.
func (s scope) guard(condition *gojq.Query, in Value) scope {
	before := s.probes
	s.inspect(s.query(condition, in))
	if s.probes > before {
		return s.atMost(mentioned)
	}
	return s
}

func (s scope) filter(condition *gojq.Query, in Value) Value {
	if s.guard(condition, in).need != s.need {
		return in.doubted()
	}
	return in
}
