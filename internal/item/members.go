package item

import "github.com/go-json-experiment/json"

// A Builder writes a JSON object by hand, for the values that are stored once for every item.
// Its methods leave out what is zero, as the omitzero tag does.
type Builder struct {
	Out []byte
	Err error
}

// Name begins a member.
func (b *Builder) Name(name string) {
	b.Next()
	b.Out = append(append(append(b.Out, '"'), name...), '"', ':')
}

// Next begins an element of an array.
func (b *Builder) Next() {
	if last := b.Out[len(b.Out)-1]; last != '{' && last != '[' {
		b.Out = append(b.Out, ',')
	}
}

// Write adds JSON as it is.
func (b *Builder) Write(text string) { b.Out = append(b.Out, text...) }

// Raw adds a member whose value is JSON already.
func (b *Builder) Raw(name string, value []byte) {
	if len(value) > 0 {
		b.Name(name)
		b.Out = append(b.Out, value...)
	}
}

// Quote adds a string.
func (b *Builder) Quote(text string) {
	if out, err := Quote(b.Out, text); err != nil {
		b.Err = err
	} else {
		b.Out = out
	}
}

// Text adds a member that is a string.
func (b *Builder) Text(name, text string) {
	if text != "" {
		b.Name(name)
		b.Quote(text)
	}
}

// Flag adds a member that is true.
func (b *Builder) Flag(name string, set bool) {
	if set {
		b.Name(name)
		b.Write("true")
	}
}

// Hash adds a member that is a hash.
func (b *Builder) Hash(name string, h Hash) {
	if h != (Hash{}) {
		b.Name(name)
		b.Out, _ = h.AppendText(append(b.Out, '"'))
		b.Write(`"`)
	}
}

// Member adds any other member, if it is present.
func Member[T any](b *Builder, name string, present bool, value T) {
	if !present {
		return
	}
	data, err := json.Marshal(value)
	if b.Raw(name, data); err != nil {
		b.Err = err
	}
}

// Into reads the text of a member that has no quicker way.
func Into[T any](value string, target *T) bool { return json.Unmarshal([]byte(value), target) == nil }

// Parse reads a hash from a JSON string.
func (h *Hash) Parse(value string) bool {
	text, ok := Unquote(value)
	return ok && h.UnmarshalText([]byte(text)) == nil
}
