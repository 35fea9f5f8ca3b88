package dryrun

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// Empty stands in for a destination whose table is yet to be created. It has no records, and takes keys as they are spelt.
// Pass it to Overlay.Wrap, which keeps writes from reaching it.
func Empty(d connector.Destination) connector.Direct { return empty{d} }

type empty struct{ connector.Destination }

func (empty) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	for i, key := range keys {
		hash, err := item.HashOf(key)
		if err != nil {
			return nil, err
		}
		names[i].Text = hash.String()
	}
	return names, nil
}

func (empty) Read(_ context.Context, requests []connector.Request) ([]connector.Result, error) {
	return slices.Repeat([]connector.Result{{Done: true}}, len(requests)), nil
}

func (empty) Write(context.Context, []connector.Request) ([]connector.Result, error) {
	return nil, errors.ErrUnsupported
}

func (empty) Delete(context.Context, []connector.Request) ([]connector.Result, error) {
	return nil, errors.ErrUnsupported
}
