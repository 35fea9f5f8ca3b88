package preflight

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

func (o Options) destination(ctx context.Context, d *definition.Destination, records []mapped, subject string) Finding {
	options := d.Options()
	// Someone is waiting for the answer, so an outage is not ridden out.
	options.Retries = min(d.Retries, 1)
	if prober, ok := d.Connector.Config.(connector.Prober); ok {
		finding := o.try(ctx, subject, func(ctx context.Context) (Finding, error) {
			probed, err := prober.Probe(ctx, options)
			if probed.Partial {
				return found(Warning, subject, "%s", probed.Message), err
			}
			return found(OK, subject, "%s", probed.Message), err
		})
		if finding.Status != OK || finding.Message != "" {
			return finding
		}
	}
	dest, err := d.Open(connector.Standalone(options))
	if err != nil {
		return found(Invalid, subject, "%v", err)
	}
	defer dest.Close()
	return o.try(ctx, subject, func(ctx context.Context) (Finding, error) {
		checker, ok := dest.(connector.Checker)
		if !ok {
			return tryRead(ctx, d, dest, records, subject)
		}
		sample, err := sampleFor(ctx, dest, records)
		if err == nil {
			err = checker.Check(ctx, sample)
		}
		return found(OK, subject, "it is ready"), err
	})
}

// tryRead checks a destination that has no check of its own.
func tryRead(ctx context.Context, d *definition.Destination, dest connector.Destination, records []mapped, subject string) (Finding, error) {
	request, invented := firstRequest(d, dest.Traits(), records)
	var results []connector.Result
	err := connector.Inspect(ctx, dest, func(r connector.Records) (err error) {
		results, err = r.Read(ctx, []connector.Request{request})
		return err
	})
	if err == nil && results[0].Unfinished() {
		err = ctx.Err()
	}
	switch {
	case err != nil || results[0].Failure == nil:
		return found(OK, subject, "it answers a read"), err
	case invented && results[0].Failure.Category != item.Unavailable:
		return found(Warning, subject, "it refuses the read of a made-up key, which may be right: %v", results[0].Failure), nil
	}
	return found(Failed, subject, "%v", results[0].Failure), nil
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
	// A search under a stand-in key would look in a place that may not exist.
	searchable := !slices.ContainsFunc(traits.Scopes, func(name string) bool { return len(d.Map.Only([]string{name}).Targets()) > 0 })
	for _, r := range records {
		if key, _ := item.Pick(r.record, traits.Key); key != nil {
			return connector.Request{Key: key}, false
		}
		if match, _ := item.Pick(r.record, d.Match); len(match) > 0 && searchable {
			return connector.Request{Match: match}, false
		}
	}
	return connector.Request{Key: placeholderKey(traits.Key)}, true
}
