package definition

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// A Rate is the time between requests. Zero means no limit.
type Rate time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error {
	number, unit, _ := strings.Cut(string(text), "/")
	n, err := strconv.Atoi(strings.TrimSpace(number))
	period := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}[strings.TrimSpace(unit)]
	if err != nil || n < 1 || period == 0 {
		return errors.New("it must be like 20/s, 600/m or 1000/h")
	}
	*r = Rate(period / time.Duration(n))
	return nil
}
