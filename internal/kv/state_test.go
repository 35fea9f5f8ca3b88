package kv

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/item"
)

func TestAWindowThatHasToScanIsNotReadToTheEnd(t *testing.T) {
	basis, log := item.HashText("basis"), item.HashText("log")
	var s MigrationState
	s.FinishScan(&Scan{Basis: basis, Followed: log})
	assert.False(t, s.DropStaleScans(basis, item.Hash{}, log))
	assert.True(t, s.ReadToEnd)
	assert.True(t, s.DropStaleScans(item.HashText("another basis"), item.Hash{}, log))
	assert.False(t, s.ReadToEnd)
}
