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
	"hash"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A vault keeps one state's saved copies apart from another's. They are encrypted, since replicas
// share no place but the destination's folder, and a web server may serve all of that.
type vault struct{ connector.Vault }

func vaultOf(ctx context.Context) vault { return vault{connector.VaultOf(ctx)} }

func savedFolder(private string) string { return private + "/saved" }

// derive gives a secret of its own for each purpose and subject.
func (v vault) derive(purpose, subject string) []byte {
	mac := hmac.New(sha256.New, v.Key)
	mac.Write([]byte(purpose + " " + subject))
	return mac.Sum(nil)
}

func (v vault) id() string { return hex.EncodeToString(v.derive("folder", "")[:8]) }

// folder is where the vault's present era is, below the folder of saved or staged files.
func (v vault) folder() string { return v.id() + "/" + strconv.Itoa(v.Era) }

// covers reports whether a path below that folder is of this era or an earlier one, or is a loose file of ours.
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
	// name is in the vault, and looseName is where tracking that had no vault kept it unencrypted.
	name, looseName string
	key             []byte
}

// copyOf goes by the file's name too, since equal bytes may differ in their attributes.
func (c *contentFiles) copyOf(ctx context.Context, name string, s sum) savedCopy {
	v, version := vaultOf(ctx), digest(name)+"-"+s.sha256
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

// save keeps the bytes of a file that is about to be replaced or deleted. The first copy stays.
func (c *contentFiles) save(ctx context.Context, b batch, old state) error {
	if old.sum == (sum{}) {
		return nil
	}
	saved := c.copyOf(ctx, old.file.name, old.sum)
	if kept, err := c.sumOfCopy(ctx, saved); err != nil || kept == old.sum {
		return err
	}
	changed := item.Fail(item.Conflict, "%q changed while it was being copied; run again", c.store.show(old.file.name))
	s, err := b.stageCopy(ctx, saved.name, old.file, func(plain io.Reader) io.Reader { return saved.crypt(expecting(old.sum, plain, changed)) })
	if err != nil {
		return err
	}
	defer s.discard()
	if err := s.park(ctx); err != nil {
		return err
	}
	return s.publish(ctx)
}

// sumOfCopy gives the zero sum if the vault has no such copy.
func (c *contentFiles) sumOfCopy(ctx context.Context, saved savedCopy) (sum, error) {
	body, _, err := c.store.open(ctx, saved.name)
	if errors.Is(err, fs.ErrNotExist) {
		return sum{}, nil
	} else if err != nil {
		return sum{}, err
	}
	defer func() { _ = body.Close() }()
	return pour(ctx, io.Discard, saved.crypt(body))
}

// stageSaved stages the bytes that a description from Read stands for.
func (c *contentFiles) stageSaved(ctx context.Context, b batch, name string, want sum) (staged, error) {
	saved := c.copyOf(ctx, name, want)
	damaged := item.Fail(item.Rejected, "cannot restore %q: its saved copy %q is missing or damaged; put that back, or keep the file as it is with `jetferry forget`",
		c.store.show(name), c.store.show(saved.name))
	if want == (sum{}) {
		return nil, damaged
	}
	from, err := c.store.stat(ctx, saved.name)
	if err == nil {
		return b.stageCopy(ctx, name, from, func(encrypted io.Reader) io.Reader { return expecting(want, saved.crypt(encrypted), damaged) })
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	loose, err := c.look(ctx, saved.looseName, state{})
	if err != nil {
		return nil, err
	}
	if loose.sum != want {
		return nil, damaged
	}
	return b.stageCopy(ctx, name, loose.file, func(plain io.Reader) io.Reader { return expecting(want, plain, damaged) })
}

// expecting passes bytes on, and ends with mismatch unless they have this sum.
func expecting(want sum, from io.Reader, mismatch error) io.Reader {
	hash := sha256.New()
	return io.MultiReader(io.TeeReader(from, hash), verdict{hash, want, mismatch})
}

// A verdict is the end of such a stream.
type verdict struct {
	hash     hash.Hash
	want     sum
	mismatch error
}

func (v verdict) Read([]byte) (int, error) {
	if hex.EncodeToString(v.hash.Sum(nil)) != v.want.sha256 {
		return 0, v.mismatch
	}
	return 0, io.EOF
}
