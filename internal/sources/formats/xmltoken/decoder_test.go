package xmltoken

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// hider does what SkipText asks of an input.
var hider = strings.NewReplacer("&", "?", "\x01", "?", "\uFFFE", "\uFFFD", "\uFFFF", "\uFFFD")

// trace describes each token with its position, and the error at the end.
func trace(d *Decoder, next func() (*Token, error)) (steps []string) {
	for {
		t, err := next()
		if err != nil {
			return append(steps, err.Error())
		}
		step := fmt.Sprint(t.Kind, d.Offset(), d.Line())
		if t.Kind == Start || t.Kind == End {
			step += fmt.Sprint(t.Name)
		}
		for _, attr := range t.Attr {
			if d.SkipText {
				attr.Value = ""
			}
			step += fmt.Sprint(attr)
		}
		if t.Kind == Text && !d.SkipText {
			step += string(t.Text)
		}
		steps = append(steps, step)
	}
}

// requireSameTokens compares a Decoder with one that leaves every token to encoding/xml. It gives the bytes that were plain.
func requireSameTokens(t *testing.T, document string) (plain int64) {
	for _, skipText := range []bool{false, true} {
		if skipText {
			document = hider.Replace(document)
		}
		for _, bufferSize := range []int{16, 4096} {
			open := func() *Decoder {
				d := NewDecoder(bufio.NewReaderSize(strings.NewReader("<a/>"+document), bufferSize))
				d.SkipText = skipText
				return d
			}
			general, fast := open(), open()
			require.Equal(t, trace(general, general.nextGeneral), trace(fast, fast.Next), "%q", document)
			plain += fast.plainBytes
		}
	}
	return plain
}

func TestPlainTokensAreThoseOfTheLibrary(t *testing.T) {
	sound := []string{"<a>", "</a>", "<x:b-1 c='d' e:f=\"é>\"\r\n g=''/>", "</x:b.1>", "text é\n", "<![CDATA[<]]]>", `<c r="A1">`, "</c>", "<b />"}
	faults := []string{
		"<", ">", "/", "=", `"`, "'", ":", " ", "\r", "\x01", "&amp;", "&", "]]>", "]", "\xff", "\uFFFE", "\uFFFD", "é", "1", "<!--", "-->", "<?a?>", "<!D>",
	}
	random, plain := rand.New(rand.NewPCG(1, 2)), int64(0)
	for range 3000 {
		document := ""
		for range 6 {
			document += sound[random.IntN(len(sound))]
		}
		for range random.IntN(3) {
			at := random.IntN(len(document))
			document = document[:at] + faults[random.IntN(len(faults))] + document[at+random.IntN(2):]
		}
		plain += requireSameTokens(t, document)
	}
	require.Greater(t, plain, int64(100_000))
}
