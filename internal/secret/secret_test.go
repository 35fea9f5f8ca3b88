package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichPartsOfAURLAreSecret(t *testing.T) {
	for _, url := range []string{"postgres://postgres@host/postgres", "mysql://admin:p%40ssword@host/db", "https://token123@host/?api_key=key456&page=1"} {
		AddURL(url)
	}
	assert.Equal(t, "postgres admin [redacted] [redacted] [redacted] page=1", Redact("postgres admin p@ssword token123 key456 page=1"))
}
