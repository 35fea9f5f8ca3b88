package mapping

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Every test runs in a zone that is far from UTC, and that gives an abbreviation a meaning.
func TestMain(m *testing.M) {
	time.Local = time.FixedZone("IST", 5*3600+1800)
	os.Exit(m.Run())
}

func TestDecimals(t *testing.T) {
	expect(t, map[string]string{
		`19.99 | decimal_mul(100)`:                   "1999.00",
		`decimal_add(0.1; "0.2")`:                    "0.3",
		`decimal_sub("12345678901234567.89"; 0.01)`:  "12345678901234567.88",
		`decimal_mul(9007199254740993; 1 + 1)`:       "18014398509481986",
		`decimal_mul(-1; 0)`:                         "0",
		`decimal_div(1999; 100)`:                     "19.99",
		`decimal_div(1000; 10)`:                      "100",
		`decimal_div(2; 3)`:                          "0.6666666666666666666666666666666667",
		`decimal_div(1; 0)`:                          "!decimal_div: division by zero",
		`decimal_cmp("0.10000000000000000001"; 0.1)`: "1",
		`[0.1, null, "0.20", ""] | decimal_sum`:      "0.30",
		`[] | decimal_sum`:                           "0",
		`{} | decimal_sum`:                           "!not an array",
		`" +007.50 " | decimal`:                      "7.50",
		`"1e3" | decimal`:                            "1000",
		`"0e3" | decimal`:                            "0",
		`[(null, "") | decimal, decimal_add(1)]`:     "[null,null,null,null]",
		`"1,5" | decimal`:                            `!"1,5" is not a number`,
		`"NaN" | decimal`:                            "!not a number",
		`".-5" | decimal`:                            "!not a number",
		`nan | decimal`:                              "!not a number",
		`true | decimal`:                             "!not a number",
		`"1e9999" | decimal`:                         "!1,000 digits",
		`1.005 | decimal_round(2)`:                   "1.01",
		`5 | decimal_round(2)`:                       "5.00",
		`9.995 | decimal_round(2)`:                   "10.00",
		`"-0.001" | decimal_round(2)`:                "0.00",
		`1250 | decimal_round(-2)`:                   "1300",
		`0.0001 | decimal_round(2; "up")`:            "0.01",
		`null | decimal_round(2)`:                    "null",
		`1 | decimal_round(1.5)`:                     "!whole number",
		`1 | decimal_round(1; "bank")`:               "!half_even",
		`"-12345678901234567.89" | decimal`:          "-12345678901234567.89",

		`[("half_up", "half_even", "half_down", "up", "down", "ceiling", "floor") as $mode | "-2.5" | decimal_round(0; $mode)]`: "[-3,-2,-2,-3,-2,-2,-3]",
	})
}

func TestToNumberKeepsEveryDigit(t *testing.T) {
	expect(t, map[string]string{
		`"12345678901234567.89" | tonumber`:      "12345678901234567.89",
		`"9007199254740993" | tonumber`:          "9007199254740993",
		`[("1.50", "007", "1e3", 2) | tonumber]`: "[1.5,7,1000,2]",
		`"1,5" | tonumber`:                       "!tonumber",
	})
}

func TestDecimalsAgreeWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	fraction := func(v any) *big.Rat {
		r, ok := new(big.Rat).SetString(string(v.(json.Number)))
		require.True(t, ok, v)
		return r
	}
	number := func() any {
		return json.Number(fmt.Sprintf("%de%d", (random.Int64()>>random.IntN(62)|1)*int64(1-2*random.IntN(2)), random.IntN(30)-25))
	}
	e := compiled(t, `. as [$a, $b] | decimal_add($a; $b), decimal_sub($a; $b), decimal_mul($a; $b), (decimal_mul($a; $b) | decimal_div($b)), ($a | decimal_round(3))`)
	for range 1000 {
		input := []any{number(), number()}
		got, err := e.All(input)
		require.NoError(t, err)
		a, b := fraction(input[0]), fraction(input[1])
		for i, want := range []*big.Rat{new(big.Rat).Add(a, b), new(big.Rat).Sub(a, b), new(big.Rat).Mul(a, b), a, fraction(json.Number(a.FloatString(3)))} {
			require.Zero(t, want.Cmp(fraction(got[i])), "result %d of %v is %v", i, input, got[i])
		}
	}
}

func TestDates(t *testing.T) {
	cases := map[string]string{}
	for text, want := range map[string]string{
		"2024-07-01": `"2024-07-01"`, " 2024/7/1 ": `"2024-07-01"`, "20240701": `"2024-07-01"`, "1-JUL-2024": `"2024-07-01"`,
		"July 1, 2024": `"2024-07-01"`, "31.07.2024": `"2024-07-31"`, "7/31/2024 12:05 am": `"2024-07-31T00:05:00"`, "03/03/2024": `"2024-03-03"`,
		"2024-07-01T10:00:00.123456789Z": `"2024-07-01T10:00:00.123456789Z"`, "2024-07-01 10:00:00 -0330": `"2024-07-01T10:00:00-03:30"`,
		"2024-07-01 10:00 UTC": `"2024-07-01T10:00:00Z"`, "": "null",
		"03/04/2024": `!parse_date("%d/%m/%Y") or parse_date("%m/%d/%Y")`, "3.4.2024 10:00": `!"%d.%m.%Y %H:%M"`, "31/07/24": "!two digits",
		"2023-02-29": "!not a date", "31/31/2024": "!not a day", "2024-07-01 25:00": "!time of day", "2024-07-01 10:00 EST": "!not a date",
	} {
		cases[fmt.Sprintf("%q | parse_date", text)] = want
	}
	expect(t, cases)
	expect(t, map[string]string{
		`"03/04/2024" | parse_date("%d/%m/%Y")`:                          `"2024-04-03"`,
		`"1 Mar 24 1:05 PM +02:00" | parse_date("%d %b %y %I:%M %p %z")`: `"2024-03-01T13:05:00+02:00"`,
		`"0001-01-01" | parse_date("%F")`:                                `"0001-01-01"`,
		`"86400" | parse_date("%s")`:                                     `"1970-01-02T00:00:00Z"`,
		`"30 Feb 2023" | parse_date("%d %b %Y")`:                         "!not a day",
		`"31.04.2024" | parse_date("%d.%m.%Y")`:                          "!not a day",
		`"1.2.24" | parse_date("%d.%m.%Y")`:                              "!year 24",
		`"1.2.2024" | parse_date("%d.%M.%Y")`:                            "!the month is %m",
		`"1.2.2024" | parse_date("DD.MM.YYYY")`:                          "!has no year",
		`5 | parse_date`:                                                 "!not a string",
		`null | parse_date("%F")`:                                        "null",
	})
}

func TestNothingDependsOnTheMachinesZone(t *testing.T) {
	expect(t, map[string]string{
		`"2024-07-01 10:00" | to_utc("Europe/Berlin")`:       `"2024-07-01T08:00:00Z"`,
		`"2024-07-01" | to_utc("America/Denver")`:            `"2024-07-01T06:00:00Z"`,
		`"2024-07-01T10:00:00+01:00" | to_utc("Asia/Tokyo")`: `"2024-07-01T09:00:00Z"`,
		`"2024-10-27 02:30" | to_utc("Europe/Berlin")`:       `"2024-10-27T00:30:00Z"`,
		`"2024-10-27 03:30" | to_utc("Europe/Berlin")`:       `"2024-10-27T02:30:00Z"`,
		`"2024-03-31 02:30" | to_utc("Europe/Berlin")`:       "!skipped",
		`"2024-07-01 10:00" | to_utc`:                        "!name its zone",
		`"2024-07-01 10:00" | to_utc("Local")`:               "!not a time zone",
		`0 | localtime | mktime`:                             "0",
		`0 | strflocaltime("%H:%M")`:                         `"00:00"`,
		`"1970-01-01 GMT" | strptime("%F %Z") | mktime`:      "0",
		`"1970-01-01 IST" | strptime("%F %Z")`:               "!the zone IST",
		`"1970-01-01 IST" | parse_date("%F %Z")`:             "!the zone IST",
		`"2024-02-30" | strptime("%F")`:                      "!not a day",
		`"2024-07-01T00:00:00Z" | fromdate | todate`:         `"2024-07-01T00:00:00Z"`,
		`def localtime: "mine"; def f: 1; [localtime, f]`:    `["mine",1]`,
	})
}

func TestCase(t *testing.T) {
	expect(t, map[string]string{
		`"ÉCOLE ΟΔΟΣ" | lower`: `"école οδος"`, `"straße ǆ" | upper`: `"STRASSE Ǆ"`, "null | lower": "null", "1 | upper": "!upper: 1 is not a string",
	})
}

func FuzzParseDate(f *testing.F) {
	f.Add("2024-07-01T10:00:00.5+02:00", "")
	f.Add("7/31/2024 1:05 PM", "")
	f.Add("01.02.2024 10:00 +0100", "%d.%m.%Y %H:%M %z")
	f.Fuzz(func(t *testing.T, text, format string) {
		date, err := ParseDate(text, format)
		if err != nil {
			return
		}
		again, err := ParseDate(date.String(), "")
		require.NoError(t, err)
		require.Equal(t, date.String(), again.String())
	})
}
