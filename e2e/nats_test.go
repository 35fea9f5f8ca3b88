package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"
)

// startServer runs a real NATS server on loopback, with JetStream unless configure says otherwise.
func startServer(t testing.TB, configure func(*server.Options)) *server.Server {
	options := &server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, NoSigs: true, NoLog: true}
	if configure != nil {
		configure(options)
	}
	s, err := server.NewServer(options)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(patience))
	return s
}

// A client is any other program on the NATS server.
type client struct {
	t testing.TB
	jetstream.JetStream
}

func connect(t testing.TB, url string, options ...nats.Option) client {
	conn, err := nats.Connect(url, append(options, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return client{t, js}
}

// onNATS moves a project from the embedded server to one of its own.
func (p *project) onNATS() client {
	url := startServer(p.t, nil).ClientURL()
	p.env = append(p.env, "NATS_URL="+url)
	return connect(p.t, url)
}

// command publishes a rollback command for m as a plain NATS message.
func (c client) command(body string) {
	require.NoError(c.t, c.Conn().Publish("jetferry.rollback.m", []byte(body)))
	require.NoError(c.t, c.Conn().Flush())
}

// streams gives the account's streams by name.
func (c client) streams() map[string]*jetstream.StreamInfo {
	found, list := map[string]*jetstream.StreamInfo{}, c.ListStreams(c.t.Context())
	for info := range list.Info() {
		found[info.Config.Name] = info
	}
	require.NoError(c.t, list.Err())
	return found
}

// An operator signs accounts, which is the only way to give one tiers.
type operator struct {
	key, system nkeys.KeyPair
	accounts    map[string]string
}

func newOperator() *operator {
	o := &operator{key: must(nkeys.CreateOperator()), accounts: map[string]string{}}
	o.system = o.account(jwt.OperatorLimits{})
	return o
}

// account takes only JetStream's part of the limits.
func (o *operator) account(limits jwt.OperatorLimits) nkeys.KeyPair {
	account := must(nkeys.CreateAccount())
	claims := jwt.NewAccountClaims(must(account.PublicKey()))
	claims.Limits.JetStreamLimits, claims.Limits.JetStreamTieredLimits = limits.JetStreamLimits, limits.JetStreamTieredLimits
	o.accounts[claims.Subject] = must(claims.Encode(o.key))
	return account
}

// config gives a server's settings for the accounts so far.
func (o *operator) config() string {
	return fmt.Sprintf("operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: %s\n",
		must(jwt.NewOperatorClaims(must(o.key.PublicKey())).Encode(o.key)), must(o.system.PublicKey()), must(json.Marshal(o.accounts)))
}

// credentials writes those of a new user, who may not publish to the denied subjects, and gives the file's path.
func (p *project) credentials(account nkeys.KeyPair, denied ...string) string {
	user := must(nkeys.CreateUser())
	claims := jwt.NewUserClaims(must(user.PublicKey()))
	claims.Pub.Deny = denied
	p.write(claims.Subject, string(must(jwt.FormatUserConfig(must(claims.Encode(account)), must(user.Seed())))))
	return p.path(claims.Subject)
}

// messages gives the latest message of each subject in a stream.
func (c client) messages(name string) map[string]string {
	stream, err := c.Stream(c.t.Context(), name)
	require.NoError(c.t, err)
	found := map[string]string{}
	state := stream.CachedInfo().State
	for seq := state.FirstSeq; state.Msgs > 0 && seq <= state.LastSeq; seq++ {
		if m, err := stream.GetMsg(c.t.Context(), seq); err == nil {
			found[m.Subject] = string(m.Data)
			// A secret could hide in a segment's compressed body.
			if line, body, _ := bytes.Cut(m.Data, []byte("\n")); strings.Contains(m.Subject, ".seg.") && len(body) > 0 {
				found[m.Subject] = string(line) + string(must(s2.Decode(nil, body)))
			}
		} else {
			require.ErrorIs(c.t, err, jetstream.ErrMsgNotFound)
		}
	}
	return found
}
