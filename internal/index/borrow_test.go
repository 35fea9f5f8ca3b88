package index

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (r *rig) borrow() *Index { return Borrow(r.t.Context(), r.place, r.store, r.latest()) }

func TestABorrowedIndexIsKeptAndNeverWaitedFor(t *testing.T) {
	r := newRig(t, Place{t.TempDir(), "m"})
	r.put(map[string]string{"a": "1"})
	assert.Nil(t, r.borrow(), "so few entries are quicker to read")

	r.fill("k")
	x := r.borrow()
	require.NotNil(t, x)
	assert.Nil(t, r.borrow(), "it is in use")
	x.Close()

	x = Peek(r.place)
	require.NotNil(t, x)
	assert.Equal(t, r.latest().Ledger.Position, x.Position())
	x.Close()

	// A leader's index keeps its rows of assigned keys.
	x = r.open()
	r.check(x, []string{"a"}, []string{"1"})
	x.Close()
	r.put(map[string]string{"b": "1"})
	x = r.borrow()
	defer x.Close()
	r.check(x, []string{"a", "b"}, []string{"1"})
	assert.Equal(t, []string{"d"}, x.meta.Assigning)
}

func TestACopyOfAnIndexChangesApartFromIt(t *testing.T) {
	r := newRig(t, Place{t.TempDir(), "m"})
	r.fill("k")
	x := r.open()
	require.NoError(t, x.CatchUp(t.Context(), r.latest()))
	x.Close()
	original, position := r.place, r.latest().Ledger.Position

	r.place = Place{t.TempDir(), "m"}
	Copy(original, r.place)
	r.fill("other")
	x = r.open()
	assert.Equal(t, position, x.Position())
	x.Close()
	r.borrow().Close()

	x = Peek(original)
	require.NotNil(t, x)
	defer x.Close()
	got, err := x.skim("bulk7")
	require.NoError(t, err)
	assert.Equal(t, `"k7"`, string(got.Records[0].Key))
}
