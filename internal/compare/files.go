package compare

import (
	"cmp"
	"context"

	"github.com/jetferry/jetferry/connector"
)

// compareFiles compares the bytes that the records name. A stored file is compared by its sum. An API does not
// show an upload, so all that can be told is whether its source has changed since the receipt in tracking.
func (k *check) compareFiles(ctx context.Context) error {
	var requests []connector.Request
	var asked []*finding
	uploads := k.t.Traits.Uploads
	for i := range k.findings {
		f := &k.findings[i]
		if f.record == nil || f.stored == nil || f.linked {
			continue
		}
		request := connector.Request{Key: f.key, Record: f.record}
		if uploads {
			request.Receipt = string(k.t.tracked.get(k.items[i].Identity).receipt)
		}
		if !uploads || request.Receipt != "" {
			requests, asked = append(requests, request), append(asked, f)
		}
	}
	if len(requests) == 0 {
		return nil
	}
	results, err := k.t.Connector.(connector.Rechecker).Recheck(ctx, requests)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return k.t.WrapError(err)
	}
	for i, f := range asked {
		switch result := results[i]; {
		case result.Failure != nil:
			f.fail(result.Failure.Message)
		case !result.Done || !uploads && result.Record == nil:
			f.fail("its file was not read")
		case uploads && result.Stale:
			f.verdict, f.reason = Different, "its file has changed since it was uploaded"
		case !uploads:
			f.record, f.differing = result.Record, unequalFields(result.Record, f.stored)
			if len(f.differing) > 0 {
				f.verdict = Different
			}
		}
	}
	return nil
}
