package definition

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Incremental makes a run ask only for what has changed since the last.
type Incremental struct {
	By      *mapping.Expr `yaml:"by" required:"jq that gives an item's time of change or sequence number, such as .updated_at" doc:"Gives an item's time of change or sequence number."`
	Start   Start         `yaml:"start" required:"the first value of {since}, such as \"1970-01-01\" or 0" doc:"The first value of <{since}>, such as 1970-01-01 or 0."`
	Overlap *Overlap      `yaml:"overlap" default:"~10m for times; for other numbers 1, and gaps for 10m" doc:"How far below the high-water mark a run starts, to catch changes that show up late."`
}

// Start is the first value of {since}.
type Start string

var wholeNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)

// Value gives it as a JSON value.
func (s Start) Value() any {
	if wholeNumber.MatchString(string(s)) {
		return json.Number(s)
	}
	return string(s)
}

// Overlap is how far below the high-water mark a run starts: a time, or an amount.
type Overlap struct {
	Time   time.Duration
	Amount int64
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Overlap) UnmarshalText(text []byte) (err error) {
	o.Amount, err = json.Number(text).Int64()
	if err != nil {
		o.Time, err = time.ParseDuration(string(text))
	}
	if err != nil || o.Amount < 0 || o.Time < 0 {
		return errors.New("it must be a duration such as 10m or, where `by` counts, a whole number")
	}
	return nil
}

// SinceIsBound reports whether {since} goes only to databases, as a parameter.
func (m *Migration) SinceIsBound() bool {
	return !slices.ContainsFunc(m.sources(), func(s *Source) bool { return !s.Info.Typed && s.Uses(connector.Since) })
}
