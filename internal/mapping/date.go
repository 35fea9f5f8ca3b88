package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/jetferry/jetferry/internal/item"
)

// A Date is a day, perhaps with a time of day, perhaps with an offset from UTC.
// Nothing about it depends on the machine's time zone.
type Date struct {
	Time             time.Time
	HasTime, HasZone bool
}

// String gives ISO 8601, with as much as the date has.
func (d Date) String() string {
	switch {
	case d.HasZone:
		return d.Time.Format(time.RFC3339Nano)
	case d.HasTime:
		return d.Time.Format("2006-01-02T15:04:05.999999999")
	}
	return d.Time.Format(time.DateOnly)
}

// A FormatError is a date that cannot be read without a format.
type FormatError struct {
	// Problem says what is wrong with the text.
	Problem string
	// Examples are formats that may fit.
	Examples []string
}

func (e *FormatError) Error() string { return e.Problem }

// Remedy suggests each example, written in the caller's syntax. The syntax has one %q for the format.
func (e *FormatError) Remedy(syntax string) string {
	offers := make([]string, len(e.Examples))
	for i, format := range e.Examples {
		offers[i] = fmt.Sprintf(syntax, format)
	}
	return "give the format, as in " + strings.Join(offers, " or ")
}

// ParseDate reads text by a strftime format. With no format, it accepts only text that can mean just one date.
func ParseDate(text, format string) (Date, error) {
	text = strings.TrimSpace(text)
	if format == "" {
		return parseUnambiguous(text)
	}
	if err := CheckDateFormat(format); err != nil {
		return Date{}, err
	}
	t, err := parseStrictly(text, format)
	if err != nil {
		return Date{}, err
	}
	year := t.Year()
	shortYear := year < 1000 && !strings.Contains(text, fmt.Sprintf("%04d", year))
	if year < 0 || year > 9999 || shortYear {
		return Date{}, fmt.Errorf("%s would be in the year %d; %%Y takes four digits, and %%y two", item.Preview(text), year)
	}
	return Date{t, hasDirective(format, "HkIlMSTXRrcs+"), hasDirective(format, "zZs+")}, nil
}

// CheckDateFormat refuses a format that cannot give a date.
func CheckDateFormat(format string) error {
	if !hasDirective(format, "YyGgFDxcvs+") {
		return fmt.Errorf("the format %q has no year; write it like %q", format, "%d.%m.%Y")
	}
	if hasDirective(format, "M") && !hasDirective(format, "HkIl") {
		return fmt.Errorf("the format %q has %%M, the minute, but no hour; the month is %%m", format)
	}
	return nil
}

// hasDirective reports whether a format has % followed by any of these letters.
func hasDirective(format, letters string) bool {
	for {
		_, rest, found := strings.Cut(format, "%")
		rest = strings.TrimLeft(rest, ":")
		if !found || rest == "" {
			return false
		}
		if strings.Contains(letters, rest[:1]) {
			return true
		}
		format = rest[1:]
	}
}

// parseStrictly refuses what timefmt would guess at: 31 February, and zones known only by name.
func parseStrictly(text, format string) (time.Time, error) {
	t, err := timefmt.ParseInLocation(text, format, time.UTC)
	if err != nil {
		return t, fmt.Errorf("%s does not fit the format %q", item.Preview(text), format)
	}
	// timefmt moves a day past the end of its month to one of the first three of the next.
	if t.Day() <= 3 && nonZeroDigits(timefmt.Format(t, format)) != nonZeroDigits(text) {
		return t, fmt.Errorf("%s is not a day of the calendar", item.Preview(text))
	}
	zone, _ := t.Zone()
	zoneByName := hasDirective(format, "Z+") && !hasDirective(format, "z")
	if zoneByName && zone != "UTC" && zone != "GMT" {
		return t, fmt.Errorf("the zone %s in %s means different things in different places; use an offset (%%z), or to_utc with a zone such as Europe/Paris", zone, item.Preview(text))
	}
	return t, nil
}

// nonZeroDigits lets two spellings of a date be compared, whatever their padding.
func nonZeroDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '1' || r > '9' {
			return -1
		}
		return r
	}, text)
}

var (
	clockPart = regexp.MustCompile(`(?i)(?:T|,? +)(\d\d?:\d\d)(:\d\d(?:[.,]\d{1,9})?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)
	yearLast  = regexp.MustCompile(`^\d\d?([./-])\d\d?[./-](\d\d|\d{4})$`)

	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2-Jan-2006", "2 January 2006",
		"Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "January 2 2006",
	}
)

func parseUnambiguous(text string) (Date, error) {
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return Date{Time: t}, nil
	}
	dayText, date := text, Date{}
	clock, clockFormat := time.Time{}, ""
	if m := clockPart.FindStringSubmatch(text); m != nil {
		var err error
		clock, clockFormat, err = parseClock(m[1], m[2], strings.ToUpper(m[3]), m[4])
		if err != nil {
			return date, fmt.Errorf("%s has no valid time of day", item.Preview(text))
		}
		dayText, date = text[:len(text)-len(m[0])], Date{HasTime: true, HasZone: m[4] != ""}
	}
	day, err := parseDay(dayText, clockFormat)
	if err != nil {
		err.Problem = item.Preview(text) + " " + err.Problem
		return date, err
	}
	date.Time = time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), clock.Location())
	return date, nil
}

// parseClock also gives the strftime format of the time, for a message.
func parseClock(minutes, seconds, amPM, zone string) (_ time.Time, format string, _ error) {
	layout, format := "15:04:05", " %H:%M"
	if amPM != "" {
		layout, format = "3:04:05PM", " %I:%M"
	}
	if seconds != "" {
		format += ":%S"
	}
	if amPM != "" {
		format += " %p"
	}
	offset := "+0000"
	if strings.ContainsAny(zone, "+-") {
		offset = (strings.ReplaceAll(zone, ":", "") + "00")[:len(offset)]
	}
	t, err := time.ParseInLocation(layout+"-0700", minutes+cmp.Or(seconds, ":00")+amPM+offset, time.UTC)
	if _, seconds := t.Zone(); err == nil && (offset[3] > '5' || max(seconds, -seconds) >= 24*60*60) {
		err = errors.New("offset out of range")
	}
	return t, format, err
}

func parseDay(text, clockFormat string) (time.Time, *FormatError) {
	m := yearLast.FindStringSubmatch(text)
	if m == nil {
		for _, layout := range dayLayouts {
			if t, err := time.Parse(layout, text); err == nil {
				return t, nil
			}
		}
		return time.Time{}, &FormatError{"is not a date such as 2024-07-31", []string{"%d.%m.%Y" + clockFormat}}
	}
	examples := func(year string) []string {
		return []string{"%d" + m[1] + "%m" + m[1] + year + clockFormat, "%m" + m[1] + "%d" + m[1] + year + clockFormat}
	}
	if len(m[2]) == 2 {
		return time.Time{}, &FormatError{"is ambiguous: its year has two digits", examples("%y")}
	}
	dayFirst, dayErr := time.Parse("2"+m[1]+"1"+m[1]+"2006", text)
	monthFirst, monthErr := time.Parse("1"+m[1]+"2"+m[1]+"2006", text)
	switch {
	case dayErr != nil && monthErr != nil:
		return time.Time{}, &FormatError{"is not a day of the calendar", examples("%Y")}
	case dayErr != nil:
		return monthFirst, nil
	case monthErr != nil || dayFirst.Equal(monthFirst):
		return dayFirst, nil
	}
	return time.Time{}, &FormatError{fmt.Sprintf("is ambiguous: %s or %s", dayFirst.Format("2 January"), monthFirst.Format("2 January")), examples("%Y")}
}
