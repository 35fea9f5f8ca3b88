package discover

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/definition"
)

func TestAMarkGoesBackInTheSourcesOwnFormat(t *testing.T) {
	for value, want := range map[any]any{
		"2024-07-01":                    "2024-06-30",
		"2024-07-01T00:05:00.123456Z":   "2024-06-30T23:55:00Z",
		"2024-07-01 12:00:00+00":        "2024-07-01 11:50:00+00",
		"2024-07-01T12:00-0700":         "2024-07-01T11:50-0700",
		"2024-07-01 12:00:00":           "2024-07-01 11:50:00",
		json.Number("42"):               json.Number("41"),
		json.Number("1700000000.5"):     json.Number("1699999400"),
		"000120":                        "000119",
		"1700000000000":                 "1699999400000",
		json.Number("9007199254740993"): json.Number("9007198654740993"),
	} {
		assert.Equal(t, want, markOf(value).back(nil).value)
	}
	assert.Equal(t, json.Number("-8"), markOf(json.Number("42")).back(&definition.Overlap{Amount: 50}).value)
}

func TestMarksCompareByValue(t *testing.T) {
	assert.True(t, markOf("2024-07-01T12:00:00+02:00").below(markOf("2024-07-01T11:00:00Z")))
	assert.True(t, markOf("9").below(markOf(json.Number("10"))))
	for _, unordered := range []any{nil, "03/04/2024", "2024-13-01", true} {
		assert.Nil(t, markOf(unordered))
	}
}

func TestAMarkNeverPassesTheStartOfItsScan(t *testing.T) {
	began := time.Date(2024, 7, 1, 10, 0, 0, 0, time.UTC)
	assert.Equal(t, "2024-07-01T12:00:00+02:00", markOf("2099-01-01T00:00:00+02:00").notAfter(began).value)
	assert.Equal(t, json.Number("1719828000"), markOf(json.Number("1719828005")).notAfter(began).value)
	assert.Equal(t, json.Number("5000000000"), markOf(json.Number("5000000000")).notAfter(began).value)
}

func TestSinceHasTheFormOfStart(t *testing.T) {
	for _, c := range [][3]string{
		{"2024-07-01T11:50:00+02:00", "2020-01-01", "2024-06-30"},
		{"2024-07-01", "2020-01-01", "2024-07-01"},
		{"2024-07-01T11:50:00+02:00", "2020-01-01T00:00:00Z", "2024-07-01T09:50:00Z"},
		{"2024-07-01T11:50:00Z", "2020-01-01T00:00:00.123+0100", "2024-07-01T12:50:00.000+0100"},
		{"2024-07-01T11:50:00Z", "2020-01-01 00:00", "2024-06-30 11:50"},
		{"2024-07-01 11:50:00", "2020-01-01T00:00:00", "2024-07-01T11:50:00"},
		{"2024-07-01 11:50:00", "yesterday", "2024-07-01 11:50:00"},
		{"1700000000", "2020-01-01", "1700000000"},
	} {
		assert.Equal(t, c[2], markOf(c[0]).inFormOf(markOf(c[1])), c)
	}
}
