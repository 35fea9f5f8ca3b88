package sqldb

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A dialect that has nothing but traits.
type traitsOnly struct{ Dialect }

func (traitsOnly) Traits() *Traits { return &Traits{UTCSuffix: "+00"} }

func FuzzPlainDatesEncodeAsAnyOther(f *testing.F) {
	for _, seed := range []string{
		"2024-02-29", "2023-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "2024-01-x1", "0000-01-01", "2024-07-01T09:30:00", "2024-07-01 23:59:59.1200Z",
		"2024-07-01T24:00:00", "2024-07-01T09:60:00", "2024-07-01T09:30:60", "2024-07-01T09:30:00.", "2024-07-01T09:30:10.000", "2024-07-01T09:30:00.1234",
		"2024-07-01T09:30:00,5", "2024-07-01T09:30:00+02", "2024-07-01T09:30:00ZZ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []Kind{Date, Timestamp, Instant} {
			c := &Column{Dialect: traitsOnly{}, Kind: kind, Scale: 3, Scaled: true}
			want, wantErr := c.encodeAnyDate(text)
			got, err := EncodeDate(c, text)
			assert.Equal(t, want, got)
			assert.Equal(t, wantErr, err)
		}
	})
}
