package filedest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"strconv"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/internal/item"
)

// A store is a folder whose files can be changed.
type store interface {
	content.Folder
	begin() batch
	// fold returns equal texts for names that reach the same file.
	fold(name string) string
	// base names the folder among all others, and ends in a slash.
	base() string
	// list gives the names of the files that start with prefix. It may leave out those with more than depth slashes.
	list(ctx context.Context, prefix string, depth int, each func(name string) error) error
	// removeAbandoned removes what killed processes had staged, if it can tell that from work in progress.
	removeAbandoned(ctx context.Context) error
	// clean removes what the destination keeps for the context's vault.
	clean(ctx context.Context) error
}

// A batch changes files, each whole or not at all. It is safe for concurrent use.
type batch interface {
	// put replaces a file at once. The new one takes its attributes from like.
	put(ctx context.Context, name string, data []byte, like content.File) error
	// stage stores all of body, to replace name later. If like has a name, the new file is
	// a copy of it, and also keeps its time or its metadata.
	stage(ctx context.Context, name string, body io.Reader, like content.File) (staged, content.Sum, error)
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

// recordOf returns the record of a file with this sum.
func recordOf(s content.Sum) item.Object {
	if s == (content.Sum{}) {
		return nil
	}
	return item.Object{"sha256": s.SHA256, "size": json.Number(strconv.FormatInt(s.Size, 10))}
}

// sumOf is the inverse of recordOf. For any other record it returns the zero sum.
func sumOf(record item.Object) content.Sum {
	text, _ := record["sha256"].(string)
	digits, _ := item.Text(record["size"])
	size, err := strconv.ParseInt(digits, 10, 64)
	raw, _ := hex.DecodeString(text)
	if err != nil || len(raw) != sha256.Size || len(text) != 2*sha256.Size {
		return content.Sum{}
	}
	return content.Sum{SHA256: text, Size: size}
}
