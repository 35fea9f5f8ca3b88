package item

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkRow(b *testing.B) {
	var wide []string
	for i := range 300 {
		wide = append(wide, fmt.Sprintf(`"column_%d":"value %[1]d"`, i))
	}
	for _, row := range [][2]string{
		{"narrow", `{"active":"true","balance":"1234.34","email":"person1234@example.com","id":"1234","joined":"2024-11-03","name":"Person 1234","note":"Flat 234, Main Street"}`},
		{"wide", "{" + strings.Join(wide, ",") + "}"},
		{"large", `{"id":1,"body":"` + strings.Repeat(`<p class=\"a\">Some words, with é and a <b>tag</b>, that go on for the length of a line.</p>\n`, 10_000) + `"}`},
	} {
		data := []byte(row[1])
		value, err := Decode(data)
		require.NoError(b, err)
		measure := func(name string, step func()) {
			b.Run(row[0]+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
			})
		}
		measure("decode", func() { _, _ = Decode(data) })
		measure("encode", func() { _, _ = Encode(value) })
		measure("hash", func() { _, _ = HashOf(value) })
	}
}
