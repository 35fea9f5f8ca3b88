package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestAFaultOfOneSystemIsFoundInAnImportedPackage(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS(".", fstest.MapFS{
		"go.mod":             {Data: []byte("module m\ngo 1.26\n")},
		"m.go":               {Data: []byte("package m\nimport _ \"m/lib\"\n")},
		"lib/lib.go":         {Data: []byte("package lib\nfunc Lock() { lock() }\n")},
		"lib/lock_darwin.go": {Data: []byte("package lib\nfunc lock() {}\n")},
	}))
	require.NoError(t, typeCheck("darwin/arm64", "."))
	require.ErrorContains(t, typeCheck("windows/amd64", "."), "undefined: lock")
}
