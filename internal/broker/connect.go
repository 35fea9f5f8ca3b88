// Package broker connects to NATS, or embeds it, and gives the few JetStream operations
// that jetferry needs in a form that survives elections and lost replies.
//
// Start with [Conn.Do], which repeats every request, and [Stream.Commit], the atomic write.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/secret"
)

// Options say where NATS is and how to use it.
type Options struct {
	// URL lists servers, separated by commas. Without one, a server is embedded in StateDir.
	URL      string
	StateDir string
	// Scratch says that the embedded server's data need not outlive the process.
	Scratch bool
	// Dialer, if set, reaches the servers of URL in place of the network.
	Dialer nats.CustomDialer

	Creds, NKey, Token, User, Password string
	CA, Cert, Key                      string

	Name      string
	Namespace string
	// Domain names the JetStream domain to use, in place of the connected server's.
	Domain string
	// Replicas is the least number of copies of each stream. With 0 it is three, or as many as the cluster and the account allow.
	Replicas int
	// ReadOnly creates and changes no stream.
	ReadOnly bool
	// Patient waits for NATS for ever.
	Patient bool
}

// A Conn is a connection to JetStream, within one namespace.
type Conn struct {
	NATS      *nats.Conn
	JS        jetstream.JetStream
	Namespace string

	// A direct get blocks its connection at the server until the commit under way is stored. So reads
	// and commits each have a connection of their own, and neither delays the queues.
	reads, commits jetstream.JetStream
	options        Options
	embedded       *embedded
	// denied is the latest permission error, and warned the Unix time of the latest warning.
	denied atomic.Pointer[error]
	warned atomic.Int64

	// domain is that by which JetStream is addressed, if any.
	domain  string
	account atomic.Pointer[jetstream.AccountInfo]
	// streams has each open *Stream by its name.
	streams  sync.Map
	upkeepMu sync.Mutex
	// fewNodes says that the cluster has refused a number of copies, and noCluster that a lone server has.
	fewNodes, noCluster, warnedOfCopies atomic.Bool
}

// minPayload is the least max_payload that leaves room for a claim, which cannot go to the object store.
const minPayload = 64_000

// Connect returns once JetStream answers.
func Connect(ctx context.Context, o Options) (*Conn, error) {
	c := &Conn{Namespace: o.Namespace, options: o, domain: o.Domain}
	settings, err := c.settings()
	if err != nil {
		return nil, err
	}
	url := o.URL
	if url == "" {
		c.embedded, err = newEmbedded(o.StateDir, o.Scratch)
		if err != nil {
			return nil, err
		}
		url = "nats://embedded"
		settings = append(settings, nats.SetCustomDialer(c.embedded), nats.SkipHostLookup(), nats.ReconnectWait(50*time.Millisecond))
	}
	c.JS, err = c.dial(ctx, url, settings)
	if err == nil {
		c.NATS = c.JS.Conn()
		err = c.checkServer(ctx)
	}
	if err == nil {
		c.adoptDomain(ctx)
		c.reads, err = c.dial(ctx, url, settings)
	}
	if err == nil {
		c.commits, err = c.dial(ctx, url, settings)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) settings() ([]nats.Option, error) {
	o := c.options
	settings := []nats.Option{
		nats.Name(o.Name),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// A request that waited out an outage in a buffer would arrive after its retry.
		nats.ReconnectBufSize(-1),
		// The default would allocate half a megabyte for each read.
		nats.SyncQueueLen(pageMessages + 64),
		nats.PingInterval(5 * time.Second),
		nats.MaxPingsOutstanding(3),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				c.denied.Store(&err)
				// Do returns it. Only a connection that writes has messages which nobody waits for.
				if o.ReadOnly {
					return
				}
			}
			slog.Warn("NATS reports an error", "error", err)
		}),
	}
	if o.URL == "" {
		return settings, nil
	}
	if o.Dialer != nil {
		settings = append(settings, nats.SetCustomDialer(o.Dialer), nats.SkipHostLookup())
	}
	for url := range strings.SplitSeq(o.URL, ",") {
		if !strings.Contains(url, "://") {
			url = "nats://" + url
		}
		secret.AddURL(url)
	}
	secret.Add(o.Token)
	secret.Add(o.Password)
	settings = append(settings, nats.Token(o.Token), nats.UserInfo(o.User, o.Password))
	if o.Creds != "" {
		settings = append(settings, nats.UserCredentials(o.Creds))
	}
	if o.CA != "" {
		settings = append(settings, nats.RootCAs(o.CA))
	}
	if o.Cert != "" || o.Key != "" {
		settings = append(settings, nats.ClientCert(o.Cert, o.Key))
	}
	if o.NKey != "" {
		nkey, err := nats.NkeyOptionFromSeed(o.NKey)
		return append(settings, nkey), err
	}
	return settings, nil
}

func (c *Conn) dial(ctx context.Context, url string, settings []nats.Option) (jetstream.JetStream, error) {
	for start := time.Now(); ; {
		conn, err := nats.Connect(url, settings...)
		if err == nil {
			return c.jetStream(conn)
		}
		switch {
		case c.embedded != nil && c.embedded.failure() != nil:
			return nil, c.embedded.failure()
		case c.embedded != nil && time.Since(start) > maxWait:
			return nil, fmt.Errorf("another jetferry holds %s and does not answer: %w", c.options.StateDir, err)
		case c.embedded != nil:
			// Its owner is starting or ending.
		case strings.Contains(strings.ToLower(err.Error()), "authorization violation"):
			return nil, fmt.Errorf("NATS at %s refuses the credentials; set NATS_USER and NATS_PASSWORD, NATS_TOKEN or NATS_CREDS", url)
		case !c.options.Patient || !isUnreachable(err):
			return nil, fmt.Errorf("connect to NATS at %s: %w", url, err)
		default:
			c.warn(err)
		}
		if err := retry.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (c *Conn) checkServer(ctx context.Context) error {
	var major, minor, patch int
	version := c.NATS.ConnectedServerVersion()
	n, _ := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	// The failed stream needs atomic batches, which came with 2.12. Its early patches do not pass the fault test.
	if n == 3 && slices.Compare([]int{major, minor, patch}, []int{2, 12, 15}) < 0 {
		return fmt.Errorf("the NATS server is version %s; jetferry needs 2.12.15 or later", version)
	}
	start := time.Now()
	err := c.Do(ctx, func(ctx context.Context) error {
		info, err := c.JS.AccountInfo(ctx)
		switch {
		case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
			return errors.New("JetStream is not enabled for this NATS account; enable it there, or name another domain with --js-domain")
		case errors.Is(err, jetstream.ErrJetStreamNotEnabled):
			return c.explainSilence(time.Since(start))
		}
		c.account.Store(info)
		return err
	})
	if limit := c.NATS.MaxPayload(); err == nil && limit < minPayload {
		return fmt.Errorf("the max_payload of the NATS server or account is %d bytes, and %d are needed", limit, minPayload)
	}
	return err
}

// StateDir is the state folder, which need not exist unless the server is embedded.
func (c *Conn) StateDir() string { return c.options.StateDir }

// Embedded reports whether the server lives in a jetferry process.
func (c *Conn) Embedded() bool { return c.embedded != nil }

// Hosting gives the ID of the server that this process runs, if any.
func (c *Conn) Hosting() string { return c.embedded.id() }

// Outlived reports whether the embedded server with this ID is gone, and its process with it.
func (c *Conn) Outlived(serverID string) bool {
	current := c.NATS.ConnectedServerId()
	return c.Embedded() && serverID != "" && current != "" && current != serverID
}

// Close disconnects, and ends an embedded server.
func (c *Conn) Close() {
	for _, js := range []jetstream.JetStream{c.JS, c.reads, c.commits} {
		if js != nil {
			js.Conn().Close()
		}
	}
	c.embedded.close()
}
