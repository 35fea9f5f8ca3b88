package httpdest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

var (
	nextLink = regexp.MustCompile(`(?i)rel="?[^",;]*\bnext\b`)

	// These match the names of fields and headers, in lower case and without punctuation.
	moreName  = regexp.MustCompile(`^(has|is)?(more|next|nextpage|truncated)(results|items|records)?$`)
	nextName  = regexp.MustCompile(`^(x|odata)?next(page|records)?(url|uri|link|cursor|token|offset)?$`)
	totalName = regexp.MustCompile(`^(x|xwp|odata)?(total|count|total(count|size|results|items|records|entries|elements|hits))$`)
)

// hasNextPage reports whether a reply with listed entries says that there are more. Its body
// counts only if `items` is set, since otherwise the body is the list or the record itself.
func (o *operation) hasNextPage(r reply, listed int) bool {
	if slices.ContainsFunc(r.header.Values("Link"), nextLink.MatchString) {
		return true
	}
	for name := range r.header {
		if promisesMore(name, r.header.Get(name), listed) {
			return true
		}
	}
	if o.Items == nil {
		return false
	}
	envelope, _ := r.decode()
	return envelopePromisesMore(envelope, listed)
}

func envelopePromisesMore(v any, listed int) bool {
	fields, _ := v.(item.Object)
	for name, value := range fields {
		if promisesMore(name, value, listed) || envelopePromisesMore(value, listed) {
			return true
		}
	}
	return false
}

func promisesMore(name string, value any, listed int) bool {
	name = strings.ToLower(separators.ReplaceAllString(name, ""))
	if more, isFlag := value.(bool); isFlag {
		return more && moreName.MatchString(name)
	}
	// Beside an empty page, a cursor is only for polling, and a total counts the whole collection.
	if listed == 0 || tracking.Empty(value) {
		return false
	}
	total, _ := strconv.Atoi(text(value))
	return nextName.MatchString(name) && text(value) != "0" || totalName.MatchString(name) && total > listed
}
