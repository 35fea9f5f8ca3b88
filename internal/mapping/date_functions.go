package mapping

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones are known on a machine that has no database of them.

	"github.com/jetferry/jetferry/internal/item"
)

func parseDate(text, format string) (any, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	date, err := parseInJQ(text, format)
	return date.String(), err
}

func parseInJQ(text, format string) (Date, error) {
	date, err := ParseDate(text, format)
	if unclear, ok := errors.AsType[*FormatError](err); ok {
		err = fmt.Errorf("%w; %s", err, unclear.Remedy("parse_date(%q)"))
	}
	return date, err
}

// toUTC converts a time. One with no offset of its own is taken to be in the named zone.
func toUTC(text, zone string) (any, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	date, err := parseInJQ(text, "")
	if err != nil {
		return nil, err
	}
	if !date.HasZone {
		if zone == "" {
			return nil, fmt.Errorf(`%s has no offset; name its zone, as in to_utc("Europe/Paris")`, item.Preview(text))
		}
		date.Time, err = inZone(date.Time, zone)
		if err != nil {
			return nil, err
		}
	}
	return date.Time.UTC().Format(time.RFC3339Nano), nil
}

var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%s is not a time zone such as Europe/Paris or UTC", item.Preview(name))
	}
	zones.Store(name, zone)
	return zone, nil
}

// inZone gives the first instant at which the zone's clocks show wall.
func inZone(wall time.Time, name string) (time.Time, error) {
	zone, err := loadZone(name)
	if err != nil {
		return wall, err
	}
	// Where clocks go back, the offset of the day before gives the earlier instant.
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := instant.Zone(); actual == offset {
			return instant, nil
		}
	}
	return wall, fmt.Errorf("clocks in %s skipped %s", name, wall.Format(time.DateTime))
}

// checkTime fails for text that strptime would read by guessing, and otherwise gives its input.
func checkTime(input any, args []any) any {
	text, isText := input.(string)
	if format, ok := args[0].(string); ok && isText {
		if _, err := parseStrictly(text, format); err != nil {
			return fmt.Errorf("strptime: %w", err)
		}
	}
	return input
}
