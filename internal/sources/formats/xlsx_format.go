package formats

import (
	"encoding/xml"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/mapping"
)

// loadFormats reads the number format of each style.
func (b *workbook) loadFormats(name string) error {
	custom := map[int]numberFormat{}
	var used []int
	parsed := 0
	err := b.eachElement(name, func(parent string, element xml.StartElement) {
		id, _ := strconv.Atoi(attribute(element, "numFmtId"))
		switch {
		case parent == "numFmts" && element.Name.Local == "numFmt" && parsed <= maxFormats:
			parsed++
			custom[id] = parseFormat(attribute(element, "formatCode"))
		case parent == "cellXfs" && element.Name.Local == "xf":
			used = append(used, id)
		}
	})
	if parsed > maxFormats {
		return limitError("the workbook has more number formats than the limit of 10,000")
	}
	b.formats = make([]numberFormat, len(used))
	for i, id := range used {
		format, ok := custom[id]
		if !ok {
			format = builtinFormat(id)
		}
		b.formats[i] = format
	}
	return err
}

// A numberFormat is the part of a cell's format that changes what its number means.
type numberFormat struct {
	day, clock, elapsed bool
	// regional formats show a day in some countries and a time in others.
	regional bool
	// sections is set if one of them writes a number as a code, such as 00000 or 000-0000.
	sections []section
}

// builtinFormat knows the formats that have a fixed number in the XLSX standard.
func builtinFormat(id int) numberFormat {
	between := func(low, high int) bool { return low <= id && id <= high }
	return numberFormat{
		day:      between(14, 17) || id == 22,
		clock:    between(18, 22) || id == 45 || id == 47,
		elapsed:  id == 46,
		regional: between(27, 36) || between(50, 58) || between(71, 81),
	}
}

var (
	formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].`)
	formatBrackets = regexp.MustCompile(`\[[^\]]*\]`)
	formatElapsed  = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func parseFormat(code string) numberFormat {
	if len(code) > maxFormatSize {
		return numberFormat{}
	}
	if sections := parseSections(code); len(sections) <= maxSections && slices.ContainsFunc(sections, section.isCode) {
		return numberFormat{sections: sections}
	}
	code = strings.ToLower(formatLiterals.ReplaceAllString(code, ""))
	if formatElapsed.MatchString(code) {
		return numberFormat{elapsed: true}
	}
	code, _, _ = strings.Cut(formatBrackets.ReplaceAllString(code, ""), ";")
	// A number's format may hold a unit with no quotes around it, as in 0 days.
	if strings.ContainsAny(strings.NewReplacer("s.000", "s", "s.00", "s", "s.0", "s").Replace(code), "0#?") {
		return numberFormat{}
	}
	clock := strings.ContainsAny(code, "hs")
	return numberFormat{clock: clock, day: strings.ContainsAny(code, "yd") || !clock && strings.Contains(code, "m")}
}

const (
	millisPerDay = 24 * 60 * 60 * 1000
	// lastSerial is 31 December 9999.
	lastSerial = 2958465
	// noDate is what a sheet shows for a number that is no date.
	noDate = "########"
)

// show gives the text of a cell that holds a number.
func (f numberFormat) show(value string, calculated, date1904 bool) (string, detail) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return value, detail{kind: errorCell}
	}
	if f.regional {
		f.day, f.clock = number >= 1, number < 1 || number != math.Trunc(number)
	}
	if !f.day && !f.clock && !f.elapsed {
		return f.showNumber(value, number, calculated)
	}
	if math.Abs(number) > lastSerial+1 || number < 0 && !f.elapsed {
		return noDate, detail{kind: errorCell}
	}
	millis := int64(math.Round(math.Abs(number) * millisPerDay))
	days, clock := int(millis/millisPerDay), time.Duration(millis%millisPerDay)*time.Millisecond
	switch {
	case f.elapsed && number < 0:
		return "-" + showDuration(days, clock), detail{}
	case f.elapsed:
		return showDuration(days, clock), detail{}
	case !f.day:
		return showDuration(0, clock), detail{}
	case date1904:
		days += 1462
	case days == 0 || days == 60:
		// Excel shows these as 0 January and 29 February 1900.
		return noDate, detail{kind: errorCell}
	case days < 60:
		days++
	}
	if days > lastSerial {
		return noDate, detail{kind: errorCell}
	}
	return f.showDate(mapping.Date{Time: time.Date(1899, 12, 30+days, 0, 0, 0, 0, time.UTC).Add(clock)})
}

// showISO gives the text of a cell that holds a date as text, as in strict workbooks.
func (f numberFormat) showISO(value string) (string, detail) {
	date, err := mapping.ParseDate(value, "")
	if err != nil {
		// A time of day or a duration.
		return value, detail{}
	}
	date.HasZone, f.clock = false, f.clock || !f.day && date.HasTime
	return f.showDate(date)
}

func (f numberFormat) showDate(date mapping.Date) (string, detail) {
	date.HasTime = true
	text := date.String()
	if f.clock {
		return text, detail{kind: timestampCell}
	}
	day, clock, _ := strings.Cut(text, "T")
	if clock == "00:00:00" {
		return day, detail{kind: dayCell}
	}
	return day, detail{kind: dayCell, exact: text}
}

func showDuration(days int, clock time.Duration) string {
	return fmt.Sprintf("%02d", 24*days+int(clock.Hours())) + time.Time{}.Add(clock).Format(":04:05.999")
}

func (f numberFormat) showNumber(value string, number float64, calculated bool) (string, detail) {
	// Excel writes 17 digits, so 19.99 is stored as 19.989999999999998, and needs rounding. Whole numbers,
	// and those with more digits, were written exactly by another program, and stay as they are.
	significant := strings.TrimLeft(strings.Replace(value, ".", "", 1), "-0")
	if strings.ContainsAny(value, ".eE") && (len(significant) <= 17 || !isDigits(significant)) {
		if calculated && number != math.Trunc(number) {
			// A sheet shows 15 digits, which hides the error of binary arithmetic.
			number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'e', 14, 64), 64)
		}
		value = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if f.sections != nil && isDigits(value) {
		if s := sectionFor(f.sections, number); s.isCode() {
			return s.show(value), detail{kind: numberCell, exact: value}
		}
	}
	return value, detail{kind: numberCell}
}
