package coord

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/mapping"
)

func TestAnIdentityOfTheFirstReleasesRegexDialectNeedsARebind(t *testing.T) {
	const stored = `.name | gsub("\\W"; "")`
	identity, err := mapping.Scope{}.Compile(stored)
	require.NoError(t, err)
	m := &Migration{Name: "m", Def: &definition.Migration{Name: "m", Identity: identity}}
	require.ErrorContains(t, m.checkIdentity(stored, false), "knew only ASCII")
	require.NoError(t, m.checkIdentity(stored, true))
	require.NoError(t, m.checkIdentity(identity.Meaning(), false))
	require.ErrorContains(t, m.checkIdentity(".id", true), "no item would be recognised")
}
