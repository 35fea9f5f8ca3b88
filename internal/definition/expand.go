package definition

import (
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/secret"
)

var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand fills ${NAME} and ${NAME:-default} in one pass, so that a value's own $ stays as it is.
func (d *decoder) expand(n *node) string {
	return reference.ReplaceAllStringFunc(n.text, func(written string) string {
		m := reference.FindStringSubmatch(written)
		name, fallback := m[1], m[2]
		if name == "" {
			return "${"
		}
		value, set := d.getenv(name)
		switch {
		case value == "" && fallback != "":
			return fallback[2:]
		case !set:
			d.unset = append(d.unset, errorAt(n.line, "the environment variable %s is not set; set it, or write ${%s:-default}", name, name))
		case strings.Contains(value, "://"):
			secret.AddURL(value)
		case secret.IsName(name):
			secret.Add(value)
		}
		return value
	})
}
