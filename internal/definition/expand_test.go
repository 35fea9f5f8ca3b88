package definition_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheResolvedDigestCoversSettingsAndNoCredentials(t *testing.T) {
	const text = `
migrations:
  m:
    source: {http: {url: "http://source.test/${FEED:-a}"}}
    identity: .id
    destinations:
      api:
        owned: "${OWNED:-false}"
        concurrency: "${WIDTH:-8}"
        http:
          url: "http://${LOGIN:-ada:one}@api.test/records/{id}?token=${IN_QUERY:-one}"
          update: {method: "${METHOD:-PUT}"}
          headers: {X-Hub: "${IN_HEADER:-one}"}
          auth: {bearer: "${BEARER:-one}"}
          tls: {cert: "${CERT:-one.pem}"}
`
	digest := func(name, value string) string {
		return migrationOf(t, text, map[string]string{name: value}).ResolvedDigest.String()
	}
	usual := digest("OWNED", "false")
	assert.NotEqual(t, usual, digest("OWNED", "true"))
	assert.NotEqual(t, usual, digest("METHOD", "PATCH"))
	for _, name := range []string{"FEED", "WIDTH", "LOGIN", "IN_QUERY", "IN_HEADER", "BEARER", "CERT"} {
		assert.Equal(t, usual, digest(name, "2"), name)
	}
}
