// Package secret keeps credentials out of everything that the process prints or stores.
// The list is process-wide, as the environment that fills it is.
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Shorter values would garble ordinary words and numbers.
const minLength = 4

var known struct {
	sync.RWMutex
	values []string
}

var secretName = regexp.MustCompile(`(?i)token|secret|pass|pwd|key$|auth|credential|signature|^sig$|cookie|session`)

// IsName reports whether a variable, header or parameter of this name usually holds a secret.
func IsName(name string) bool { return secretName.MatchString(name) }

// Add registers a secret, in the spellings in which a server may echo it.
func Add(value string) {
	if len(value) < minLength {
		return
	}
	quoted, _ := json.Marshal(value)
	inJSON := string(quoted[1 : len(quoted)-1])
	known.Lock()
	defer known.Unlock()
	for _, form := range []string{value, url.QueryEscape(value), url.PathEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)} {
		if !slices.Contains(known.values, form) {
			known.values = append(known.values, form)
		}
	}
	// Longest first, since one secret may contain another.
	slices.SortFunc(known.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

var upToHost = regexp.MustCompile(`://[^/?]*@`)

// WithoutUsers takes the user and the password out of each URL in a text.
func WithoutUsers(text string) string { return upToHost.ReplaceAllString(text, "://") }

var userInfo = regexp.MustCompile(`://([^:/@]*)(?::(.*))?@`)

var database = regexp.MustCompile(`^(postgres|postgresql|mysql|mariadb)://`)

// AddURL registers the credentials in a URL, even in one that does not parse.
func AddURL(raw string) {
	// A user with no password is a token, but for a database it is only a name, and often a common word.
	if m := userInfo.FindStringSubmatch(raw); m != nil && (m[2] != "" || !database.MatchString(raw)) {
		addEscaped(cmp.Or(m[2], m[1]))
	}
	_, query, _ := strings.Cut(raw, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); (IsName(name) || len(value) >= 8) && !strings.HasPrefix(value, "{") {
			addEscaped(value)
		}
	}
}

func addEscaped(value string) {
	Add(value)
	if plain, err := url.PathUnescape(value); err == nil {
		Add(plain)
	}
}

// Redact replaces every registered secret in text.
func Redact(text string) string {
	known.RLock()
	defer known.RUnlock()
	for _, value := range known.values {
		text = strings.ReplaceAll(text, value, "[redacted]")
	}
	return text
}
