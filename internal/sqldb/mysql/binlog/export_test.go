package binlog

import (
	"time"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// SetSilence must be called before Read.
func SetSilence(log changelog.Log, silence time.Duration) { log.(*openLog).silence = silence }
