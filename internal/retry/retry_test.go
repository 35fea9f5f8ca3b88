package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRetriesAreBounded(t *testing.T) {
	cause := errors.New("cause")
	for name, c := range map[string]struct {
		err         error
		tries       int
		least, most time.Duration
	}{
		"permanent":        {cause, 1, 0, 0},
		"transient":        {&Transient{Err: cause}, 4, 700 * time.Millisecond, 1400 * time.Millisecond},
		"throttled":        {&Transient{Err: cause, After: time.Minute}, 11, 10 * time.Minute, 10*time.Minute + 2*time.Second},
		"throttled a week": {&Transient{Err: cause, After: 168 * time.Hour}, 1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, tries := time.Now(), 0
				err := Policy{Retries: 3}.Do(t.Context(), func() error { tries++; return c.err })
				require.ErrorIs(t, err, cause)
				assert.Equal(t, c.tries, tries)
				assert.WithinRange(t, time.Now(), start.Add(c.least), start.Add(c.most))
			})
		})
	}
}

func TestCancellationEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Policy{Retries: 3}.Do(ctx, func() error { cancel(); return &Transient{Err: errors.New("busy"), After: time.Hour} })
	require.ErrorIs(t, err, context.Canceled)
}

func TestInHalvesKeepsTheOrderAndStopsAtAnError(t *testing.T) {
	var tried [][]int
	var result error
	try := func(half []int) error {
		tried = append(tried, half)
		return result
	}
	require.NoError(t, InHalves([]int{1, 2, 3}, try))
	require.NoError(t, InHalves(nil, try))
	assert.Equal(t, [][]int{{1, 2}, {3}}, tried)

	tried, result = nil, errors.New("stop")
	require.ErrorIs(t, InHalves([]int{1, 2}, try), result)
	assert.Equal(t, [][]int{{1}}, tried)
}

func TestAPauseOnlyGrows(t *testing.T) {
	var pause Pause
	now := time.Now()
	assert.Zero(t, pause.Left(now))
	assert.Positive(t, pause.Extend(now.Add(time.Minute)))
	assert.Zero(t, pause.Extend(now.Add(time.Second)))
	assert.Equal(t, time.Minute, pause.Left(now))
	assert.Equal(t, time.Minute, pause.Extend(now.Add(2*time.Minute)))
	assert.Zero(t, pause.Left(now.Add(time.Hour)))
}
