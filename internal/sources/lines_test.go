package sources

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func TestALinePastTheLimitFailsAloneAndIsNotHeld(t *testing.T) {
	parts, piece := []io.Reader{strings.NewReader("1\n")}, bytes.Repeat([]byte("2"), 1<<20)
	for range item.MaxSize>>20 + 1 {
		parts = append(parts, bytes.NewReader(piece))
	}
	var rows []connector.Row
	require.NoError(t, ReadLines(io.MultiReader(append(parts, strings.NewReader("\n3"))...), func(line Line) error {
		assert.Less(t, len(line.Text), 2)
		rows = append(rows, line.Row("a"))
		return nil
	}))
	require.Len(t, rows, 3)
	assert.ErrorIs(t, rows[1].Err, item.ErrTooLarge)
	assert.Equal(t, "a:3 3", rows[2].At.String()+" "+string(rows[2].Raw))
}

func TestHalfALineBeforeAFailedReadIsDropped(t *testing.T) {
	broken, lines := errors.New("broken"), 0
	err := ReadLines(io.MultiReader(strings.NewReader("1\n23"), iotest.ErrReader(broken)), func(Line) error { lines++; return nil })
	assert.Same(t, broken, err)
	assert.Equal(t, 1, lines)
}

func FuzzReadLines(f *testing.F) {
	f.Add("1\r\n\n {} \n[")
	f.Fuzz(func(t *testing.T, data string) {
		want, got := map[int]string{}, map[int]string{}
		for i, line := range strings.Split(data, "\n") {
			line = strings.TrimSpace(line)
			if line != "" {
				want[i+1] = line
			}
		}
		require.NoError(t, ReadLines(strings.NewReader(data), func(line Line) error {
			got[line.Number] = string(line.Text)
			return nil
		}))
		require.Equal(t, want, got)
	})
}
