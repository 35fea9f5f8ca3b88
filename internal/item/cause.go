package item

import (
	"regexp"
	"strings"
)

// A Cause is what failures share if one change would mend them all.
type Cause struct {
	Category        Category
	Prune, NoReplay bool
	pattern         string
}

// Cause leaves out of a failure what differs from item to item.
func (f *Failure) Cause() Cause {
	var pattern strings.Builder
	end := 0
	for _, at := range namingParts.FindAllStringSubmatchIndex(f.Message, -1) {
		pattern.WriteString(withoutValues(f.Message[end:at[0]]))
		end = at[1]
		if text := max(at[2], at[4]); text < 0 {
			pattern.WriteString(f.Message[at[0]:end])
		} else {
			pattern.WriteString(f.Message[at[0]:text] + withoutValues(strings.ReplaceAll(f.Message[text:end-1], `\"`, `"`)))
		}
	}
	pattern.WriteString(withoutValues(f.Message[end:]))
	return Cause{f.Category, f.Prune, f.NoReplay, pattern.String()}
}

// namingParts finds the parts of a message that look like values, and yet tell one cause from another.
// Its two groups are sentences, which may hold values themselves.
var namingParts = regexp.MustCompile(strings.Join([]string{
	`: \d{3}:`, // an HTTP status
	`\b(?:column|field|constraint) "[^"]*"`,
	`[{,] ?"(?:code|field|param)": ?(?:"[^"]*"|\d+)`,
	`[{,] ?"(?:detail|error|message|msg|reason)": ?"((?:[^"\\]|\\.)*)"`,
	`[{,] ?"[A-Za-z_][\w.]*": ?\["([^" ]* (?:[^"\\]|\\.)*)"`, // what is wrong with a field
	`[{,] ?"[A-Za-z_][\w.]*":`,
}, "|"))

var valueParts = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?|\B'[^']*'|=\([^)]*\)|/\S*|\S+@\S+|[\w-]*\d[\w-]*|\b(?:true|false|null)\b|[^\pL]`)

func withoutValues(text string) string { return valueParts.ReplaceAllLiteralString(text, "") }
