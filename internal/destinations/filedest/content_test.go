package filedest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/content"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
)

func (s site) content(from string) subject {
	return subject{s.T, s.build(fmt.Sprintf("retries: 1, file: {path: %q, content: {%s}}", s.path("out/{id}"), from))}
}

func (s site) copier() subject {
	return s.content(fmt.Sprintf("file: {path: %q}", s.path("in/{+from}")))
}

// everyStaging also covers batches that wait in the bucket.
func everyStaging(t *testing.T, test func(site, subject)) {
	everywhere(t, func(s site) { test(s, s.copier()) })
	t.Run("s3 past the budget", func(t *testing.T) {
		s := inS3(t)
		test(s, s.copier().withoutBudget())
	})
}

func (s subject) withoutBudget() subject {
	s.d.(*contentFiles).store.(*s3Store).budget = -1
	return s
}

func restoring(id string, description item.Object) connector.Request {
	return connector.Request{Key: item.Object{"id": id}, Record: description, Restore: true}
}

func (s subject) restore(id string, description item.Object) {
	s.Helper()
	assert.Equal(s, description, s.must(connector.Records.Write, restoring(id, description)))
}

// staged reads and writes, and leaves the transaction open.
func (s subject) staged(records ...item.Object) connector.Tx {
	tx, err := s.d.(connector.Transactional).Begin(s.Context())
	require.NoError(s, err)
	s.Cleanup(tx.Rollback)
	var requests []connector.Request
	for _, record := range records {
		requests = append(requests, request(record))
	}
	for _, call := range []method{connector.Records.Read, connector.Records.Write} {
		results, err := call(tx, s.Context(), requests)
		require.NoError(s, err)
		for _, result := range results {
			require.Nil(s, result.Failure)
		}
	}
	return tx
}

func described(text string) item.Object {
	return item.Object{"sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(text))), "size": json.Number(fmt.Sprint(len(text)))}
}

func TestEveryReplacedVersionComesBack(t *testing.T) {
	everyStaging(t, func(s site, d subject) {
		s.put("in/1", "\x00\xff one")
		s.put("in/deep/2", "")
		s.put("out/a b?", "theirs")
		before := s.files()
		assert.Equal(s, described("theirs"), d.read("a b?"))
		assert.Equal(s, described("\x00\xff one"), d.write(item.Object{"id": "a b?", "from": "1"}))
		assert.Equal(s, described(""), d.write(item.Object{"id": "a b?", "from": "deep/2"}))
		assert.Equal(s, described(""), d.read("a b?"))
		d.write(item.Object{"id": "../new", "from": "1"})

		for _, text := range []string{"\x00\xff one", "theirs", "theirs"} {
			d.restore("a b?", described(text))
			assert.Equal(s, text, s.files()["out/a b?"])
		}
		for range 2 {
			d.delete("../new")
			assert.Nil(s, d.read("../new"))
		}
		d.clean()
		assert.Equal(s, before, s.files())
	})
}

func TestADeletedFileIsSavedUnlessThatIsFinal(t *testing.T) {
	everywhere(t, func(s site) {
		s.put("out/a", "bytes")
		s.put("out/b", "bytes")
		d := s.copier()
		d.must(connector.Records.Delete, connector.Request{Key: item.Object{"id": "b"}, Final: true})
		assert.Equal(s, map[string]string{"out/a": "bytes"}, s.files())
		d.delete("a")
		assert.Empty(s, s.visible())
		d.restore("a", described("bytes"))
		assert.Equal(s, map[string]string{"out/a": "bytes"}, s.visible())
	})
}

func TestNothingShowsBeforeCommit(t *testing.T) {
	everyStaging(t, func(s site, d subject) {
		s.put("in/1", "ours")
		s.put("out/old", "theirs")
		before := s.visible()
		cancelled, cancel := context.WithCancel(s.Context())
		cancel()
		for _, ctx := range []context.Context{cancelled, connector.WithPermit(s.Context(), func() error { return errors.New("lapsed") })} {
			tx := d.staged(item.Object{"id": "old", "from": "1"}, item.Object{"id": "new", "from": "1"})
			assert.Equal(s, before, s.visible())
			assert.Error(s, tx.Commit(ctx))
			assert.Equal(s, before, s.visible())
		}
		d.staged(item.Object{"id": "new", "from": "1"}).Rollback()
		for name := range s.files() {
			assert.NotContains(s, name, "staging")
		}
	})
}

func TestConcurrentBatchesKeepTheirFilesApart(t *testing.T) {
	everyStaging(t, func(s site, d subject) {
		batches := make([][]item.Object, 3)
		for i := range 60 {
			id := fmt.Sprint(i)
			s.put("in/"+id, id)
			batches[i%3] = append(batches[i%3], item.Object{"id": id, "from": id})
		}
		var commits sync.WaitGroup
		for _, batch := range batches {
			tx := d.staged(batch...)
			commits.Go(func() { assert.NoError(s, tx.Commit(s.Context())) })
		}
		commits.Wait()
		files := s.files()
		assert.Len(s, files, 120)
		for name, text := range files {
			assert.True(s, strings.HasSuffix(name, "/"+text), name)
		}
	})
}

func TestAFileThatAppearsDuringStagingIsLeftAlone(t *testing.T) {
	everyStaging(t, func(s site, d subject) {
		s.put("in/1", "ours")
		s.put("out/old", "theirs")
		tx := d.staged(item.Object{"id": "old", "from": "1"}, item.Object{"id": "new", "from": "1"})
		s.put("out/old", "theirs, edited")
		s.put("out/new", "theirs too")
		before := s.visible()
		assert.ErrorContains(s, tx.Commit(s.Context()), "changed after it was read")
		assert.Equal(s, before, s.visible())
	})
}

func TestADamagedCopyIsNotRestored(t *testing.T) {
	everyStaging(t, func(s site, d subject) {
		s.put("in/1", "ours")
		s.put("out/a", "theirs")
		d.write(item.Object{"id": "a", "from": "1"})
		for name := range s.files() {
			if strings.Contains(name, "/saved/") {
				s.put(name, "THEIRS")
			}
		}
		for _, description := range []item.Object{described("theirs"), described("unknown"), {"sha256": "../../a"}} {
			assert.ErrorContains(s, d.apply(connector.Records.Write, restoring("a", description)).Failure, "missing or damaged")
		}
		assert.Equal(s, "ours", s.files()["out/a"])
	})
}

func TestCleanLeavesTheCopiesOfOtherMigrations(t *testing.T) {
	everywhere(t, func(s site) {
		s.put("in/1", "ours")
		s.put("out/a", "theirs")
		d := s.copier()
		d.write(item.Object{"id": "a", "from": "1"})
		other, err := s.parse(fmt.Sprintf("file: {path: %q}", s.path("out/{id}")))
		require.NoError(s, err)
		other.Migration = "other"
		built, err := other.Open(connector.Standalone(other.Options()))
		require.NoError(s, err)
		subject{s.T, built}.clean()
		d.restore("a", described("theirs"))
	})
}

func TestMissingSourceFilesFailAlone(t *testing.T) {
	everywhere(t, func(s site) {
		s.put("in/sub/1", "")
		d := s.copier()
		d.rejects(item.Object{"id": "a", "from": "absent"}, "in/absent")
		d.rejects(item.Object{"id": "a", "from": "../in/sub/1"}, "another place")
		s.content(fmt.Sprintf("file: {path: %q}", s.path("in/{from}"))).rejects(item.Object{"id": "a", "from": "sub/1"}, "{+field}")
		assert.Len(s, s.files(), 1)
	})
}

func TestAMissingSourceFolderStopsTheRun(t *testing.T) {
	tx := onDisk(t).copier().staged()
	_, err := tx.Write(t.Context(), []connector.Request{request(item.Object{"id": "a", "from": "1"})})
	assert.ErrorContains(t, err, "check the folder")
}

func TestOneNameCannotBeAFileAndAFolder(t *testing.T) {
	for _, ids := range [][2]string{{"a", "a/b"}, {"a/b", "a"}} {
		s := onDisk(t)
		s.put("in/1", "ours")
		d := subject{t, s.build(`file: {path: "out/{+id}", content: {file: {path: "in/{from}"}}}`)}
		tx := d.staged(item.Object{"id": ids[0], "from": "1"})
		results, err := tx.Write(t.Context(), []connector.Request{request(item.Object{"id": ids[1], "from": "1"})})
		require.NoError(t, err)
		assert.ErrorContains(t, results[0].Failure, "a file and a folder")
		require.NoError(t, tx.Commit(t.Context()))
		assert.Equal(t, map[string]string{"in/1": "ours", "out/" + ids[0]: "ours"}, s.files())
	}
}

func TestEqualBytesAreNeitherUploadedNorReadBack(t *testing.T) {
	s := inS3(t)
	s.put("in/1", "same")
	s.put("out/theirs", "same")
	d := s.copier().withoutBudget()
	d.write(item.Object{"id": "ours", "from": "1"})
	s.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		assert.NotEqual(t, http.MethodPut, r.Method)
		assert.NotEqual(t, "GET /test/out/ours", r.Method+" "+r.URL.Path)
		next.ServeHTTP(w, r)
	})
	for _, id := range []string{"ours", "theirs"} {
		assert.Equal(t, described("same"), d.write(item.Object{"id": id, "from": "1"}))
	}
	s.server.Intercept(nil)
	// This edit keeps the metadata, as some tools do.
	s.put("out/ours", "edit")
	assert.Equal(t, described("edit"), d.read("ours"))
}

func TestWhatAKilledProcessStagedInS3GoesWithTheNextWrite(t *testing.T) {
	s := inS3(t)
	s.put("in/1", "ours")
	s.copier().withoutBudget().staged(item.Object{"id": "a", "from": "1"})
	require.Len(t, s.files(), 2)
	s.copier().write(item.Object{"id": "a", "from": "1"})
	assert.Equal(t, map[string]string{"in/1": "ours", "out/a": "ours"}, s.files())
}

func TestHeadersOfObjectsAreSetAndRestored(t *testing.T) {
	s := inS3(t)
	site{T: t, dir: s.dir}.put("in/1", "ours")
	d := s.content(`file: {path: "in/{from}"}`)
	store := d.d.(*contentFiles).store
	headers := func() s3.Headers {
		f, err := store.Stat(t.Context(), "a.png")
		require.NoError(t, err)
		return f.Headers
	}
	theirs := content.File{Headers: s3.Headers{ContentType: new("text/theirs"), Metadata: map[string]string{"owner": "them"}}}
	require.NoError(t, store.begin().put(t.Context(), "a.png", []byte("{}"), theirs))
	s.json("out/{id}").write(item.Object{"id": "a.png"})
	before := d.read("a.png")
	d.write(item.Object{"id": "a.png", "from": "1"})
	assert.Equal(t, "image/png", *headers().ContentType)
	d.restore("a.png", before)
	assert.Equal(t, "text/theirs", *headers().ContentType)
	assert.Equal(t, "them", headers().Metadata["owner"])
}
