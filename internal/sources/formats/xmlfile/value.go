package xmlfile

import (
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
)

// A builder turns one row's element into a JSON value.
type builder struct {
	*tree
	shapes *shapes
	// repeatedBytes counts the text that is given again as #text or #xml of an element around it.
	repeatedBytes int
	err           error
}

func (b *builder) value(e *element, s *shape) any {
	keepsAttributes := s.copied || !s.use.Whole
	if s.object || e.hasChildren() || (e.hasAttributes() && keepsAttributes) {
		if e.isNil && !e.hasAttributes() && !e.hasChildren() {
			return nil
		}
		if !s.object {
			noteLine(&s.asObject, e)
		}
		return b.object(e, s)
	}
	text := b.textIn(e.text)
	switch {
	case e.isNil && blank(text):
		return nil
	case !blank(text):
		noteLine(&s.asText, e)
	case e.hasAttributes():
		noteLine(&s.onlyAttributes, e)
	}
	return text
}

func (b *builder) object(e *element, s *shape) item.Object {
	fields := item.Object{}
	for _, a := range b.attributes[e.attributes.from:e.attributes.to] {
		if _, twice := fields[a.name]; twice {
			b.err = fmt.Errorf("<%s> has the attribute %s twice", e.name, item.Shorten(a.name[1:], 40))
		}
		fields[a.name] = a.value
	}
	hasText := b.hasOwnText(e)
	mixed := hasText && e.hasChildren()
	if mixed {
		noteLine(&s.mixed, e)
	} else if hasText {
		noteLine(&s.textBesideAttributes, e)
	}
	keptWhole := s.copied || s.use.Whole || s == b.shapes.unread
	if s.use.Fields[markupField] != nil || (mixed && keptWhole) {
		fields[markupField] = b.markupOf(e)
	}
	if mixed && s == b.shapes.unread {
		return fields
	}
	// White space is text in an element with only attributes, but layout in one that should have children.
	onlySpace := e.text.to > e.text.from && !e.hasChildren() && len(s.lists) == 0
	if hasText || onlySpace || s.use.Fields[textField] != nil {
		fields[textField] = b.textOf(e, hasText)
	}
	for _, name := range s.lists {
		fields[name] = []any{}
	}
	for child := range b.children(e) {
		b.addChild(fields, child, b.shapes.under(s, child.name))
	}
	return fields
}

func (b *builder) addChild(fields item.Object, e *element, s *shape) {
	v := b.value(e, s)
	earlier, repeats := fields[e.name]
	list, isList := earlier.([]any)
	switch {
	case isList || s.list:
		fields[e.name] = append(list, v)
	case repeats:
		noteLine(&s.repeated, e)
		fields[e.name] = []any{earlier, v}
	default:
		fields[e.name] = v
	}
}

// textOf gives all the text inside e, that of its children too.
func (b *builder) textOf(e *element, hasText bool) any {
	if (e.isNil && !hasText) || (e.hasChildren() && !b.reserve(e.text)) {
		return nil
	}
	return b.textIn(e.text)
}

func (b *builder) markupOf(e *element) any {
	if !b.reserve(e.markup) {
		return nil
	}
	return string(b.markup[e.markup.from:e.markup.to])
}

// reserve counts text that is given a second time, and reports whether the row is still within its limit.
func (b *builder) reserve(s span) bool {
	b.repeatedBytes += s.to - s.from
	if b.repeatedBytes > item.MaxSize {
		b.err = errRowTooLarge
	}
	return b.err == nil
}
