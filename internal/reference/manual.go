package reference

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/definition"
)

//go:embed preamble.md
var preamble string

// Manual gives the reference of every setting, as Markdown.
func Manual(registry definition.Registry) []byte {
	page := []byte(preamble)
	for _, g := range describe(registry).groups {
		page = fmt.Appendf(page, "\n## %s\n\n", g.heading())
		if keys := g.choices(); keys != nil {
			page = fmt.Appendf(page, "It needs exactly one of %s.\n\n", codes(keys))
		}
		page = append(page, "| key | value | default | meaning |\n| --- | --- | --- | --- |\n"...)
		for _, s := range g.settings {
			cells := []string{"`" + s.key + "`", cmp.Or(codes(s.enum), s.notation()), s.fallbackText(), s.meaning()}
			if s.required {
				cells[2] = "required"
			}
			for _, cell := range cells {
				page = fmt.Appendf(page, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
			}
			page = append(page, "|\n"...)
		}
	}
	return page
}

func (g *group) heading() string {
	return cmp.Or(strings.TrimPrefix(g.path, "migrations.NAME."), "Top level")
}

func (s setting) fallbackText() string {
	if s.literal {
		return "`" + s.fallback + "`"
	}
	return s.fallback
}

func (s shape) notation() string {
	switch {
	case s.form == custom:
		notation, _ := s.custom.Form()
		return notation
	case s.form == named:
		return "names, each with " + s.element.notation()
	case s.group != nil:
		label := string(s.form)
		if s.group.shorthand != "" {
			label = s.group.shorthand + ", or " + label
		}
		return fmt.Sprintf("[%s](#%s)", label, strings.ToLower(strings.ReplaceAll(s.group.heading(), ".", "")))
	}
	return string(s.form)
}

func codes(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
