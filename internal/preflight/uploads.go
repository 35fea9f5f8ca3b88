package preflight

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
)

// maxUploadsTried is how many records have their files looked for.
const maxUploadsTried = 5

// uploads looks for the files of the first records, at a destination that uploads them. It sends none.
func (o Options) uploads(ctx context.Context, d *definition.Destination, records []mapped, subject string) []Finding {
	options := d.Options()
	options.Retries = min(d.Retries, 1)
	if !d.Info.Uploads || len(records) == 0 {
		return nil
	}
	dest, err := d.Open(connector.Standalone(options))
	if err != nil {
		// The destination's own finding says why.
		return nil
	}
	defer dest.Close()
	var requests []connector.Request
	for _, r := range records[:min(len(records), maxUploadsTried)] {
		requests = append(requests, connector.Request{Record: r.record, FailedBefore: true})
	}
	return []Finding{o.try(ctx, subject, func(ctx context.Context) (Finding, error) {
		results, err := dest.(connector.Rechecker).Recheck(ctx, requests)
		failed := slices.DeleteFunc(results, func(r connector.Result) bool { return r.Failure == nil })
		switch len(failed) {
		case 0:
			return found(OK, subject, "the files of the first records are there"), cmp.Or(err, ctx.Err())
		case len(requests):
			return found(Failed, subject, "%v", failed[0].Failure), err
		}
		return found(Warning, subject, "%d of the first %d files cannot be had: %v", len(failed), len(requests), failed[0].Failure), err
	})}
}
