package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/events"
)

// maxLineDepth bounds the entries of one line in a batch, since each may cost an intent that holds them all.
const maxLineDepth = 256

// WaveShape gives how many entries to take from each of so many lines, and from all together, to keep every replica busy.
func (l *Leader) WaveShape(lines int) (depth, total int) {
	b := &l.batcher
	depth = min(max(b.maxSize/lines, roundsPerBatch), b.maxSize, maxLineDepth)
	return depth, b.maxSize * max(b.shares, l.Migration.Workers())
}

// AddLines queues each line whole in one batch, which may have several.
func (l *Leader) AddLines(ctx context.Context, lines [][]events.Entry) error {
	var entries []events.Entry
	for _, line := range lines {
		if len(entries)+len(line) > l.batcher.maxSize {
			if err := l.addBatch(ctx, entries); err != nil {
				return err
			}
			entries = nil
		}
		entries = append(entries, line...)
	}
	return l.addBatch(ctx, entries)
}

// addBatch queues entries as one batch, whatever their size.
func (l *Leader) addBatch(ctx context.Context, entries []events.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	bytes := 0
	for i := range entries {
		if err := l.AddTracking(ctx, &entries[i]); err != nil {
			return err
		}
		bytes += entries[i].Size()
	}
	return l.queueEntries(ctx, entries, bytes)
}
