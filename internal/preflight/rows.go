package preflight

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

// rows asks a table that is ready which records it would refuse, as a plan does. It finds nothing if all would pass.
func (o Options) rows(ctx context.Context, d *definition.Destination, records []mapped, subject string) []Finding {
	dest, err := d.Open(connector.Standalone(d.Options()))
	if err != nil {
		return []Finding{found(Invalid, subject, "%v", err)}
	}
	defer dest.Close()
	validator, ok := dest.(connector.Validator)
	if !ok {
		return nil
	}
	finding := o.try(ctx, subject, func(ctx context.Context) (Finding, error) {
		requests, err := writesOf(ctx, d, dest, records)
		if err != nil {
			return Finding{}, err
		}
		refers := len(d.Map.Targets()) > 0
		refusals, err := validator.Validate(ctx, requests, func(v any) bool { return refers && (v == placeholder || v == string(placeholder)) })
		var failures []string
		for _, refusal := range slices.DeleteFunc(refusals, func(f *item.Failure) bool { return f == nil }) {
			failures = append(failures, refusal.Message)
		}
		if len(failures) == 0 {
			return Finding{Status: OK}, err
		}
		finding := failing(subject, failures, len(requests), "record")
		if finding.Status == Invalid {
			// It may be the table that has to change.
			finding.Status = Failed
		}
		if refers {
			// The real keys may fare better.
			finding.Status = Warning
		}
		return finding, nil
	})
	if finding.Status == OK {
		return nil
	}
	return []Finding{finding}
}

// writesOf gives the requests that would write the records, each with what the destination has now.
func writesOf(ctx context.Context, d *definition.Destination, dest connector.Destination, records []mapped) ([]connector.Request, error) {
	sample, err := sampleFor(ctx, dest, records)
	if err != nil {
		return nil, err
	}
	requests := make([]connector.Request, len(sample))
	for i, record := range sample {
		requests[i].Record = record
		requests[i].Key, _ = item.Pick(record, dest.Traits().Key)
		requests[i].Match, _ = item.Pick(record, d.Match)
		if requests[i].Key == nil && len(requests[i].Match) == 0 {
			// Only tracking knows whether it has a row already.
			requests[i].Current = item.Object{}
		}
	}
	err = connector.Inspect(ctx, dest, func(r connector.Records) error {
		results, err := r.Read(ctx, requests)
		for i, result := range results {
			if result.Record != nil {
				requests[i].Current = result.Record
			}
		}
		return err
	})
	return requests, err
}
