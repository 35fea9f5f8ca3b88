package content

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/template"
)

// Config says where the bytes come from that a record names.
type Config struct {
	HTTP *HTTPContent `yaml:"http" choice:"one" doc:"Downloads the bytes."`
	File *FilePath    `yaml:"file" choice:"one" doc:"Copies the bytes from a folder or from S3."`
}

func (c *Config) Check() error {
	// The definition's own folder often holds secrets, so it must not be the default.
	if c.File != nil && !strings.Contains(filepath.ToSlash(template.Parse(c.File.Path).Prefix), "/") {
		return connector.BadSetting("file", "needs a path that starts with the folder to read from, such as uploads/{+name}")
	}
	return nil
}

// UsesOAuth2 reports whether downloads get tokens from a server. c may be nil.
func (c *Config) UsesOAuth2() bool { return c != nil && c.HTTP != nil && c.HTTP.UsesOAuth2() }

// TryTLS tries the TLS of the first origin, if there is one, and fetches nothing. c may be nil.
func (c *Config) TryTLS(ctx context.Context) error {
	if c == nil || c.HTTP == nil {
		return nil
	}
	if err := httpclient.TryTLS(ctx, c.HTTP.Settings, c.HTTP.Origins[0]); err != nil {
		return fmt.Errorf("content: %w", err)
	}
	return nil
}

// HTTPContent downloads bytes.
type HTTPContent struct {
	httpclient.Settings
	// After Check, Origins lists every server that may be asked. Only the first gets the credentials.
	Origins      []string `yaml:"origins" doc:"The servers that may be asked besides that of <url>. Required where <url> is just <{+field}>."`
	AllowUnsized bool     `yaml:"allow_unsized" doc:"Takes a download whose server tells neither its length nor its end, although a cut then goes unnoticed."`
}

// urlField returns the field that holds the whole URL, or "" if none does.
func (h *HTTPContent) urlField() string {
	fields := template.Parse(h.URL).Fields()
	if len(fields) != 1 || h.URL != "{+"+fields[0]+"}" {
		return ""
	}
	return fields[0]
}

func (h *HTTPContent) Check() error {
	if h.Outcome != nil {
		return connector.BadSetting("outcome", "judges JSON replies, and content is bytes; remove it")
	}
	for _, origin := range h.Origins {
		u, err := httpclient.ParseURL(origin)
		if err != nil || strings.Contains(u.Host, "*") {
			return connector.BadSetting("origins", "must each be like https://cdn.example.com, with a scheme and no wildcard")
		}
		if u.User != nil {
			return connector.BadSetting("origins", "cannot hold credentials; put them under auth")
		}
	}
	if h.urlField() != "" {
		if len(h.Origins) == 0 {
			return connector.BadSetting("url", "comes from the record, so list the servers that may be asked, as in `origins: [https://cdn.example.com]`")
		}
		return h.CheckRequest()
	}
	prefix := template.Parse(h.URL).Prefix
	if prefix == "" {
		return connector.BadSetting("url", `must start with http:// or https://, or be just "{+field}" for a field that holds the whole URL`)
	}
	h.Origins = slices.Insert(h.Origins, 0, prefix)
	return h.Settings.Check()
}

// FilePath names one file for each record, on disk or at s3://.
type FilePath struct {
	Path    string        `yaml:"path" required:"the file of one record, such as out/{id}.json" doc:"The file of one record, with a <{field}> in it. It may start with <s3://>."`
	Timeout time.Duration `yaml:"timeout" default:"10s" doc:"The longest wait for S3."`
}

func (f *FilePath) Check() error {
	path := f.Path
	if strings.HasPrefix(path, "s3://") {
		path, _, _ = strings.Cut(path, "?")
	} else if scheme, _, ok := strings.Cut(path, "://"); ok {
		return connector.BadSetting("path", "starts with %s://; it must be a local path or start with s3://", scheme)
	}
	prefix := template.Parse(path).Prefix
	if prefix == path {
		return connector.BadSetting("path", "must name one file for each record; put a field in it, as in out/{id}.json")
	}
	if strings.HasPrefix(prefix, "s3://") && strings.Count(prefix, "/") < 3 {
		return connector.BadSetting("path", "may have a {field} only after the bucket, as in s3://bucket/{id}.json")
	}
	parts := strings.Split(filepath.ToSlash(path[len(prefix):]), "/")
	if slices.ContainsFunc(parts, func(part string) bool { return part == "" || part == "." || part == ".." }) {
		return connector.BadSetting("path", "must end with a file's name, and have no //, . or .. after its first {field}")
	}
	return nil
}
