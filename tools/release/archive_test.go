package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArchivesHoldProgramsThatCanRun(t *testing.T) {
	entries, err := gather(fstest.MapFS{"jetferry": {Data: []byte("program"), Mode: 0o600}}, "v1", 0o755, "*")
	require.NoError(t, err)

	data, err := tarball(entries)
	require.NoError(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	files := tar.NewReader(plain)
	header, err := files.Next()
	require.NoError(t, err)
	content, err := io.ReadAll(files)
	require.NoError(t, err)
	assert.Equal(t, entry{"v1/jetferry", 0o755, []byte("program")}, entry{header.Name, header.FileInfo().Mode(), content})
}

func TestBadArgumentsAreRefusedBeforeAnyBuild(t *testing.T) {
	require.ErrorContains(t, release("v1", t.TempDir(), nil), "top of the checkout")
	t.Chdir("../..")
	require.ErrorContains(t, release("../v1", t.TempDir(), nil), "-version v1.2.3")
	require.ErrorContains(t, release("v1", t.TempDir(), []string{"linux/amd64", "macos"}), `unknown target "macos"`)
}
