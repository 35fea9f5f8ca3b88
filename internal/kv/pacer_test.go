package kv

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestThePacerCountsWhatTheServerLoadsAndNotTheItems(t *testing.T) {
	const regions, regionBytes = 300, 8 << 20
	value := make([]byte, regionBytes/regionSize-storedExtra)
	for _, step := range []uint64{1, 500} {
		synctest.Test(t, func(t *testing.T) {
			p, start := NewPacer(), time.Now()
			for revision := range uint64(regions * regionSize) {
				p.Note(Change{Revision: Revision{revision}, Data: value})
			}
			for revision := uint64(1); revision < regions*regionSize; revision += step {
				require.NoError(t, p.Wait(t.Context(), Revision{revision}))
			}
			require.Equal(t, regions*regionBytes/cachedBytes*cachedFor, time.Since(start))
		})
	}
}
