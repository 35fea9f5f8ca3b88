package filedest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
)

// Probe implements connector.Prober. It builds no destination, since closing one removes abandoned files.
func (c *Config) Probe(ctx context.Context, options connector.Options) (connector.Probed, error) {
	return connector.Probed{Message: "the folder is within reach"}, errors.Join(c.probeFolder(ctx, options), c.probeContent(ctx))
}

// probeContent tries the TLS of a download's first origin, and fetches nothing.
func (c *Config) probeContent(ctx context.Context) error {
	if c.Content == nil || c.Content.HTTP == nil {
		return nil
	}
	if err := httpclient.TryTLS(ctx, c.Content.HTTP.Settings, c.Content.HTTP.Origins[0]); err != nil {
		return fmt.Errorf("content: %w", err)
	}
	return nil
}

func (c *Config) probeFolder(ctx context.Context, options connector.Options) error {
	p, err := newLayout(options, c.FilePath, false)
	if err != nil {
		return err
	}
	if local, ok := p.store.(*localStore); ok {
		if err := checkCreatable(filepath.Clean(local.dir)); err != nil {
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

// checkCreatable checks that files can be created in dir, or in the nearest folder above it that exists.
func checkCreatable(dir string) error {
	info, err := os.Stat(dir)
	switch parent := filepath.Dir(dir); {
	case errors.Is(err, fs.ErrNotExist) && parent != dir:
		return checkCreatable(parent)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", dir)
	}
	return checkWritable(dir)
}
