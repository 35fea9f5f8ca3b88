package secret

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichPartsOfAURLAreSecret(t *testing.T) {
	for _, url := range []string{"postgres://postgres@host/postgres", "mysql://admin:p%40ssword@host/db", "https://token123@host/?api_key=key456&page=1&authSource=admin"} {
		AddURL(url)
	}
	assert.Equal(t, "postgres admin [redacted] [redacted] [redacted] page=1", Redact("postgres admin p@ssword token123 key456 page=1"))
}

func TestAVariableShowsAsItsName(t *testing.T) {
	AddVariable("WEBHOOK", "17/k9 long-value-of-a-webhook-0123456789")
	AddVariable("HOOK_URL", "https://hooks.test/services/T0123456/xoxo/")
	AddVariable("DB", "postgres://host/warehouse")
	for text, want := range map[string]string{
		"PUT /rest/17/k9%20long-value-of-a-webhook-0123456789/1": "PUT /rest/${WEBHOOK}/1",
		`string ("17/k9 long-value-of-a-we ...") and number`:     `string ("${WEBHOOK} ...") and number`,
		"https://hooks.test/services/T0123456/xoxo/1":            "https://hooks.test/${HOOK_URL:path}/1",
		"no team T0123456 in services":                           "no team [redacted] in services",
		"host/warehouse":                                         "host/warehouse",
	} {
		assert.Equal(t, want, Redact(text))
		assert.Equal(t, want, Redact(want))
	}
}

func TestANameStaysAndASecretThatOverlapsItGoes(t *testing.T) {
	var l List
	l.Keep("post_attachments")
	l.Keep("bots")
	for _, value := range []string{"attachments", "bots-password", "s3cret", "NAME"} {
		l.Hide(value, "${NAME}")
	}
	assert.Equal(t, "post_attachments: ${NAME} ${NAME} /bot${NAME}", l.Redact("post_attachments: attachments bots-password /bots3cret"))
}

func TestAPasswordStaysHiddenWhereAParserCutsIt(t *testing.T) {
	for _, password := range []string{"Horse1#staple", "Horse2/staple", "Horse3?staple"} {
		raw := "redis://:" + password + "@host:6379/2"
		AddURL(raw)
		_, err := url.Parse(raw)
		assert.NotRegexp(t, "Horse|staple", Redact(err.Error()))
	}
}
