// Package httpsource reads items from JSON documents over HTTP.
package httpsource

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
)

type source struct{ settings *definition.HTTPSource }

// New builds the source of a migration.
func New(m *definition.Migration) (sources.Source, error) { return source{m.Source.HTTP}, nil }

func (s source) Read(ctx context.Context, emit func(sources.Row) error) error {
	client := httpclient.New(s.settings.HTTP, 1)
	defer client.Close()
	seen := map[item.Hash]bool{}
	for target, page := s.settings.URL, 1; target != ""; page++ {
		if seen[item.HashText(target)] {
			return fmt.Errorf("the next link of page %d leads back to an earlier page, so paging would loop", page-1)
		}
		seen[item.HashText(target)] = true
		var err error
		if target, err = s.readPage(ctx, client, target, page, emit); err != nil {
			return err
		}
	}
	return nil
}

func (s source) readPage(ctx context.Context, client *httpclient.Client, target string, page int, emit func(sources.Row) error) (next string, err error) {
	var emitErr error
	// No row is emitted until its document has arrived whole, so a download can be repeated.
	err = retry.Policy{Retries: definition.DefaultRetries}.Do(ctx, func() error {
		resp, err := client.Stream(ctx, httpclient.Request{Method: http.MethodGet, URL: target})
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if next, err = nextLink(resp.Request.URL, resp.Header.Values("Link")); err != nil {
			return err
		}
		name := httpclient.Describe(resp.Request)
		if page > 1 {
			name += fmt.Sprintf(" (page %d)", page)
		}
		err = sources.ReadDocument(transform.NewReader(resp.Body, unicode.BOMOverride(transform.Nop)), name, s.settings.Items, func(row sources.Row) error {
			emitErr = emit(row)
			return emitErr
		})
		if emitErr != nil {
			return nil
		}
		return err
	})
	if emitErr != nil {
		return "", emitErr
	}
	return next, err
}

func nextLink(base *url.URL, headers []string) (string, error) {
	for _, header := range headers {
		target, found, err := findNext(header)
		if err != nil {
			return "", err
		}
		if found {
			next, err := base.Parse(target)
			if err != nil {
				return "", errors.New("the next link of the Link header is not a URL")
			}
			return next.String(), nil
		}
	}
	return "", nil
}
