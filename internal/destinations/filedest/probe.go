package filedest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jetferry/jetferry/internal/definition"
)

// Probe reports whether the folder or bucket of d can be reached. Unlike a destination
// from New, which clears what others staged, it changes nothing.
func Probe(ctx context.Context, d *definition.Destination) error {
	p, err := locate(d, d.File.FilePath, false)
	if err != nil {
		return err
	}
	if local, ok := p.store.(*localStore); ok {
		if err := creatable(filepath.Clean(local.dir)); err != nil {
			return fmt.Errorf("%w; correct the folder in path, or its permissions", err)
		}
		return nil
	}
	defer p.store.close()
	body, _, err := p.store.open(ctx, p.private+"/probe")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return body.Close()
}

// creatable asks of the nearest folder that exists whether files can be made in it.
func creatable(dir string) error {
	info, err := os.Stat(dir)
	switch parent := filepath.Dir(dir); {
	case errors.Is(err, fs.ErrNotExist) && parent != dir:
		return creatable(parent)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", dir)
	}
	return writable(dir)
}
