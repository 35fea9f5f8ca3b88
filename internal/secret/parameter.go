package secret

import "regexp"

// MayBeParameter reports whether a parameter of a URL's query may be a credential, by its name or its length.
func MayBeParameter(name, value string) bool { return IsName(name) || len(value) >= shortestInURL }

var author = regexp.MustCompile(`(?i)authors?(\b|_|id|name)`)

// IsCredential is IsName for the name of a record's field, where an author is no secret.
func IsCredential(name string) bool { return IsName(author.ReplaceAllString(name, "")) }
