package content

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/template"
)

// A Folder is a folder on disk or a prefix in a bucket. Names are relative and use slashes.
// A missing file is fs.ErrNotExist.
type Folder interface {
	Stat(ctx context.Context, name string) (File, error)
	Open(ctx context.Context, name string) (io.ReadCloser, File, error)
	// Show returns a name with the folder, for messages.
	Show(name string) string
	Close()
}

// A File is what a Folder knows of a file without reading its bytes.
type File struct {
	Name string
	Size int64
	// Stamp changes when the file does.
	Stamp string
	// SHA256 is empty unless the folder knows it.
	SHA256  string
	Info    fs.FileInfo
	Headers s3.Headers
}

// A Place is a path split into its fixed folder and the pattern of the names below it.
type Place struct {
	// Folder is a *Local or a *Bucket.
	Folder Folder
	// Pattern is PatternText, parsed.
	Pattern     template.Template
	PatternText string
	// ID tells this place from any other. It holds no credentials.
	ID string
}

// Locate parses a path. A relative one starts at dir.
func Locate(dir string, settings FilePath) (Place, error) {
	whole := filepath.ToSlash(settings.Path)
	p := Place{ID: "file " + whole}
	var location s3.Location
	if s3.IsURL(whole) {
		var err error
		location, err = s3.Parse(settings.Path)
		if err != nil {
			return p, err
		}
		whole, p.ID = location.Key, location.Address()
	}
	cut := strings.LastIndexByte(template.Parse(whole).Prefix, '/') + 1
	folder := whole[:cut]
	p.Pattern, p.PatternText = template.Parse(whole[cut:]), whole[cut:]
	if location.Bucket != "" {
		client := s3.Open(location, s3.Options{Timeout: settings.Timeout, Permit: connector.Permit})
		p.Folder = &Bucket{Client: client, Prefix: folder, shown: "s3://" + location.Bucket + "/" + folder}
	} else {
		p.Folder = &Local{Dir: connector.Resolve(dir, filepath.FromSlash(folder)), shown: folder}
	}
	return p, nil
}

type folderFetcher struct{ Place }

func (f folderFetcher) Describe() string { return f.ID }
func (f folderFetcher) Fields() []string { return f.Pattern.Fields() }
func (f folderFetcher) Close()           { f.Folder.Close() }

func (f folderFetcher) Address(record item.Object) item.Object {
	address, _ := item.Pick(record, f.Fields())
	return address
}

func (f folderFetcher) Fetch(ctx context.Context, record item.Object, _, knownStamp string) (Stream, error) {
	// These files exist already, so escaping would name another file. Refuse a value that is not one segment.
	tail, err := f.Pattern.Tail(record, func(segment string) string {
		if strings.ContainsAny(segment, "/\x00"+string(os.PathSeparator)) {
			return ""
		}
		return segment
	})
	if err != nil {
		return Stream{}, item.Fail(item.Rejected, "content: %v; it must be relative to %q, and only {+field} may hold slashes", err, f.Folder.Show(""))
	}
	name := f.Pattern.Prefix + tail
	if knownStamp != "" {
		if found, err := f.Folder.Stat(ctx, name); err == nil && found.Stamp == knownStamp {
			return Stream{}, errNotModified
		}
	}
	body, found, err := f.Folder.Open(ctx, name)
	if err != nil {
		return Stream{}, fmt.Errorf("content: %w", err)
	}
	return Stream{Reader: body, Closer: body, Name: path.Base(name), Headers: found.Headers, Stamp: found.Stamp}, nil
}
