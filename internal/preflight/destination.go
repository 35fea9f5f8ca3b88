package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

func (o Options) destination(ctx context.Context, d *definition.Destination, records []mapped, subject string) Finding {
	verdict := func(success string, try func(context.Context) error) Finding {
		if err := o.within(ctx, try); err != nil {
			return found(Failed, subject, "%v", err)
		}
		return found(OK, subject, "%s", success)
	}
	if d.File != nil {
		return verdict("the folder is within reach", func(ctx context.Context) error {
			return errors.Join(filedest.Probe(ctx, d), tryContent(ctx, d.File.Content))
		})
	}
	// Someone is waiting for the answer, so an outage is not ridden out.
	impatient := *d
	impatient.Retries = min(d.Retries, 1)
	dest, err := connectors.Destination(&impatient, connector.Standalone())
	if err != nil {
		return found(Invalid, subject, "%v", err)
	}
	defer dest.Close()
	if checker, ok := dest.(connector.Checker); ok {
		return verdict("it is ready", func(ctx context.Context) error {
			sample, err := sampleFor(ctx, dest, records)
			if err != nil {
				return err
			}
			return checker.Check(ctx, sample)
		})
	}
	if d.Owned {
		if err := o.within(ctx, func(ctx context.Context) error { return dial(ctx, d.HTTP.URL) }); err != nil {
			return found(Failed, subject, "%v; check url, and that the server is up", err)
		}
		if err := o.within(ctx, func(ctx context.Context) error { return httpclient.TryTLS(ctx, d.HTTP.HTTP, d.HTTP.URL) }); err != nil {
			return found(Failed, subject, "%v", err)
		}
		return found(Warning, subject, "its port is open, but an `owned` API is never read, so its path and credentials were not tried")
	}

	request, invented := firstRequest(d, dest.Traits(), records)
	var refusal *item.Failure
	finding := verdict("it answers a read", func(ctx context.Context) error {
		return connector.Inspect(ctx, dest, func(r connector.Records) error {
			results, err := r.Read(ctx, []connector.Request{request})
			if err != nil {
				return err
			}
			if results[0].Unfinished() {
				return ctx.Err()
			}
			refusal = results[0].Failure
			return nil
		})
	})
	switch {
	case refusal == nil:
		return finding
	case invented && refusal.Category != item.Unavailable:
		return found(Warning, subject, "it refuses the read of a made-up key, which may be right: %v", refusal)
	}
	return found(Failed, subject, "%v", refusal)
}

// tryContent tries the TLS of a download's first origin, and fetches nothing.
func tryContent(ctx context.Context, content *definition.Content) error {
	if content == nil || content.HTTP == nil {
		return nil
	}
	if err := httpclient.TryTLS(ctx, content.HTTP.HTTP, content.HTTP.Origins[0]); err != nil {
		return fmt.Errorf("content: %w", err)
	}
	return nil
}

// sampleFor gives the records as a run would show them to the destination.
func sampleFor(ctx context.Context, dest connector.Destination, records []mapped) (sample []item.Object, err error) {
	var conversion connector.Conversion = connector.AsMapped{}
	if converter, ok := dest.(connector.Converter); ok {
		if conversion, err = converter.Conversion(ctx); err != nil {
			return nil, err
		}
	}
	for _, r := range records {
		sample = append(sample, connector.Sample(conversion, r.record, r.from))
	}
	return sample, nil
}

// firstRequest is the read that a run would start with, or else one of an invented key.
func firstRequest(d *definition.Destination, traits connector.Traits, records []mapped) (_ connector.Request, invented bool) {
	for _, r := range records {
		if key, _ := item.Pick(r.record, traits.Key); key != nil {
			return connector.Request{Key: key}, false
		}
		if match, _ := item.Pick(r.record, d.Match); len(match) > 0 {
			return connector.Request{Match: match}, false
		}
	}
	return connector.Request{Key: standInKey(traits.Key)}, true
}

// dial opens and closes a connection to the server of a URL, or to the proxy before it.
func dial(ctx context.Context, address string) error {
	u, err := url.Parse(template.Parse(address).Prefix)
	if err != nil {
		return err
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
	if err != nil {
		return err
	}
	u = cmp.Or(proxy, u)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}
