package filedest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (s subject) cleanVault(v connector.Vault) {
	require.NoError(s, s.d.(connector.Cleaner).Clean(connector.WithVault(s.Context(), v)))
}

func TestALateCleanLeavesTheCopiesOfALaterEra(t *testing.T) {
	everywhere(t, func(s site) {
		s.put("in/1", "ours")
		s.put("out/a", "theirs")
		d := s.copier()
		d.write(item.Object{"id": "a", "from": "1"})
		d.cleanVault(connector.Vault{Era: -1, Loose: true})
		d.restore("a", described("theirs"))
	})
}

func TestACopyFromBeforeVaultsIsRestored(t *testing.T) {
	everywhere(t, func(s site) {
		s.put("out/a", "ours")
		d := s.copier()
		s.put(fmt.Sprintf("out/%s/saved/%s-%s", d.d.(*contentFiles).private, digest("a"), described("theirs")["sha256"]), "theirs")
		d.cleanVault(connector.Vault{Key: []byte("another state")})
		d.restore("a", described("theirs"))
		d.cleanVault(connector.Vault{Loose: true})
		assert.Equal(s, map[string]string{"out/a": "theirs"}, s.files())
	})
}

func TestAnObjectKeepsItsKeyTagsAndClass(t *testing.T) {
	s := inS3(t)
	site{T: t, dir: s.dir}.put("in/1", "ours")
	s.put("out/a", "{}")
	want := map[string]string{
		"X-Amz-Server-Side-Encryption": "aws:kms", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": "their-key", "X-Amz-Storage-Class": "STANDARD_IA",
	}
	writes := 0
	// Every object here derives from the first, so every read shows its storage and every write must repeat it.
	s.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("tagging") {
			fmt.Fprint(w, "<Tagging><TagSet><Tag><Key>team</Key><Value>a b&amp;c</Value></Tag></TagSet></Tagging>")
			return
		}
		w.Header().Set("X-Amz-Tagging-Count", "1")
		for name, value := range want {
			w.Header().Set(name, value)
			assert.True(t, r.Method != http.MethodPut || r.Header.Get(name) == value, "%s lacks %s", r.URL.Path, name)
		}
		// A copy on the server keeps tags by itself.
		if r.Method == http.MethodPut && r.Header.Get("X-Amz-Copy-Source") == "" {
			assert.Equal(t, "team=a%20b%26c", r.Header.Get("X-Amz-Tagging"))
		}
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "out/a") {
			writes++
		}
		next.ServeHTTP(w, r)
	})
	s.json("out/{id}").write(item.Object{"id": "a"})
	for _, d := range []subject{s.content(`file: {path: "in/{from}"}`), s.content(`file: {path: "in/{from}"}`).withoutBudget()} {
		before := d.read("a")
		d.write(item.Object{"id": "a", "from": "1"})
		d.restore("a", before)
	}
	assert.Equal(t, 5, writes)
}

func TestAFileThatChangedBeforeItWasSavedIsLeftAlone(t *testing.T) {
	everyStaging(t, func(s site, d subject) {
		s.put("in/1", "ours")
		s.put("out/a", "theirs")
		tx, requests := d.staged(), []connector.Request{request(item.Object{"id": "a", "from": "1"})}
		_, err := tx.Read(s.Context(), requests)
		require.NoError(s, err)
		s.put("out/a", "THEIRS")
		results, err := tx.Write(s.Context(), requests)
		require.NoError(s, err)
		assert.ErrorContains(s, results[0].Failure, "changed while it was being copied")
		require.NoError(s, tx.Commit(s.Context()))
		assert.Equal(s, map[string]string{"in/1": "ours", "out/a": "THEIRS"}, s.files())
	})
}
