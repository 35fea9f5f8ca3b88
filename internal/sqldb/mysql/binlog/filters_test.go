package binlog

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

func TestAFilterThatLeavesOutATableIsAFault(t *testing.T) {
	ts := &tables{byName: map[[2]string]*table{{"shop", "t"}: {schema: "shop"}}}
	const remedy = " keeps shop out of the binary log; remove it from the server's option file, and restart the server"
	require.Empty(t, ts.checkFilters("", ""))
	require.Equal(t, []changelog.Finding{{Message: "binlog_do_db" + remedy}}, ts.checkFilters("a,shops", ""))
	require.Equal(t, []changelog.Finding{{Message: "binlog_ignore_db" + remedy}}, ts.checkFilters("", "a,shop"))
	require.True(t, ts.checkFilters("a,shop", "")[0].Warning)
	require.True(t, ts.checkFilters("", "a")[0].Warning)
}
