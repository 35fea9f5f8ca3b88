package filedest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/template"
)

// Config keeps each record in a file.
type Config struct {
	content.FilePath
	Content *content.Config `yaml:"content" default:"~the record as JSON" doc:"Where the file's bytes come from."`
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Keeps each record in a file, on disk or in S3." }

// Describe implements connector.DestinationDescriber.
func (c *Config) Describe(connector.Options) (connector.DestinationInfo, error) {
	const unplanned = "whether the files can be fetched and written"
	return connector.DestinationInfo{
		DefaultKey:   template.Parse(c.Path).Fields(),
		UsesVault:    c.Content != nil,
		StoresTokens: c.Content.UsesOAuth2(),
		Unplanned:    connector.Unplanned{Run: unplanned, Rollback: unplanned},
	}, nil
}

// Probe implements connector.Prober. It builds no destination, since closing one removes abandoned files.
func (c *Config) Probe(ctx context.Context, options connector.Options) (connector.Probed, error) {
	err := errors.Join(c.probeFolder(ctx, options), c.Content.TryTLS(ctx))
	return connector.Probed{Message: "the folder is within reach"}, err
}

func (c *Config) probeFolder(ctx context.Context, options connector.Options) error {
	p, err := newLayout(options, c.FilePath)
	if err != nil {
		return err
	}
	if local, ok := p.store.(*localStore); ok {
		if err := checkCreatable(filepath.Clean(local.Dir)); err != nil {
			return fmt.Errorf("%w; correct the folder in path, or its permissions", err)
		}
		return nil
	}
	defer p.store.Close()
	body, _, err := p.store.Open(ctx, p.private+"/probe")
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
