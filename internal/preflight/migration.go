package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/compose"
)

// Migration reads the first rows, maps them, and shows the records to each destination.
// It leaves out the connectors that lack an environment variable.
func (o Options) Migration(ctx context.Context, m *definition.Migration) (findings []Finding) {
	var items []discover.Preview
	if m.SourceReady() == nil {
		rows, finding := o.read(ctx, m)
		findings = append(findings, finding)
		if len(rows) > 0 {
			items, finding = keepItems(m, rows)
			findings = append(findings, finding)
		}
	}
	if m.DestinationsReady() != nil {
		return findings
	}
	for _, d := range m.Destinations {
		subject := m.Name + ".destinations." + d.Name
		var records []mapped
		if len(items) > 0 {
			var mapFindings []Finding
			records, mapFindings = mapAll(m, d, items, subject+".map")
			findings = append(findings, mapFindings...)
		}
		if o.Uncreated[d] {
			findings = append(findings, found(OK, subject, "a run creates table %q first; the records were not tried on it", d.Info.Table))
			continue
		}
		ready := o.destination(ctx, d, records, subject)
		findings = append(findings, ready)
		if ready.Status == OK && d.IsRelational() && len(records) > 0 {
			findings = append(findings, o.rows(ctx, d, records, subject)...)
		}
		findings = append(findings, o.uploads(ctx, d, records, subject+".content")...)
	}
	return findings
}

func (o Options) read(ctx context.Context, m *definition.Migration) (rows []discover.Preview, _ Finding) {
	subject := m.Name + ".source"
	source, err := compose.Items(m, sources.Scope{Sample: true})
	if err != nil {
		return nil, found(Invalid, subject, "%v", err)
	}
	finding := o.try(ctx, subject, func(ctx context.Context) (_ Finding, err error) {
		rows, err = discover.First(ctx, m, source, o.Rows)
		if _, invalid := errors.AsType[*definition.Error](err); invalid {
			return found(Invalid, subject, "%v", err), nil
		}
		if len(rows) == 0 {
			return found(Warning, subject, "it has no rows, so identity and map were not tried"), err
		}
		return found(OK, subject, "read %s", counted(len(rows), "row")), err
	})
	return rows, finding
}

// keepItems keeps the rows that would be mapped.
func keepItems(m *definition.Migration, rows []discover.Preview) (items []discover.Preview, _ Finding) {
	subject := m.Name + ".identity"
	var failures []string
	for _, row := range rows {
		if row.Failure != nil {
			failures = append(failures, row.Failure.Message)
		} else if !row.Skipped {
			items = append(items, row)
		}
	}
	switch {
	case len(failures) > 0:
		return items, failing(subject, failures, len(rows), "row")
	case len(items) == 0:
		return nil, found(Warning, subject, "`where` skips every row that was read, so map was not tried; read more with --rows")
	}
	return items, found(OK, subject, "named %s", counted(len(items), "item"))
}

// mapped is a record, and the item from which it was made.
type mapped struct {
	record item.Object
	from   item.Typed
}

// mapAll gives the records that a run would send, and warns of each field where a null went into a string.
func mapAll(m *definition.Migration, d *definition.Destination, items []discover.Preview, subject string) (records []mapped, findings []Finding) {
	var failures []string
	var nulls mapping.NullTally
	refs := placeholderRefs(m)
	for _, it := range items {
		record, err := d.Map.Record(it.Value, refs)
		if err == nil && m.Ordered != nil {
			if _, groupErr := m.Ordered.One(it.Value); groupErr != nil {
				err = fmt.Errorf("ordered: %w", groupErr)
			}
		}
		if err == nil {
			nulls.Add(it.At.String(), d.Map.NullTexts(it.Value, refs, record))
			err = checkRecord(d, record)
		}
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", it.At, err))
		} else {
			records = append(records, mapped{record, it.Typed})
		}
	}
	finding := found(OK, subject, "made %s", counted(len(records), "record"))
	if len(failures) > 0 {
		finding = failing(subject, failures, len(items), "item")
	}
	if len(d.Map.Targets()) > 0 {
		finding.Message += " (ref gave stand-in keys)"
		if finding.Status == Invalid {
			// The real keys may fare better.
			finding.Status = Warning
		}
	}
	findings = append(findings, finding)
	for _, field := range nulls.Fields() {
		findings = append(findings, found(Warning, subject, "a null went into a string in %d of %s; at %s, %s", field.Count, counted(len(items), "item"), field.Item, field.NullText))
	}
	return records, findings
}

func checkRecord(d *definition.Destination, record item.Object) error {
	if err := d.Schema.Validate(record); err != nil {
		return fmt.Errorf("the record %w", err)
	}
	if key, lacking := item.Pick(record, d.Key); key == nil && !d.Info.AssignsKeys {
		return fmt.Errorf("the record's key field %q is null or missing; give it in `map`, or set `key`", lacking)
	}
	return nil
}

// placeholderRefs answers every ref with a key of the right shape, since the real ones are in tracking.
func placeholderRefs(m *definition.Migration) mapping.Refs {
	return func(target string, _ item.Identity) (any, bool) {
		return m.Refs[target].StandIn(placeholder), true
	}
}

// placeholder is a number, which fits a column of text as well as one of integers.
const placeholder = json.Number("1")

func placeholderKey(fields []string) item.Object {
	key := item.Object{}
	for _, field := range fields {
		key[field] = placeholder
	}
	return key
}

// failing blames the definition if nothing passes, and else the data.
func failing(subject string, failures []string, of int, noun string) Finding {
	status := Warning
	if len(failures) == of {
		status = Invalid
	}
	return found(status, subject, "%d of %s would fail; the first: %s", len(failures), counted(of, noun), item.Shorten(failures[0], 1000))
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
