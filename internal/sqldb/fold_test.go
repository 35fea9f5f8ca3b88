package sqldb

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFoldCaseIgnoresOnlyCase(t *testing.T) {
	assert.Equal(t, "u7@x.com", FoldCase("U7@X.com"))
	for a, b := range map[string]string{"Émile": "éMILE", "ΟΔΟΣ": "οδος", "ЖУК": "жук", "ẞ": "ß", "A\xff": "a\xff"} {
		assert.Equal(t, FoldCase(a), FoldCase(b), a)
	}
	for a, b := range map[string]string{"é": "e", "ß": "ss", "ı": "i", "İ": "i", "\u212a": "k", "ſ": "s", "a": "a ", "\xff": "\xfe", "\xfd": "\ufffd"} {
		assert.NotEqual(t, FoldCase(a), FoldCase(b), a)
	}
}
