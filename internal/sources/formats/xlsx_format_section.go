package formats

import (
	"regexp"
	"strconv"
	"strings"
)

// A section is one of the parts of a number format between semicolons.
type section struct {
	// operator and bound are a condition such as [<=99999].
	operator string
	bound    float64
	// mask is the section's text, with a placeholder for each digit. It is empty unless
	// the section writes a whole number digit by digit, with no fraction, scale or date.
	mask string
}

// The placeholders in a mask, for 0 and # in a format. XML text cannot hold them.
const (
	alwaysDigit   = "\x00"
	optionalDigit = "\x01"
	placeholders  = alwaysDigit + optionalDigit
)

var (
	formatToken     = regexp.MustCompile(`(?s)"[^"]*"|\[[^\]]*\]|[\\_*].|.`)
	formatCondition = regexp.MustCompile(`^\[(<=|>=|<>|<|>|=) *(-?[\d.]+)\]$`)
)

func parseSections(format string) (sections []section) {
	var s section
	plain := true
	for _, token := range append(formatToken.FindAllString(format, -1), ";") {
		switch first := token[0]; {
		case token == ";":
			if !plain {
				s.mask = ""
			}
			sections = append(sections, s)
			s, plain = section{}, true
		case token == "0":
			s.mask += alwaysDigit
		case token == "#":
			s.mask += optionalDigit
		case first == '"':
			s.mask += strings.Trim(token, `"`)
		case first == '\\':
			s.mask += token[1:]
		case first == '[':
			if m := formatCondition.FindStringSubmatch(token); m != nil {
				s.operator = m[1]
				s.bound, _ = strconv.ParseFloat(m[2], 64)
			}
		case first == '_' || first == '*':
			// These only align the number.
		case strings.ContainsAny(token, ".,%?@eEdDmMyYhHsS"):
			plain = false
		default:
			s.mask += token
		}
	}
	return sections
}

// isCode reports whether a section shows a number as a code, such as a postcode: it adds digits, or hyphens between them.
func (s section) isCode() bool {
	first, last := strings.IndexAny(s.mask, placeholders), strings.LastIndexAny(s.mask, placeholders)
	if first < 0 {
		return false
	}
	return strings.ContainsAny(s.mask[first:last], alwaysDigit+"-") || strings.ContainsAny(s.mask[:last], "0123456789")
}

// sectionFor gives the section that shows a number, which is not negative.
func sectionFor(sections []section, number float64) section {
	conditional := sections[0].operator != "" || len(sections) > 1 && sections[1].operator != ""
	if !conditional {
		if number == 0 && len(sections) > 2 {
			return sections[2]
		}
		return sections[0]
	}
	for _, s := range sections {
		if s.appliesTo(number) {
			return s
		}
	}
	return section{}
}

func (s section) appliesTo(number float64) bool {
	switch {
	case s.operator == "":
		return true
	case number < s.bound:
		return strings.Contains(s.operator, "<")
	case number > s.bound:
		return strings.Contains(s.operator, ">")
	}
	return strings.Contains(s.operator, "=")
}

// show fills the placeholders from the right. The first takes all digits that are left.
func (s section) show(digits string) string {
	digits = strings.TrimLeft(digits, "0")
	first := strings.IndexAny(s.mask, placeholders)
	shown := ""
	for i := len(s.mask) - 1; i >= 0; i-- {
		piece := s.mask[i : i+1]
		switch {
		case piece != alwaysDigit && piece != optionalDigit:
		case digits != "" && i == first:
			piece, digits = digits, ""
		case digits != "":
			piece, digits = digits[len(digits)-1:], digits[:len(digits)-1]
		case piece == alwaysDigit:
			piece = "0"
		default:
			piece = ""
		}
		shown = piece + shown
	}
	return shown
}
