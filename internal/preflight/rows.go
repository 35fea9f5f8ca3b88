package preflight

import (
	"context"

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
	finding := o.try(ctx, subject, func(ctx context.Context) (Finding, error) {
		failures, err := refusals(ctx, d, dest, records)
		if len(failures) == 0 {
			return Finding{Status: OK}, err
		}
		finding := failing(subject, failures, len(records), "record")
		switch {
		case len(d.Map.Targets()) > 0:
			// The real keys may fare better than the stand-ins.
			finding.Status = Warning
		case finding.Status == Invalid:
			// It may be the table that has to change.
			finding.Status = Failed
		}
		return finding, err
	})
	if finding.Status == OK {
		return nil
	}
	return []Finding{finding}
}

// refusals gives a message for each record that cannot be converted, or that the destination knows it would refuse.
func refusals(ctx context.Context, d *definition.Destination, dest connector.Destination, records []mapped) (messages []string, _ error) {
	converter, converts := dest.(connector.Converter)
	validator, validates := dest.(connector.Validator)
	if !converts || !validates {
		return nil, nil
	}
	conversion, err := converter.Conversion(ctx)
	if err != nil {
		return nil, err
	}
	var converted []item.Object
	for _, r := range records {
		conversion.Survey(r.record, r.from)
	}
	for _, r := range records {
		if record, failure := conversion.Convert(r.record, r.from); failure != nil {
			messages = append(messages, failure.Message)
		} else {
			converted = append(converted, record)
		}
	}
	requests, err := writesOf(ctx, d, dest, converted)
	if err != nil {
		return nil, err
	}
	refers := len(d.Map.Targets()) > 0
	failures, err := validator.Validate(ctx, requests, func(v any) bool { return refers && (v == placeholder || v == string(placeholder)) })
	for _, failure := range failures {
		if failure != nil {
			messages = append(messages, failure.Message)
		}
	}
	return messages, err
}

// writesOf gives the requests that would write the records, each with what the destination has now.
func writesOf(ctx context.Context, d *definition.Destination, dest connector.Destination, records []item.Object) ([]connector.Request, error) {
	requests := make([]connector.Request, len(records))
	for i, record := range records {
		requests[i].Record = record
		requests[i].Key, _ = item.Pick(record, dest.Traits().Key)
		requests[i].Match, _ = item.Pick(record, d.Match)
		if requests[i].Key == nil && len(requests[i].Match) == 0 {
			// Only tracking knows whether it has a row already.
			requests[i].Current = item.Object{}
		}
	}
	err := connector.Inspect(ctx, dest, func(r connector.Records) error {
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
