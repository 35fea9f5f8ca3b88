package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// askTimeout bounds a request that need not be answered.
	askTimeout = time.Second

	errCodeOtherStream jetstream.ErrorCode = 10060
)

func (c *Conn) jetStream(conn *nats.Conn) (jetstream.JetStream, error) {
	if c.domain == "" {
		return jetstream.New(conn)
	}
	return jetstream.NewWithDomain(conn, c.domain)
}

// adoptDomain addresses the domain that has answered, if the connected server is outside it.
// A leaf node may forward the API to a domain, and yet not the subjects of buckets.
func (c *Conn) adoptDomain(ctx context.Context) {
	domain := c.account.Load().Domain
	if c.domain != "" || domain == "" || domain == c.NATS.ConnectedDomain() {
		return
	}
	js, err := jetstream.NewWithDomain(c.NATS, domain)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, firstTimeout)
	defer cancel()
	if _, err := js.AccountInfo(ctx); err == nil {
		c.JS, c.domain = js, domain
	}
}

// Domain is the JetStream domain that holds the streams, if it has a name.
func (c *Conn) Domain() string { return c.account.Load().Domain }

// route gives the subject by which a message reaches the domain. Those of the API and of buckets
// do not cross a leaf node's link without the domain's prefix.
func (c *Conn) route(subject string) string {
	if c.domain != "" && (strings.HasPrefix(subject, "$KV.") || strings.HasPrefix(subject, jetstream.DefaultAPIPrefix)) {
		return "$JS." + c.domain + ".API." + strings.TrimPrefix(subject, jetstream.DefaultAPIPrefix)
	}
	return subject
}

// Remote reports whether JetStream is beyond a leaf node's link, so that a subscription hears nothing of a bucket.
// One with the domain's prefix is no remedy: the hub would close the link.
func (c *Conn) Remote() bool { return c.domain != "" && c.domain != c.NATS.ConnectedDomain() }

// unstorable builds a message that every stream refuses.
func unstorable(subject string) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"."}}}
}

// refuseSharedSubjects gives an error if a stream is missing here, and yet a stream listens to its subject. That one
// is beyond a leaf node's link, which such subjects cross, so each would store the other's messages.
func (c *Conn) refuseSharedSubjects(ctx context.Context, name, subject string) error {
	if c.Embedded() {
		return nil
	}
	if found, err := c.hasStream(ctx, name); found || err != nil {
		return err
	}
	if !c.streamListens(ctx, subject) {
		return nil
	}
	// Another process may have made it meanwhile.
	if found, err := c.hasStream(ctx, name); found || err != nil {
		return err
	}
	return fmt.Errorf("the namespace %s is in use outside the JetStream domain %q, and its subjects cross leaf nodes; "+
		"name that domain with --js-domain, or choose another --namespace", c.Namespace, c.Domain())
}

func (c *Conn) streamListens(ctx context.Context, subject string) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := c.NATS.RequestMsgWithContext(ctx, unstorable(subject))
	var answer struct {
		Error jetstream.APIError `json:"error"`
	}
	return err == nil && json.Unmarshal(reply.Data, &answer) == nil && answer.Error.ErrorCode == errCodeOtherStream
}

// explainSilence says why nothing listens to JetStream's API. It gives nats.ErrNoResponders for as long as that may pass.
func (c *Conn) explainSilence(waited time.Duration) error {
	enabled, _ := c.NATS.ConnectedServerJetStream()
	switch domain := c.options.Domain; {
	case !c.NATS.IsConnected() || enabled && cmp.Or(domain, c.NATS.ConnectedDomain()) == c.NATS.ConnectedDomain():
		return nats.ErrNoResponders
	case domain == "":
		return errors.New("the NATS server has no JetStream; start it with -js, or on a leaf node name the hub's domain with --js-domain")
	case c.options.Patient || waited < firstTimeout:
		return fmt.Errorf("JetStream domain %q: %w", domain, nats.ErrNoResponders)
	default:
		return fmt.Errorf("no JetStream domain %q answers at this NATS server; check --js-domain, and that the leaf node is connected to it", domain)
	}
}
