// Package content fetches the bytes that a record names, from a folder, from S3 or over HTTP, for the
// destinations that store or upload them. It keeps a record from naming any other place, and ends
// bytes that were cut off in an error.
//
// Start with New. The file destination also reads its own files through a Folder.
package content

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"path"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
)

// A Fetcher gets the bytes that a record names. If they are cut off, reading them ends in an error.
type Fetcher interface {
	// Fetch gets them for the file of this name, which may be empty. It may return errNotModified if they still have knownStamp.
	Fetch(ctx context.Context, record item.Object, name, knownStamp string) (Stream, error)
	// Fields lists the fields that name the bytes. Address gives their values without any that may be a credential.
	Fields() []string
	Address(record item.Object) item.Object
	// Describe returns a text that changes when a record would name other bytes. It holds no credentials.
	Describe() string
	Close()
}

var errNotModified = errors.New("not modified")

// A Stream is the bytes of one file, on their way from the source.
type Stream struct {
	io.Reader
	io.Closer
	// Name is the file's name at the source, without folders.
	Name    string
	Headers s3.Headers
	// Stamp changes when the bytes do, like an ETag. It is empty if the source offers nothing of the kind.
	Stamp string
}

// TypeAs returns the media type of the bytes in a file of this name, or "" if none is known.
func (s Stream) TypeAs(name string) string {
	declared := ""
	if s.Headers.ContentType != nil {
		declared = *s.Headers.ContentType
	}
	if declared == "" || strings.HasSuffix(declared, "/octet-stream") {
		return cmp.Or(mime.TypeByExtension(path.Ext(name)), declared)
	}
	return declared
}

// New builds a Fetcher. It does no I/O.
func New(from *Config, options connector.Options) (Fetcher, error) {
	if from.HTTP != nil {
		return newDownloader(from.HTTP, options.Concurrency)
	}
	place, err := Locate(options.Dir, *from.File)
	if local, ok := place.Folder.(*Local); ok {
		local.source = true
	}
	return folderFetcher{place}, err
}

// Checked is what Recheck found.
type Checked struct {
	// Stale says that the bytes are not known to be those of the earlier receipt.
	Stale   bool
	Receipt string
	// Sum is zero unless the bytes were read.
	Sum Sum
}

// Recheck compares the bytes that a record names with a receipt. It reads them only if their stamp has changed, or
// they have none. Unless needsSum is set, it also spares that where the receipt has no digest to compare them with.
func Recheck(ctx context.Context, from Fetcher, record item.Object, name, receipt string, needsSum bool) (Checked, error) {
	knownDigest, knownStamp, _ := strings.Cut(receipt, " ")
	found, err := from.Fetch(ctx, record, name, knownStamp)
	if errors.Is(err, errNotModified) {
		return Checked{Receipt: receipt}, nil
	} else if err != nil {
		return Checked{}, err
	}
	defer func() { _ = found.Close() }()
	switch {
	case knownStamp != "" && found.Stamp == knownStamp:
		return Checked{Receipt: receipt}, nil
	case !needsSum && knownDigest == "" && found.Stamp != "":
		return Checked{Stale: true, Receipt: Sum{}.Receipt(found.Stamp)}, nil
	}
	sum, err := CopyAndSum(ctx, io.Discard, found)
	if err != nil {
		return Checked{}, err
	}
	return Checked{Stale: !sum.Matches(receipt), Receipt: sum.Receipt(found.Stamp), Sum: sum}, nil
}

// Classify separates the errors that fail one file from those that stop the run.
func Classify(err error) error {
	if _, decided := errors.AsType[*connector.Transient](err); decided || err == nil {
		return err
	}
	_, refused := errors.AsType[*s3.Error](err)
	if !refused && !concernsOneFile(err) {
		return err
	}
	failure := item.Fail(item.Rejected, "%v", err)
	if errors.Is(err, fs.ErrPermission) {
		return connector.Denied{Failure: failure}
	}
	return failure
}
