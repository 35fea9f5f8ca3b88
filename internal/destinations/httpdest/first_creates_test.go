package httpdest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
)

// resent gives creates with their own keys, as the engine sends them after a kill.
func resent(n int) []request {
	creates := people(n)
	for i := range creates {
		creates[i].Key, creates[i].Tracked = item.Object{"id": creates[i].Record["name"]}, true
		creates[i].Record["id"] = creates[i].Key["id"]
	}
	return creates
}

func TestALostCreateWhoseKeyIsIgnoredIsNotDoubled(t *testing.T) {
	ignoring := func(settings string, beside ...string) rig {
		r := newRig(t, settings, beside...)
		r.Set(`{"id":"7","name":"p0","email":"p0@x.test"}`)
		return r
	}
	r, creates := ignoring(apitest.HubSpot+", create: {}"), resent(1)
	r.fails(r.write(creates...)[0], item.Ambiguous, true, "--force")
	assert.Len(t, r.All(), 1)

	creates = resent(3)
	results, err := r.d.Write(t.Context(), creates)
	require.ErrorContains(t, err, "leave id out of `map`")
	require.ErrorContains(t, err, `such as that of {"id":"p0"}`)
	assert.Equal(t, "p2", r.All()[text(results[2].Key["id"])]["name"])
	assert.Len(t, r.All(), 2)

	r = ignoring(hubSpot, byEmail)
	results, err = r.d.Write(t.Context(), resent(1))
	require.ErrorContains(t, err, "leave id out of `map`")
	assert.Equal(t, item.Object{"id": "7"}, results[0].Key)
	assert.Len(t, r.All(), 1)
}

func TestCreatesWithTheirOwnKeysGoOnAfterAKill(t *testing.T) {
	r := newRig(t, restCreate)
	r.succeeds(r.write(resent(3)...)...)
	assert.Len(t, r.All(), 3)

	r, failed := newRig(t, restCreate), resent(2)
	failed[0].FailedBefore, failed[1].FailedBefore = true, true
	r.fails(r.write(failed...)[1], item.Ambiguous, true, "may have given it another")
	failed[0].Force = true
	r.succeeds(r.write(failed...)...)
}
