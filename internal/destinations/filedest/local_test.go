//go:build linux || darwin

package filedest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (s site) link(target, name string) {
	require.NoError(s, os.Symlink(target, filepath.Join(s.dir, name)))
}

func (s site) stat(name string) fs.FileInfo {
	info, err := os.Lstat(filepath.Join(s.dir, name))
	require.NoError(s, err)
	return info
}

func TestOnlyPlainFilesInsideTheFolderAreTouched(t *testing.T) {
	s := onDisk(t)
	s.put("outside/a", "{}")
	s.put("real/sub/a", "{}")
	s.link("real", "out")
	s.link("../outside", "real/escape")
	s.link("../outside/a", "real/file")
	s.link("../outside/absent", "real/dangling")
	s.link("sub", "real/alias")
	require.NoError(t, syscall.Mkfifo(filepath.Join(s.dir, "real/pipe"), 0o666))
	before, d := s.files(), s.json("out/{+id}")
	for id, message := range map[string]string{
		"escape/a": "symbolic link", "escape/new": "symbolic link", "file": "symbolic link", "dangling": "symbolic link",
		"alias/a": "symbolic link", "pipe": "special file", "pipe/a": "special file", "sub": "is a folder", "sub/a/b": "is a file",
	} {
		d.rejects(item.Object{"id": id}, message)
		// An owned destination changes files without reading them.
		for _, call := range []method{connector.Records.Write, connector.Records.Delete} {
			results, err := call(d.d.(connector.Direct), t.Context(), []connector.Request{request(item.Object{"id": id})})
			require.NoError(t, err)
			assert.ErrorContains(t, results[0].Failure, message)
		}
	}
	assert.Equal(t, before, s.files())

	s.link("../outside", "real/"+hiddenFolder)
	_, err := d.d.(connector.Direct).Write(t.Context(), []connector.Request{request(item.Object{"id": "new"})})
	assert.ErrorContains(t, err, "is in the way")
	assert.Equal(t, before, s.files())
}

func TestContentIsReadOnlyFromItsFolder(t *testing.T) {
	s := onDisk(t)
	s.put("secret", "secret")
	s.put("in/a", "a")
	s.link("../secret", "in/escape")
	s.link("..", "in/up")
	s.link("a", "in/alias")
	require.NoError(t, syscall.Mkfifo(filepath.Join(s.dir, "in/pipe"), 0o666))
	d := s.content(`file: {path: "in/{+from}"}`)
	for from, message := range map[string]string{"escape": "escapes", "up/secret": "escapes", "pipe": "special file", s.dir + "/secret": "must be relative"} {
		d.rejects(item.Object{"id": "x", "from": from}, message)
	}
	d.write(item.Object{"id": "x", "from": "alias"})
	assert.Equal(t, "a", s.files()["out/x"])
}

func TestPermissionsAreKeptAndRestored(t *testing.T) {
	s := onDisk(t)
	s.put("in/a", "ours")
	s.put("out/a", "{}")
	path, then := filepath.Join(s.dir, "out/a"), time.Unix(1e9, 0)
	require.NoError(t, os.Chmod(path, 0o640))
	s.json("out/{id}").write(item.Object{"id": "a"})
	assert.Equal(t, fs.FileMode(0o640), s.stat("out/a").Mode())

	require.NoError(t, os.Chtimes(path, then, then))
	d := s.content(`file: {path: "in/{id}"}`)
	before := d.read("a")
	d.write(item.Object{"id": "a"})
	assert.Equal(t, fs.FileMode(0o640), s.stat("out/a").Mode())
	d.restore("a", before)
	assert.Equal(t, fs.FileMode(0o640), s.stat("out/a").Mode())
	assert.Equal(t, then, s.stat("out/a").ModTime())
}

func TestCleanRemovesOnlyEmptyFoldersThatWereMade(t *testing.T) {
	s := onDisk(t)
	markCreated(s.dir)
	if !createdByUs(s.dir) {
		t.Skip("the temporary folder has no extended attributes")
	}
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, "out/theirs"), 0o777))
	d := s.json("out/{+id}")
	for _, id := range []string{"theirs/a", "theirs/ours/a", "ours/deep/a", "shared/a"} {
		d.write(item.Object{"id": id})
		d.delete(id)
	}
	s.put("out/shared/b", "")
	d.clean()
	left, err := fs.Glob(os.DirFS(s.dir), "out/*")
	require.NoError(t, err)
	assert.Equal(t, []string{"out/shared", "out/theirs"}, left)
	assert.NoDirExists(t, filepath.Join(s.dir, "out/theirs/ours"))
}

func TestLeftoversGoButLiveStagingStays(t *testing.T) {
	s := onDisk(t)
	s.put("in/a", "a")
	d := s.content(`file: {path: "in/{id}"}`)
	kill := func() {
		s.put("out/"+d.d.(*contentFiles).private+"/lock", "")
		s.put("out/"+d.d.(*contentFiles).private+"/staging/killed", "")
	}
	quiesce := func() { require.NoError(t, d.d.(connector.Quiescer).Quiesce(t.Context())) }
	kill()
	quiesce()
	assert.NoDirExists(t, filepath.Join(s.dir, "out", hiddenFolder))
	kill()
	require.NoError(t, s.content(`file: {path: "in/{id}"}`).d.Close())
	assert.NoDirExists(t, filepath.Join(s.dir, "out", hiddenFolder))

	kill()
	tx := d.staged(item.Object{"id": "a"})
	quiesce()
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, map[string]string{"in/a": "a", "out/a": "a"}, s.files())
}

func TestReplicasShareTheStagingAndNewFolders(t *testing.T) {
	s := onDisk(t)
	var replicas sync.WaitGroup
	for replica := range 4 {
		d := s.json("out/{+id}").d.(connector.Direct)
		replicas.Go(func() {
			for i := range 50 {
				results, err := d.Write(t.Context(), []connector.Request{request(item.Object{"id": fmt.Sprintf("%d/x/%d", i, replica)})})
				assert.NoError(t, err)
				assert.Nil(t, results[0].Failure)
			}
		})
	}
	replicas.Wait()
	assert.Len(t, s.files(), 200)
	assert.NoDirExists(t, filepath.Join(s.dir, "out", hiddenFolder))
}
