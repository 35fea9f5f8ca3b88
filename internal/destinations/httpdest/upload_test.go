package httpdest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
	"github.com/jetferry/jetferry/internal/item"
)

// uploadRig has `content` in a folder of its own, and a function that writes a file there.
func uploadRig(t *testing.T, http, content string, beside ...string) (rig, func(name, text string)) {
	dir := t.TempDir()
	r := newRig(t, rest+", "+http+fmt.Sprintf(`, content: {%s file: {path: "%s/{+path}"}}`, content, dir), beside...)
	changes := 0
	return r, func(name, text string) {
		changes++
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(int64(changes), 0)))
	}
}

const (
	multipartCreate = `update: {method: PATCH}, create: {url: "${API}/uploads", format: multipart}`
	rawCreate       = `update: {method: PATCH}, create: {url: "${API}/uploads", format: raw}`
	oddName         = `Grüße "aus" Köln; 1.png`
)

func (r rig) recheck(record item.Object, receipt string) result {
	r.t.Helper()
	return r.must(r.d.Recheck(r.t.Context(), []request{{Record: record, Receipt: receipt}}))[0]
}

func TestAnUploadCarriesTheFileAndTheOtherFields(t *testing.T) {
	for _, http := range []string{multipartCreate, rawCreate} {
		r, put := uploadRig(t, http, "")
		put(oddName, "bytes")
		r.succeeds(r.write(request{Record: item.Object{"path": oddName, "title": "T"}})...)
		r.holds("1001", `{"id":1001,"title":"T"}`)
		assert.Equal(t, apitest.File{Name: oddName, Type: "image/png", Text: "bytes"}, r.File("1001"))
		assert.Equal(t, []string{"path"}, r.d.Traits().Unread)
		assert.True(t, r.d.Traits().FixedContent)
	}
}

func TestAFileTakesItsNameAndTypeFromFields(t *testing.T) {
	r, put := uploadRig(t, multipartCreate, `name: "{name}", type: "{type}",`)
	put("a.png", "")
	named := item.Object{"path": "a.png", "name": oddName, "type": "text/x"}
	got := r.write(request{Record: named})[0]
	r.succeeds(got, r.write(request{Record: item.Object{"path": "a.png", "name": nil}})[0])
	assert.Equal(t, apitest.File{Name: oddName, Type: "text/x"}, r.File("1001"))
	assert.Equal(t, apitest.File{Name: "a.png", Type: "image/png"}, r.File("1002"))
	assert.True(t, r.recheck(overlay(named, item.Object{"name": "b.png"}), got.Receipt).Stale, "only a new upload renames it")
}

func TestOnlyOtherBytesAreStale(t *testing.T) {
	r, put := uploadRig(t, multipartCreate, "")
	record := object(`{"path":"a"}`)
	r.fails(r.recheck(record, ""), item.Rejected, false, "no such file")
	r.fails(r.recheck(object(`{"path":"../a"}`), ""), item.Rejected, false, "another place")
	put("a", "one")
	first := r.recheck(record, "")
	assert.True(t, first.Stale)
	assert.False(t, r.recheck(record, first.Receipt).Stale, "the receipt in an intent serves after a crash")
	sent := r.write(request{Record: record})[0].Receipt
	put("a", "one")
	assert.False(t, r.recheck(record, sent).Stale)
	put("a", "two")
	assert.True(t, r.recheck(record, sent).Stale)
}

func TestAnotherFileWithTheSameStampIsStale(t *testing.T) {
	source := testFiles(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		fmt.Fprint(w, r.URL.Query().Get("n"))
	})
	r := newRig(t, rest+", "+rawCreate+`, content: {http: {url: "`+source+`/get?n={n}"}}`)
	sent := r.write(request{Record: object(`{"n":1}`)})[0].Receipt
	assert.False(t, r.recheck(object(`{"n":1}`), sent).Stale)
	assert.True(t, r.recheck(object(`{"n":2}`), sent).Stale)
}

func testFiles(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestADownloadThatIsCutOffIsNotUploaded(t *testing.T) {
	source := testFiles(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			w.Header().Set("Content-Length", "200000")
		}
		fmt.Fprint(w, strings.Repeat("x", 100_000))
	})
	r := newRig(t, rest+", "+rawCreate+`, content: {http: {url: "{+url}", origins: ["`+source+`"]}}`)
	r.fails(r.write(request{Record: object(`{"url":"/cut"}`)})[0], item.Unavailable, false, "EOF")
	assert.Empty(t, r.Calls("POST /uploads"))

	got := r.write(request{Record: object(`{"url":"/whole?v=2&sig=abc&x=0123456789"}`)})[0]
	assert.Len(t, r.File("1001").Text, 100_000)
	assert.Equal(t, object(`{"url":"/whole?v=2"}`), decodeReceipt(got.Receipt).Fields)
}

func TestAnUpdateSendsTheFileOnlyWhenAsked(t *testing.T) {
	r, put := uploadRig(t, `update: {method: PATCH, url: "${API}/uploads/{id}", format: multipart}, create: {url: "${API}/uploads", format: raw}`, "")
	assert.False(t, r.d.Traits().FixedContent)
	put("a", "one")
	sent := r.write(request{Record: object(`{"path":"a"}`)})[0].Receipt
	put("a", "two")
	update := r.current(`{"id":1001,"path":"a","title":"T"}`)
	update.Receipt = sent
	assert.Equal(t, decodeReceipt(sent).Bytes, decodeReceipt(r.write(update)[0].Receipt).Bytes)
	assert.Equal(t, "one", r.File("1001").Text)
	update.Upload = true
	assert.False(t, r.recheck(update.Record, r.write(update)[0].Receipt).Stale)
	assert.Equal(t, "two", r.File("1001").Text)
}

func TestARawUpdateRefusesAFieldThatItCannotSend(t *testing.T) {
	r, put := uploadRig(t, `update: {url: "${API}/uploads/{id}", format: raw}`, "")
	put("a", "one")
	r.fails(r.write(keyed(`{"id":"k","path":"a","title":"T"}`))[0], item.Mapping, false, "no place for title")
	r.succeeds(r.write(keyed(`{"id":"k","path":"a"}`))...)
	assert.Equal(t, "one", r.File("k").Text)
}

func TestARecordIsMadeAgainOnlyWithTheSameBytes(t *testing.T) {
	r, put := uploadRig(t, multipartCreate, "")
	put("a", "one")
	sent := r.write(request{Record: object(`{"path":"a","title":"T"}`)})[0].Receipt
	restore := request{Restore: true, Record: object(`{"title":"T","status":"theirs"}`), Receipt: sent}
	r.succeeds(r.write(restore)...)
	r.holds("1002", `{"id":1002,"title":"T","status":"theirs"}`)
	assert.Equal(t, "one", r.File("1002").Text)
	assert.NotContains(t, r.Calls("POST /uploads")[1].Text, "status")

	put("a", "two")
	r.fails(r.write(restore)[0], item.Rejected, false, "not known to be those that were sent")
	planned, err := r.d.Validate(t.Context(), []request{restore}, func(any) bool { return false })
	require.NoError(t, err)
	assert.NotNil(t, planned[0])
	restore.Receipt = ""
	r.fails(r.write(restore)[0], item.Rejected, false, "without its file")
	assert.Len(t, r.All(), 2)
}

func TestALostUploadIsRepeatedAsTheSameRequest(t *testing.T) {
	r, put := uploadRig(t, `create: {url: "${API}/uploads", format: multipart, idempotency_header: X-Token}`, "")
	put("a", "one")
	create := request{Record: object(`{"path":"a","title":"T"}`), Token: "t", Sent: time.Now()}
	r.Next("POST /uploads", (*call).Drop)
	r.succeeds(r.write(create)[0], r.trace(create))
	calls := r.Calls("POST /uploads")
	assert.Equal(t, []string{calls[0].Text, calls[0].Text}, []string{calls[1].Text, calls[2].Text})

	create.Record = object(`{"path":"gone"}`)
	r.fails(r.trace(create), item.Rejected, true, "no such file")
}

func TestFindProvesNothingOfAMatchThatARawCreateLeavesOut(t *testing.T) {
	r, put := uploadRig(t, rawCreate+`, find: {url: "${API}/records?email={email}", consistent: true}`, "")
	put("a", "one")
	r.Next("POST /uploads", (*call).Lose)
	r.fails(r.write(request{Record: object(`{"path":"a","email":"a@x.test"}`)})[0], item.Ambiguous, true, "raw create")
	assert.Len(t, r.All(), 1)
}

func TestAnOwnedRecordThatIsGoneIsMadeWithItsFile(t *testing.T) {
	r, put := uploadRig(t, `update: {method: PATCH, url: "${API}/uploads/{id}", format: multipart}`, "", "owned: true")
	put("a", "one")
	r.Next("PATCH /uploads/k", answering(http.StatusNotFound, ""))
	r.succeeds(r.write(keyed(`{"id":"k","path":"a"}`))...)
	assert.Equal(t, "one", r.File("k").Text)
}
