package parquetfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/format"
)

const (
	secondsPerDay = 24 * 60 * 60
	clockLayout   = "15:04:05.999999999"
	// unixJulianDay is the Julian day of 1970-01-01.
	unixJulianDay = 2_440_588
)

// unitOf gives 0 for a unit that it does not know.
func unitOf(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	case *format.NanoSeconds:
		return time.Nanosecond
	}
	return 0
}

func sinceEpoch(count int64, unit time.Duration) time.Time {
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC()
}

// infinity gives the text for the largest and the smallest value, which DuckDB and the exporters of PostgreSQL
// use for infinity. It gives "" for any other.
func infinity(count, largest int64) string {
	switch {
	case count == largest:
		return "infinity"
	case count <= -largest:
		return "-infinity"
	}
	return ""
}

func date(b []byte) (any, error) {
	if text := infinity(signed(b), math.MaxInt32); text != "" {
		return text, nil
	}
	day := time.Unix(signed(b)*secondsPerDay, 0).UTC()
	if outsideISO(day) {
		return extendedText(day, ""), nil
	}
	return day.Format(time.DateOnly), nil
}

func timestamp(unit time.Duration, utc bool) converter {
	return func(b []byte) (any, error) {
		if text := infinity(signed(b), math.MaxInt64); text != "" {
			return text, nil
		}
		return timestampText(sinceEpoch(signed(b), unit), utc), nil
	}
}

// int96 reads the nanoseconds of a day, and then its Julian day. The type has no zone.
func int96(b []byte) (any, error) {
	return timestampText(time.Unix((signed(b[8:])-unixJulianDay)*secondsPerDay, signed(b[:8])).UTC(), false), nil
}

func timestampText(t time.Time, utc bool) string {
	switch {
	case outsideISO(t) && utc:
		return extendedText(t, " "+t.Format(clockLayout)+"+00")
	case outsideISO(t):
		return extendedText(t, " "+t.Format(clockLayout))
	case utc:
		return t.Format(time.RFC3339Nano)
	}
	return t.Format(time.DateOnly + "T" + clockLayout)
}

func outsideISO(t time.Time) bool { return t.Year() < 1 || t.Year() > 9999 }

// extendedText writes a day outside the years 1 to 9999 as PostgreSQL does.
func extendedText(t time.Time, clock string) string {
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	return fmt.Sprintf("%04d-%s%s%s", year, t.Format("01-02"), clock, era)
}

// timeOfDay ignores the UTC flag, which Arrow has long set on every time.
func timeOfDay(unit time.Duration) converter {
	return func(b []byte) (any, error) {
		switch count, day := signed(b), int64(24*time.Hour/unit); {
		case count < 0 || count > day:
			return nil, errors.New("the time is not within a day")
		case count == day:
			return "24:00:00", nil
		}
		return sinceEpoch(signed(b), unit).Format(clockLayout), nil
	}
}

// interval writes months, days and milliseconds in ISO 8601, as PostgreSQL does.
func interval(b []byte) (any, error) {
	part := func(count uint64, unit string) string {
		if count == 0 {
			return ""
		}
		return strconv.FormatUint(count, 10) + unit
	}
	months, millis := unsigned(b[:4]), unsigned(b[8:])
	days := part(months/12, "Y") + part(months%12, "M") + part(unsigned(b[4:8]), "D")
	clock := part(millis/3_600_000, "H") + part(millis/60_000%60, "M")
	if millis%60_000 > 0 || days+clock == "" {
		clock += strconv.FormatFloat(float64(millis%60_000)/1000, 'f', -1, 64) + "S"
	}
	return strings.TrimSuffix("P"+days+"T"+clock, "T"), nil
}
