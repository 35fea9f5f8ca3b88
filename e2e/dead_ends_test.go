package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullQueueBlocksNoOtherMigration(t *testing.T) {
	t.Parallel()
	document, want := people(1000, strings.Repeat("x", 200))
	r := newRig(t, document, "to owned: true")
	r.define(r.read("jetferry.yaml") + strings.NewReplacer("migrations:\n", "", "\tm:", "\tbooks:").Replace(rigDefinition("to owned: true")))
	r.onNATS()
	p := r.with("JETFERRY_QUEUE_SIZE=64KiB")
	books := p.start("discoverer", "books")
	books.awaitLog("the queue is full")
	books.kill()
	p.jetferry("run", "m").is(0, counts{"created": 1000})
	assert.Equal(t, want, r.api.all())
}

func TestOutdatedFailuresGoTogether(t *testing.T) {
	t.Parallel()
	document, _ := people(200, "a")
	r := newRig(t, document, "to owned: true", "to retries: 0")
	nats := r.onNATS()
	deletes, err := nats.Conn().SubscribeSync("$JS.API.STREAM.MSG.DELETE.jetferry-failed")
	require.NoError(t, err)
	r.api.onPut(func(c *call) {
		c.refuse(map[bool]int{true: http.StatusServiceUnavailable, false: http.StatusBadRequest}[c.id == "1"], "")
	})
	r.jetferry("run").is(3, counts{"failed": 200})
	r.jetferry("replay", "--category", "rejected").is(3, counts{"failed": 199})
	stream, err := nats.Stream(t.Context(), "jetferry-failed")
	require.NoError(t, err)
	assert.EqualValues(t, 200, stream.CachedInfo().State.Msgs)
	single, _, err := deletes.Pending()
	require.NoError(t, err)
	assert.Zero(t, single)

	r.api.on(nil)
	r.predicted("replay", "--subject", "jetferry.failed.m.rejected.7").is(0, counts{"created": 1})
	r.jetferry("replay").is(0, counts{"created": 199})
	assert.Empty(t, nats.messages("jetferry-failed"))
}

func TestFortyForbiddenItemsInARowFailAlone(t *testing.T) {
	t.Parallel()
	for _, owned := range []bool{false, true} {
		document, _ := people(100, "a")
		r := newRig(t, document, fmt.Sprint("to owned: ", owned))
		r.api.onPut(func(c *call) {
			if id, _ := strconv.Atoi(c.id); id <= 40 {
				c.refuse(http.StatusForbidden, "the post is a draft")
			} else {
				c.apply()
			}
		})
		r.jetferry("run").is(3, counts{"created": 60, "failed": 40})
	}
}

func TestAStateThatCannotGrowEndsTheRun(t *testing.T) {
	t.Parallel()
	document, want := people(1000, "a")
	r := newRig(t, document, "to owned: true")
	shell, err := filepath.Rel(binDir, "/bin/sh")
	require.NoError(t, err)
	// To the embedded server, a limit on the size of a file is as good as a full disk.
	limited := r.with("TIMEOUT=1s").start(shell, "-c", `ulimit -f 100 && exec "$0" run`, filepath.Join(binDir, "jetferry"))
	limited.wait().exits(1).says("m: ", "cannot write the state in", "file too large")
	r.jetferry("run").exits(0)
	assert.Equal(t, want, r.api.all())
}
