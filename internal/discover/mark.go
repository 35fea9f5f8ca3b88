package discover

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

// defaultOverlap covers rows that commit late, and APIs that leave out the mark itself.
const defaultOverlap = 10 * time.Minute

// A mark is a value of `incremental.by`: a time in ISO 8601, or a number. The highest of a scan is its high-water mark.
type mark struct {
	value any
	// layout is that of a time, and empty for a number.
	layout string
	time   time.Time
	number *big.Rat
}

var (
	isoTime    = regexp.MustCompile(`^\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(?:\.\d+)?(Z|[+-]\d\d(?::?\d\d)?)?)?$`)
	decimal    = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?$`)
	fraction   = regexp.MustCompile(`\.\d+`)
	digit      = regexp.MustCompile(`\d`)
	zoneLayout = map[int]string{1: "Z07:00", 3: "-07", 5: "-0700", 6: "-07:00"}
)

// markOf gives nil for a value that is neither a time nor a number, since its order is not known.
func markOf(v any) *mark {
	text, _ := item.Text(v)
	if decimal.MatchString(text) {
		number, _ := new(big.Rat).SetString(text)
		return &mark{value: v, number: number}
	}
	parts := isoTime.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	layout := time.DateOnly
	if parts[1] != "" {
		layout += parts[1] + "15:04" + strings.Repeat(":05", len(parts[2])/3) + zoneLayout[len(parts[3])]
	}
	t, err := time.Parse(layout, text)
	if err != nil {
		return nil
	}
	return &mark{value: v, layout: layout, time: t}
}

func encodeMark(m *mark) jsontext.Value {
	if m == nil {
		return nil
	}
	data, _ := item.Encode(m.value) // A mark is a number or ASCII.
	return data
}

// decodeMark gives nil where none is stored.
func decodeMark(data jsontext.Value) *mark {
	v, _ := item.Decode(data)
	return markOf(v)
}

// below reports whether m comes before other. A time and a number are in no order.
func (m *mark) below(other *mark) bool {
	if m.number != nil && other.number != nil {
		return m.number.Cmp(other.number) < 0
	}
	return m.number == nil && other.number == nil && m.time.Before(other.time)
}

// unit is what a number counts if it is large enough to be a Unix time, and otherwise 0.
func (m *mark) unit() time.Duration {
	switch n, _ := m.number.Float64(); {
	case n < 1e9:
		return 0
	case n < 1e12:
		return time.Second
	case n < 1e15:
		return time.Millisecond
	}
	return time.Microsecond
}

// serial gives a whole number that is too small or too large for a Unix time before now. A nil mark has none.
func (m *mark) serial(now time.Time) (n int64, ok bool) {
	if m == nil || m.number == nil || !m.number.IsInt() || !m.number.Num().IsInt64() {
		return 0, false
	}
	n = m.number.Num().Int64()
	return n, m.unit() == 0 || n/2 > now.UnixNano()/int64(m.unit())
}

// inFormOf writes a time as start is written, which is the one form that the source is known to take.
func (m *mark) inFormOf(start *mark) any {
	if m.number != nil || start == nil || start.number != nil {
		return m.value
	}
	t := m.time
	switch {
	case m.hasZone() && start.hasZone():
		t = t.In(start.time.Location())
	case m.layout != time.DateOnly && start.layout == time.DateOnly, m.hasZone() != start.hasZone():
		// The source's zone is not known, nor whether it leaves out the day that it is given.
		t = t.AddDate(0, 0, -1)
	}
	text, _ := start.value.(string)
	zeros := digit.ReplaceAllString(fraction.FindString(text), "0")
	return t.Format(strings.Replace(start.layout, ":05", ":05"+zeros, 1))
}

func (m *mark) hasZone() bool { return strings.Contains(m.layout, "07") }

// back gives the mark less the overlap, rounded down and written as the source writes it.
func (m *mark) back(overlap *definition.Overlap) *mark {
	if overlap == nil {
		overlap = &definition.Overlap{Time: defaultOverlap}
	}
	if m.number == nil {
		return markOf(m.time.Add(-overlap.Time - time.Duration(overlap.Amount)*time.Second).Format(m.layout))
	}
	amount := overlap.Amount
	if unit := m.unit(); unit > 0 {
		amount += int64(overlap.Time / unit)
	} else if overlap.Time > 0 {
		amount = 1
	}
	whole := new(big.Int).Div(m.number.Num(), m.number.Denom())
	return m.like(whole.Sub(whole, big.NewInt(amount)))
}

// like gives a number as a mark, in quotes if m is. It keeps leading zeros, since such a source compares text.
func (m *mark) like(n *big.Int) *mark {
	text, quoted := m.value.(string)
	whole, _, _ := strings.Cut(text, ".")
	switch {
	case strings.HasPrefix(whole, "0"):
		return markOf(fmt.Sprintf("%0*d", len(whole), n))
	case quoted:
		return markOf(n.String())
	}
	return markOf(json.Number(n.String()))
}

// notAfter keeps a mark from passing the start of its scan, since a row that was read
// early may have changed again before one that was read late.
func (m *mark) notAfter(began time.Time) *mark {
	if m.number == nil && m.time.After(began) {
		return markOf(began.In(m.time.Location()).Format(m.layout))
	}
	if m.number != nil && m.unit() > 0 {
		// A number far beyond the clock counts something else.
		now := began.UnixNano() / int64(m.unit())
		if n, _ := m.number.Float64(); n > float64(now) && n < 2*float64(now) {
			return m.like(big.NewInt(now))
		}
	}
	return m
}
