package definition_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/sources/httpsource"
)

const withTLS = `
migrations:
  m:
    source: {http: {url: "https://source.test/rows", tls: {ca: certs/ca.pem, cert: "${CERT:-}", key: "${KEY:-}"}}}
    identity: .id
    destinations: {out: {file: {path: "out/{id}.json"}}}
`

func TestTLSFilesStartAtTheDefinition(t *testing.T) {
	elsewhere := filepath.Join(t.TempDir(), "client.pem")
	m := migrationOf(t, withTLS, map[string]string{"CERT": elsewhere})
	assert.Equal(t, &httpclient.TLS{CA: connector.Path(filepath.Join(m.Dir, "certs", "ca.pem")), Cert: connector.Path(elsewhere)}, m.Source.Connector.Config.(*httpsource.Config).TLS)
}

func TestTLSSettingsThatCannotWork(t *testing.T) {
	for key, want := range map[string]string{
		"key.pem":                          "m.source.http.tls.key needs cert",
		"-----BEGIN PRIVATE KEY----- c2Vj": "m.source.http.tls.key must be the name of a file",
	} {
		_, err := connectors.BuiltIn().Parse("jetferry.yaml", []byte(strings.Replace(withTLS, "${KEY:-}", key, 1)), func(string) (string, bool) { return "", false })
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), key)
	}
}
