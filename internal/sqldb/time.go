package sqldb

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	// isoDate is a date, and perhaps a time and an offset.
	isoDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)? ?(?:[Zz]|UTC|([+-])(\d\d)(?::?([0-5]\d))?)?)?$`)
	isoTime = regexp.MustCompile(`^-?\d{1,3}:\d\d(?::[0-5]\d(?:\.(\d+))?)?$`)
	// farDate is a date outside the years 1 to 9999, as PostgreSQL prints it. That too has only one reading.
	farDate = regexp.MustCompile(`^(-?infinity|(\d{5,7}-\d\d-\d\d|\d{4}-\d\d-\d\d)( \d\d:\d\d:\d\d(\.\d{1,6})?(\+00)?)?( BC)?)$`)
)

var (
	errNumberAsDate = errors.New("a number is not an ISO date, and its unit is unknown; convert it in the mapping, as with todate for Unix seconds")
	errTimeOfDay    = errors.New("its time of day would be lost; keep only the date in the mapping, as with .[:10]")
)

// CheckTime checks a time of day against the column.
func (c *Column) CheckTime(text string) error {
	m := isoTime.FindStringSubmatch(text)
	if m == nil {
		return errors.New("it is not a time such as 09:30:00")
	}
	return c.checkSeconds(m[1])
}

func (c *Column) checkSeconds(fraction string) error {
	if c.Scaled && len(strings.TrimRight(fraction, "0")) > c.Scale {
		return fmt.Errorf("its seconds would be rounded to %d digits after the point; shorten them in the mapping, or widen the column", c.Scale)
	}
	return nil
}

// parseDateTime takes a match of isoDate, which is nil for any other text. It leaves out the fraction of a second.
func (c *Column) parseDateTime(m []string) (local time.Time, offset time.Duration, err error) {
	if m == nil {
		return local, 0, fmt.Errorf("it is not an ISO date such as 2024-07-01 or 2024-07-01T09:30:00Z, so the order of day and month is unknown; "+
			"give its format under a file source, as in `columns: {%s: {date: \"%%d/%%m/%%Y\"}}`, or convert it in the mapping", cmp.Or(c.Name, "name"))
	}
	date, clock, sign, hours, minutes := m[1], m[2]+m[3], m[5], atoi(m[6]), atoi(m[7])
	local, err = time.Parse(time.DateTime, date+" "+clock+"00:00:00"[len(clock):])
	if err != nil || local.Year() == 0 || hours > 23 {
		return local, 0, errors.New("there is no such date or time; correct it, or map it to null")
	}
	offset = time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if sign == "-" {
		offset = -offset
	}
	return local, offset, nil
}

// CheckDate checks that text is an ISO date or timestamp.
func (c *Column) CheckDate(text string) error {
	_, _, err := c.parseDateTime(isoDate.FindStringSubmatch(text))
	return err
}

// EncodeDate is Dialect.Encode for Date, Timestamp and Instant. A time with no offset is taken to be in UTC.
func EncodeDate(c *Column, v any) (Cell, error) {
	text, _ := v.(string)
	if c.Kind == Date && isPlainDate(text) {
		return v, nil
	}
	if clock, fraction, ok := plainClock(text); ok && c.Kind != Date && c.ZoneOffset == 0 {
		return text[:len(time.DateOnly)] + " " + clock + c.utcSuffix(), c.checkSeconds(fraction)
	}
	return c.encodeAnyDate(text)
}

func (c *Column) encodeAnyDate(text string) (Cell, error) {
	farDates := c.Dialect.Traits().FarDates
	m := isoDate.FindStringSubmatch(text)
	if m == nil && farDates && farDate.MatchString(text) {
		return c.encodeFarDate(text)
	}
	local, offset, err := c.parseDateTime(m)
	if err != nil {
		return nil, err
	}
	fraction := strings.TrimRight(m[4], "0")
	if c.Kind == Date {
		if local.Format(time.TimeOnly) != "00:00:00" || fraction != "" {
			return nil, errTimeOfDay
		}
		return local.Format(time.DateOnly), nil
	}
	utc := local.Add(-offset)
	if utc.Year() < 1 || utc.Year() > 9999 && !farDates {
		return nil, errors.New("in UTC it falls outside the years 1 to 9999")
	}
	return c.timestampCell(utc, fraction), c.checkSeconds(fraction)
}

// twoDigits returns the number at a place in text, or 100 if there are no digits.
func twoDigits(text string, at int) int {
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 9 || ones > 9 {
		return 100
	}
	return int(tens*10 + ones)
}

// isPlainDate recognises the commonest spelling of a date without a regular expression, for speed.
func isPlainDate(text string) bool {
	if len(text) != len(time.DateOnly) || text[0] == '0' || !AllDigits(text[:4]) || text[4] != '-' || text[7] != '-' {
		return false
	}
	month, day := twoDigits(text, 5), twoDigits(text, 8)
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	return day <= 28 || time.Date(atoi(text[:4]), time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day
}

// plainClock does the same for a timestamp in UTC. It returns the time of day and its fraction, with no zeros at their end.
func plainClock(text string) (clock, fraction string, ok bool) {
	text = strings.TrimSuffix(text, "Z")
	if len(text) < len(time.DateTime) || !isPlainDate(text[:len(time.DateOnly)]) || text[10] != 'T' && text[10] != ' ' {
		return "", "", false
	}
	clock = text[11:]
	if clock[2] != ':' || clock[5] != ':' || twoDigits(clock, 0) > 23 || twoDigits(clock, 3) > 59 || twoDigits(clock, 6) > 59 {
		return "", "", false
	}
	rest := clock[len(time.TimeOnly):]
	if rest == "" {
		return clock, "", true
	}
	return trimFraction(clock), strings.TrimRight(rest[1:], "0"), rest[0] == '.' && len(rest) > 1 && AllDigits(rest[1:])
}

func (c *Column) utcSuffix() string {
	if c.Kind == Instant {
		return c.Dialect.Traits().UTCSuffix
	}
	return ""
}

func (c *Column) timestampCell(utc time.Time, fraction string) Cell {
	text := utc.Add(c.ZoneOffset).AppendFormat(make([]byte, 0, 40), time.DateTime)
	if fraction != "" {
		text = append(append(text, '.'), fraction...)
	}
	return string(append(text, c.utcSuffix()...))
}

func (c *Column) encodeFarDate(text string) (Cell, error) {
	clock, fraction, _ := strings.Cut(strings.TrimSuffix(farDate.FindStringSubmatch(text)[3], "+00"), ".")
	if c.Kind == Date && strings.Trim(clock+fraction, " :0") != "" {
		return nil, errTimeOfDay
	}
	return text, c.checkSeconds(fraction)
}

// decodeTimestamp returns one ISO spelling on every database. Anything that is no ISO date stays as printed.
func (c *Column) decodeTimestamp(text string) string {
	plain := strings.TrimSuffix(text, "+00")
	if len(plain) < 19 || plain[10] != ' ' || strings.HasSuffix(plain, "BC") || strings.HasPrefix(plain, "0000") {
		return text
	}
	zone := ""
	if c.Kind == Instant {
		zone = "Z"
	}
	return plain[:10] + "T" + trimFraction(plain[11:]) + zone
}

func trimFraction(clock string) string {
	if !strings.Contains(clock, ".") {
		return clock
	}
	return strings.TrimSuffix(strings.TrimRight(clock, "0"), ".")
}

// KindOfText returns Date, Timestamp or Instant for text that is one in ISO form, and else Text.
func KindOfText(text string) Kind {
	m := isoDate.FindStringSubmatch(text)
	switch {
	case m == nil || len(strings.TrimRight(m[4], "0")) > 6:
		return Text
	case m[2] == "":
		return Date
	case hasOffset(text):
		return Instant
	default:
		return Timestamp
	}
}

// hasOffset looks at an ISO timestamp.
func hasOffset(text string) bool { return strings.ContainsAny(text[len(time.DateOnly):], "ZzU+-") }

func lacksOffset(text string) bool {
	switch {
	case strings.HasSuffix(text, "Z"): // This is the usual case, and needs no regular expression.
		return false
	case isoDate.MatchString(text):
		return !hasOffset(text)
	case farDate.MatchString(text):
		return !strings.Contains(text, "+00") && !strings.Contains(text, "infinity")
	default:
		return isoTime.MatchString(text)
	}
}
