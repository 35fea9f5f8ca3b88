package preflight

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

func (o Options) destination(ctx context.Context, d *definition.Destination, records []mapped, subject string) Finding {
	verdict := func(success string, try func(context.Context) error) Finding {
		if err := o.within(ctx, try); err != nil {
			return found(Failed, subject, "%v", err)
		}
		return found(OK, subject, "%s", success)
	}
	options := d.Options()
	// Someone is waiting for the answer, so an outage is not ridden out.
	options.Retries = min(d.Retries, 1)
	if prober, ok := d.Connector.Config.(connector.Prober); ok {
		var probed connector.Probed
		err := o.within(ctx, func(ctx context.Context) (err error) {
			probed, err = prober.Probe(ctx, options)
			return err
		})
		switch {
		case err != nil:
			return found(Failed, subject, "%v", err)
		case probed.Partial:
			return found(Warning, subject, "%s", probed.Message)
		case probed.Message != "":
			return found(OK, subject, "%s", probed.Message)
		}
	}
	dest, err := d.Open(connector.Standalone(options))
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

// sampleFor gives the records as a run would show them to the destination.
func sampleFor(ctx context.Context, dest connector.Destination, records []mapped) (sample []item.Object, err error) {
	var conversion connector.Conversion = connector.AsMapped{}
	if converter, ok := dest.(connector.Converter); ok {
		conversion, err = converter.Conversion(ctx)
		if err != nil {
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
	return connector.Request{Key: placeholderKey(traits.Key)}, true
}
