package httpclient

import (
	"strings"

	"github.com/jetferry/jetferry/connector"
)

// TLS names the files for a server with a private CA, or one that asks for a client certificate.
// The paths are absolute. The files are read only where they are used, as a processor has no need of a source's.
type TLS struct {
	CA   connector.Path `yaml:"ca" doc:"A PEM file of authorities to trust besides the system's."`
	Cert connector.Path `yaml:"cert" doc:"A PEM file with the client certificate, followed by any intermediates."`
	Key  connector.Path `yaml:"key" default:"~the file of <cert>" doc:"A PEM file with the certificate's private key, not encrypted."`
}

func (t *TLS) Check() error {
	for _, setting := range [][2]string{{"ca", string(t.CA)}, {"cert", string(t.Cert)}, {"key", string(t.Key)}} {
		if strings.Contains(setting[1], "-----BEGIN") {
			return connector.BadSetting(setting[0], "must be the name of a file, not what the file holds")
		}
	}
	if t.Key != "" && t.Cert == "" {
		return connector.BadSetting("key", "needs cert, the certificate that it belongs to")
	}
	return nil
}
