// Package secret keeps credentials out of everything that the process prints or stores.
// The list is process-wide, as the environment that fills it is.
package secret

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

// A shorter path or parameter is more likely a word than a token.
const shortestInURL = 8

var known List

var secretName = regexp.MustCompile(`(?i)token|secret|pass|pwd|key$|auth|credential|signature|^sig$|cookie|session`)

// IsName reports whether a header or parameter of this name usually holds a secret.
func IsName(name string) bool { return secretName.MatchString(name) }

// Add registers a secret, in the spellings in which a server may echo it.
func Add(value string) { known.Hide(value, redacted) }

// Keep exempts a name that the definition spells out, and that commands need, from Redact.
func Keep(name string) { known.Keep(name) }

// Redact replaces every registered secret in text.
func Redact(text string) string { return known.Redact(text) }

var (
	wholeURL = regexp.MustCompile(`^([A-Za-z][\w+.-]*)://[^/?\s]*([^?\s]*)\S*$`)
	// tokenLike tells a generated segment of a path from a word.
	tokenLike = regexp.MustCompile(`^.{16,}$|\d.{7}|.{7}\d`)
)

// AddVariable registers a value from the environment, which then shows as ${name}.
// Of a URL, the scheme and the host stay visible, and so does the name of a database or a bucket.
func AddVariable(name, value string) {
	shown := "${" + name + "}"
	if strings.Contains(value, "://") {
		AddURL(value)
	}
	parts := wholeURL.FindStringSubmatch(value)
	if parts == nil {
		known.Hide(value, shown)
		return
	}
	if database.MatchString(value) || parts[1] == "s3" {
		return
	}
	// A webhook's path is its credential.
	path := strings.TrimSuffix(parts[2], "/")
	for segment := range strings.SplitSeq(path, "/") {
		if tokenLike.MatchString(segment) {
			addEscaped(segment)
		}
	}
	if len(path) >= shortestInURL {
		known.Hide(path, "/${"+name+":path}")
	}
}

var upToHost = regexp.MustCompile(`://[^/?]*@`)

// WithoutUsers takes the user and the password out of each URL in a text.
func WithoutUsers(text string) string { return upToHost.ReplaceAllString(text, "://") }

var userInfo = regexp.MustCompile(`://([^:/@]*)(?::(.*))?@`)

var database = regexp.MustCompile(`^(postgres|postgresql|mysql|mariadb)://`)

// aboutCredential matches a parameter such as authSource, whose value is a common word.
var aboutCredential = regexp.MustCompile(`(?i)(source|mechanism|method|type|mode)$`)

// AddURL registers the credentials in a URL, even in one that does not parse.
func AddURL(raw string) {
	// A user with no password is a token, but for a database it is only a name, and often a common word.
	if m := userInfo.FindStringSubmatch(raw); m != nil && (m[2] != "" || !database.MatchString(raw)) {
		password := cmp.Or(m[2], m[1])
		addEscaped(password)
		// A parser cuts a password at a delimiter that is not escaped, and its error repeats the piece.
		if _, err := url.Parse(raw); err != nil {
			for piece := range strings.FieldsFuncSeq(password, func(r rune) bool { return strings.ContainsRune("#/?@", r) }) {
				addEscaped(piece)
			}
		}
	}
	_, query, _ := strings.Cut(raw, "?")
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		credential := IsName(name) && !aboutCredential.MatchString(name)
		if (credential || len(value) >= shortestInURL) && !strings.HasPrefix(value, "{") {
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
