package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// withConfig starts a server with settings in NATS's own format.
func (p *project) withConfig(config string) string {
	p.write("nats.conf", config)
	return startServer(p.t, func(o *server.Options) { require.NoError(p.t, o.ProcessConfigFile(p.path("nats.conf"))) }).ClientURL()
}

func TestWaysToAuthenticate(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(p *project) (url string, env []string){
		"user and password": func(p *project) (string, []string) {
			return p.withConfig(`authorization {user: ada, password: "pa55word"}`), []string{"NATS_USER=ada", "NATS_PASSWORD=pa55word"}
		},
		"token": func(p *project) (string, []string) {
			return p.withConfig(`authorization {token: "t0ken"}`), []string{"NATS_TOKEN=t0ken"}
		},
		"nkey": func(p *project) (string, []string) {
			user := must(nkeys.CreateUser())
			p.write("user.nk", string(must(user.Seed())))
			return p.withConfig(fmt.Sprintf(`authorization {users: [{nkey: %s}]}`, must(user.PublicKey()))), []string{"NATS_NKEY=user.nk"}
		},
		"credentials file": operatorMode,
		"mutual TLS":       mutualTLS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, `[{"id":1}]`)
			url, env := setUp(r.project)
			// A service, too, ends at what waiting cannot cure.
			r.with("NATS_URL=" + url).start("processor").wait().exits(1).says("NATS")
			r.with(env...).jetferry("run", "--nats", fmt.Sprintf("nats://127.0.0.1:%d,%s", freePort(t), url)).is(0, counts{"created": 1})
		})
	}
}

func operatorMode(p *project) (string, []string) {
	op := newOperator()
	account := op.account(jwt.OperatorLimits{JetStreamLimits: jwt.JetStreamLimits{DiskStorage: jwt.NoLimit}})
	return p.withConfig(op.config()), []string{"NATS_CREDS=" + p.credentials(account)}
}

// mutualTLS uses one self-signed certificate as CA, server and client.
func mutualTLS(p *project) (string, []string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	p.write("cert.pem", string(cert))
	p.write("key.pem", string(private))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(cert)
	s := startServer(p.t, func(o *server.Options) {
		o.TLSTimeout = patience.Seconds()
		o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(cert, private))}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}
	})
	return s.ClientURL(), []string{"NATS_CA=cert.pem", "NATS_CERT=cert.pem", "NATS_KEY=key.pem"}
}

func TestUnfitServersAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[]`)
	r.jetferry("run", "--nats", startServer(t, func(o *server.Options) { o.JetStream = false }).ClientURL()).is(1).says("no JetStream")
	r.jetferry("run", "--nats", startServer(t, nil).ClientURL(), "--replicas", "3").exits(1).says("needs a cluster")
	down := r.jetferry("status", "--nats", fmt.Sprint("nats://ada:hunter2@127.0.0.1:", freePort(t))).exits(1).says("connect to NATS")
	assert.NotContains(t, down.stderr, "hunter2")

	// An old server is told by its greeting alone, so that is all that this one has.
	old := must(net.Listen("tcp", "127.0.0.1:0"))
	defer old.Close()
	go func() {
		if conn, err := old.Accept(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, `INFO {"version":"2.12.1","proto":1,"headers":true,"max_payload":1048576,"jetstream":true}`, "\r\n")
			for buf := make([]byte, 4096); err == nil; fmt.Fprint(conn, "PONG\r\n") {
				_, err = conn.Read(buf)
			}
		}
	}()
	r.start("processor", "--nats", old.Addr().String()).wait().exits(1).says("version 2.12.1;", "needs 2.12.15")
}

// withRoles starts a server with a user for each set of deploy/permissions.conf.
func (p *project) withRoles() (url string, as func(role string) *project) {
	p.write("permissions.conf", string(must(os.ReadFile("../deploy/permissions.conf"))))
	config := "include permissions.conf\nauthorization { users: [\n"
	for _, role := range []string{"discoverer", "processor", "rollbacker", "commander", "admin"} {
		config += fmt.Sprintf("{user: %s, password: letmein, permissions: $%s}\n", role, strings.ToUpper(role))
	}
	url = p.withConfig(config + "]}")
	return url, func(role string) *project { return p.with("NATS_URL="+url, "NATS_USER="+role, "NATS_PASSWORD=letmein") }
}

func TestEachRoleGetsByWithItsPermissions(t *testing.T) {
	t.Parallel()
	big := fmt.Sprintf(`{"id":2,"text":"%s"}`, strings.Repeat("x", 3<<20))
	r := newRig(t, `[{"id":1},`+big+`,{"id":3},{}]`, "to rate: 1000/s")
	url, as := r.withRoles()

	as("processor").start("processor").wait().exits(1).says("Permissions Violation", "STREAM.CREATE")
	as("admin").jetferry("status").exits(0)
	// This leaves batches of a replaced run for the next one to clear.
	logs := as("discoverer").discoverer("--no-wait").wait().exits(0).stderr
	r.api.reject(http.StatusBadRequest, "2", "3")
	rollbacker := as("rollbacker").serve("rollbacker")
	discoverer := as("discoverer").discoverer()
	discoverer.awaitLog("waiting for a processor")
	processor := as("processor").serve("processor", "--listen", "127.0.0.1:0")
	logs += discoverer.wait().is(3, counts{"created": 1, "failed": 3}).stderr
	r.api.reject(http.StatusBadRequest, "3")
	r.api.set("2", big)
	logs += as("discoverer").discoverer().wait().is(3, counts{"unchanged": 1, "updated": 1, "failed": 2}).stderr
	logs += as("admin").jetferry("replay").is(3, counts{"failed": 1}).stderr
	connect(t, url, nats.UserInfo("commander", "letmein")).command(`{"all":true}`)
	rollbacker.awaitLog("deleted=1 restored=1")
	commander := connect(t, url, nats.UserInfo("commander", "letmein")).Conn()
	results := must(commander.SubscribeSync("jetferry.results.*"))
	require.NoError(t, commander.Publish("jetferry.rollback.misspelt", []byte(`{"all":true}`)))
	assert.Contains(t, string(must(results.NextMsg(patience)).Data), "there is no migration")
	await(t, "the command to go", func() bool { return as("admin").status().Unknown == nil })
	_, metrics := get(t, processor.listening()+"/metrics")
	assert.Contains(t, metrics, `jetferry_commands_waiting{migration="m"} 0`)
	assert.NotContains(t, logs+processor.stderr.String()+rollbacker.stderr.String(), "Violation")

	never := []string{"$JS.API.STREAM.DELETE.KV_jetferry_m", "$JS.API.STREAM.PURGE.KV_jetferry_m", "$JS.API.STREAM.CREATE.other", "$JS.API.STREAM.UPDATE.KV_jetferry_m"}
	for role, forbidden := range map[string][]string{
		"discoverer": {"jetferry.rollback.m", "jetferry.undo.m", "jetferry.failed.m.rejected.1", "$JS.API.CONSUMER.MSG.NEXT.jetferry-items.items-m"},
		"processor":  {"jetferry.rollback.m", "jetferry.undo.m", "jetferry.items.m", "$JS.API.STREAM.PURGE.jetferry-items"},
		"rollbacker": {"jetferry.rollback.m", "jetferry.items.m"},
		"commander":  {"jetferry.items.m", "$KV.jetferry_m.seg.0.1", "$JS.API.DIRECT.GET.KV_jetferry_m"},
	} {
		conn := connect(t, url, nats.UserInfo(role, "letmein"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})).Conn()
		for _, subject := range append(forbidden, never...) {
			require.NoError(t, conn.Publish(subject, nil))
			require.NoError(t, conn.Flush())
			require.ErrorContains(t, conn.LastError(), fmt.Sprintf("Permissions Violation for Publish to %q", subject), role)
		}
	}
}
