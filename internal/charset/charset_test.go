package charset

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func encodingNamed(t *testing.T, name string) (e Encoding) {
	if name != "" {
		require.NoError(t, e.UnmarshalText([]byte(name)))
	}
	return e
}

func TestTextIsDecodedExactly(t *testing.T) {
	for _, c := range []struct{ encoding, data, want string }{
		{"", "", ""}, {"", "\uFEFFé\uFFFD", "é\uFFFD"}, {"utf-8", "\xe9", "\xe9"}, {"latin-1", "\xe9\x80", "é€"}, {"latin1", "\uFEFFé", "é"},
		{"shift_jis", "\x93\xfa", "日"}, {"ascii", "a", "a"}, {"gb18030", "a\x84\x31\xa4\x37b", "a\uFFFDb"},
		{"", "\xff\xfe\xfd\xffa\x00\x3d\xd8\x00\xde\xfd\xff", "\uFFFDa😀\uFFFD"}, {"utf-16be", "\x00a\xff\xfd", "a\uFFFD"},
		{"utf-16le", strings.Repeat("\xfd\xffa\x00", 5000), strings.Repeat("\uFFFDa", 5000)},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.data), iotest.OneByteReader(strings.NewReader(c.data))} {
			got, err := io.ReadAll(encodingNamed(t, c.encoding).NewReader(r))
			require.NoError(t, err, c.encoding)
			assert.Equal(t, c.want, string(got))
		}
	}
}

func TestBytesThatAnEncodingLacksAreAnError(t *testing.T) {
	for _, c := range []struct{ encoding, data, want string }{
		{"windows-1252", "a\nb\x81", "line 2 has bytes that are not windows-1252"}, {"us-ascii", "é", "us-ascii"},
		{"shift_jis", "\x93\xfa\x93", "shift_jis"}, {"euc-kr", "\xff\xff", "euc-kr"}, {"gb18030", "\x84\x31\xa4\x37\xff", "gb18030"},
		{"", "\xff\xfe\xfd\xff\x3d\xd8a\x00", "utf-16le"}, {"", "\xfe\xff\x00a\x00", "utf-16be"}, {"utf-16le", "\x00\xde\xfd\xff", "utf-16le"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.data), iotest.OneByteReader(strings.NewReader(c.data))} {
			_, err := io.ReadAll(encodingNamed(t, c.encoding).NewReader(r))
			assert.ErrorContains(t, err, c.want)
		}
	}
}

func TestUTF8ByNameIsNotTheZeroEncoding(t *testing.T) {
	assert.NotZero(t, encodingNamed(t, "utf-8"), "it must go before the charset that a server declares")
}
