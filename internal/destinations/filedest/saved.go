package filedest

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A vault separates the saved copies of one tracking store from those of another. The copies are in the
// destination's folder, the only place that replicas share. They are encrypted, since a web server may serve that folder.
type vault struct{ connector.Vault }

func vaultOf(ctx context.Context) vault { return vault{connector.VaultOf(ctx)} }

func savedFolder(private string) string { return private + "/saved" }

// derive returns a different secret for each purpose and subject.
func (v vault) derive(purpose, subject string) []byte {
	mac := hmac.New(sha256.New, v.Key)
	mac.Write([]byte(purpose + " " + subject))
	return mac.Sum(nil)
}

func (v vault) id() string { return hex.EncodeToString(v.derive("folder", "")[:8]) }

// folder is the folder of the vault's current era, relative to the folder of saved or staged files.
func (v vault) folder() string { return v.id() + "/" + strconv.Itoa(v.Era) }

// covers reports whether such a relative path belongs to this era or an earlier one, or is an unencrypted copy that the vault owns.
func (v vault) covers(path string) bool {
	parts := strings.Split(path, "/")
	if len(parts) == 1 {
		return v.Loose
	}
	era, err := strconv.Atoi(parts[1])
	return parts[0] == v.id() && err == nil && era <= v.Era
}

// A savedCopy is one version of one file.
type savedCopy struct {
	// name is the copy's path in the vault. looseName is its path if it was saved unencrypted, before the migration had a vault.
	name, looseName string
	key             []byte
}

// copyOf names a copy by the file's name and its sum, since files with equal bytes may differ in their attributes.
func (c *contentFiles) copyOf(ctx context.Context, name string, s content.Sum) savedCopy {
	v, version := vaultOf(ctx), digest(name)+"-"+s.SHA256
	return savedCopy{
		name:      fmt.Sprintf("%s/%s/%x", savedFolder(c.private), v.folder(), v.derive("name", version)[:16]),
		looseName: savedFolder(c.private) + "/" + version,
		key:       v.derive("key", version),
	}
}

// crypt both encrypts and decrypts. Each key is for one plaintext, so the counter may start at zero,
// and the sum in tracking authenticates the result.
func (s savedCopy) crypt(from io.Reader) io.Reader {
	block, _ := aes.NewCipher(s.key) // The key has 32 bytes.
	return cipher.StreamReader{S: cipher.NewCTR(block, make([]byte, aes.BlockSize)), R: from}
}

// save copies a file that is about to be replaced or deleted, unless an intact copy exists.
// It makes no hard link, since an edit in place would change both files.
func (c *contentFiles) save(ctx context.Context, b batch, old fileState) error {
	if old.sum == (content.Sum{}) {
		return nil
	}
	saved := c.copyOf(ctx, old.file.Name, old.sum)
	if kept, err := c.sumOfCopy(ctx, saved); err != nil || kept == old.sum {
		return err
	}
	body, like, err := c.store.Open(ctx, old.file.Name)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	plain := sha256.New()
	s, _, err := b.stage(ctx, saved.name, saved.crypt(io.TeeReader(body, plain)), like)
	if err != nil {
		return err
	}
	defer s.discard()
	if hex.EncodeToString(plain.Sum(nil)) != old.sum.SHA256 {
		return item.Fail(item.Conflict, "%q changed while it was being copied; run again", c.store.Show(old.file.Name))
	}
	if err := s.finish(ctx); err != nil {
		return err
	}
	return s.publish(ctx)
}

// sumOfCopy returns the zero sum if the vault has no such copy.
func (c *contentFiles) sumOfCopy(ctx context.Context, saved savedCopy) (content.Sum, error) {
	body, _, err := c.store.Open(ctx, saved.name)
	if errors.Is(err, fs.ErrNotExist) {
		return content.Sum{}, nil
	} else if err != nil {
		return content.Sum{}, err
	}
	defer func() { _ = body.Close() }()
	return content.CopyAndSum(ctx, io.Discard, saved.crypt(body))
}

// stageSaved stages the saved copy that has the wanted sum, to restore it.
func (c *contentFiles) stageSaved(ctx context.Context, b batch, name string, want content.Sum) (staged, error) {
	saved := c.copyOf(ctx, name, want)
	damaged := item.Fail(item.Rejected, "cannot restore %q: its saved copy %q is missing or damaged; put that back, or keep the file as it is with `jetferry forget`",
		c.store.Show(name), c.store.Show(saved.name))
	if want == (content.Sum{}) {
		return nil, damaged
	}
	body, like, err := c.store.Open(ctx, saved.name)
	plain := saved.crypt(body)
	if errors.Is(err, fs.ErrNotExist) {
		body, like, err = c.store.Open(ctx, saved.looseName)
		plain = body
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	s, copied, err := b.stage(ctx, name, plain, like)
	if err == nil && copied != want {
		s.discard()
		return nil, damaged
	}
	return s, err
}
