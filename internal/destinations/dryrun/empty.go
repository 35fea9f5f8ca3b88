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
func Empty(d connector.Destination) connector.Direct {
	if maker, ok := d.(keyMaker); ok {
		return converting{empty{d}, maker}
	}
	return empty{d}
}

// A keyMaker is a destination whose records get their key from its conversion, which needs no table for that.
type keyMaker interface {
	connector.Converter
	MakesKeys()
}

type converting struct {
	empty
	connector.Converter
}

type empty struct{ connector.Destination }

func (empty) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	for i, key := range keys {
		text, err := item.Encode(key)
		if err != nil {
			return nil, err
		}
		names[i].Text = item.HashText(string(text)).String()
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
