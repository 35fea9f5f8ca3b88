package postgres

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func FuzzRowLimiter(f *testing.F) {
	const limit = 240
	f.Add("a", "")
	f.Add("id", strings.Repeat("x", limit))
	f.Add(strings.Repeat("x", limit/2), strings.Repeat("D", limit/2))
	f.Fuzz(func(t *testing.T, first, second string) {
		sent := &pgproto3.DataRow{Values: [][]byte{append([]byte{}, first...), nil, append([]byte{}, second...)}}
		row, err := sent.Encode(nil)
		require.NoError(t, err)
		notice, err := (&pgproto3.CommandComplete{CommandTag: bytes.Repeat([]byte("D"), 2*limit)}).Encode(nil)
		require.NoError(t, err)
		for i, value := range sent.Values {
			if len(row) > limit && len(value) > limit/3/8 {
				sent.Values[i] = []byte(sqldb.TooLong)
			}
		}

		stream := bytes.Join([][]byte{row, notice, row}, nil)
		driver := pgproto3.NewFrontend(newRowLimiter(iotest.OneByteReader(bytes.NewReader(stream)), limit), io.Discard)
		for i := range 3 {
			message, err := driver.Receive()
			require.NoError(t, err)
			if i != 1 {
				require.Equal(t, sent, message)
			}
		}
		// A row that is cut off is an error, however long it is.
		_, err = pgproto3.NewFrontend(newRowLimiter(bytes.NewReader(row[:len(row)-1]), limit), io.Discard).Receive()
		require.Error(t, err)
	})
}
