package filedest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"strconv"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
)

// A store is a folder on disk or a prefix in a bucket. Names are relative and use slashes.
// A missing file is fs.ErrNotExist.
type store interface {
	stat(ctx context.Context, name string) (file, error)
	open(ctx context.Context, name string) (io.ReadCloser, file, error)
	begin() batch
	// fold returns equal texts for names that reach the same file.
	fold(name string) string
	// show returns a name with the store's folder, for messages.
	show(name string) string
	// removeAbandoned removes what killed processes had staged, if it can tell that from work in progress.
	removeAbandoned(ctx context.Context) error
	// clean removes what the destination keeps for the context's vault.
	clean(ctx context.Context) error
	close()
}

// A batch changes files, each whole or not at all. It is safe for concurrent use.
type batch interface {
	// put replaces a file at once. The new one takes its attributes from like.
	put(ctx context.Context, name string, data []byte, like file) error
	// stage stores all of body, to replace name later. If like has a name, the new file is
	// a copy of it, and also keeps its time or its metadata.
	stage(ctx context.Context, name string, body io.Reader, like file) (staged, sum, error)
	remove(ctx context.Context, name string) error
	// sync makes the changes so far survive a loss of power.
	sync() error
	end()
}

// A staged file is not visible yet.
type staged interface {
	// finish makes it ready for publish, which may come only after the rest of its batch is staged.
	finish(ctx context.Context) error
	// publish makes it visible, if connector.Permit allows.
	publish(ctx context.Context) error
	// discard frees what it holds, published or not.
	discard()
}

// A file is what a store knows of a file without reading its bytes.
type file struct {
	name string
	size int64
	// stamp changes when the file does.
	stamp string
	// sha256 is empty unless the store knows it.
	sha256  string
	info    fs.FileInfo
	headers s3.Headers
}

// A sum describes bytes. Its zero value means "no file".
type sum struct {
	sha256 string
	size   int64
}

func (s sum) record() item.Object {
	if s == (sum{}) {
		return nil
	}
	return item.Object{"sha256": s.sha256, "size": json.Number(strconv.FormatInt(s.size, 10))}
}

// sumOf is the inverse of sum.record. For any other record it returns the zero sum.
func sumOf(record item.Object) sum {
	text, _ := record["sha256"].(string)
	digits, _ := item.Text(record["size"])
	size, err := strconv.ParseInt(digits, 10, 64)
	raw, _ := hex.DecodeString(text)
	if err != nil || len(raw) != sha256.Size || len(text) != 2*sha256.Size {
		return sum{}
	}
	return sum{text, size}
}

// copyAndSum copies all of from in constant memory, and returns its sum. It stops when ctx ends.
func copyAndSum(ctx context.Context, to io.Writer, from io.Reader) (sum, error) {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return from.Read(p)
	}))
	return sum{hex.EncodeToString(hash.Sum(nil)), size}, err
}
