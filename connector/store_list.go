package connector

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// List implements Lister. It leaves out the keys that no record could have.
func (s *storeDestination) List(ctx context.Context, each func(key Object) error) error {
	lister, lists := s.store.(StoreLister)
	if !lists {
		return NotListable("its store has no List method")
	}
	if err := s.env.Wait(ctx); err != nil {
		return err
	}
	return lister.List(ctx, func(name string) error {
		key := s.keyOf(name)
		if key == nil {
			return nil
		}
		return each(key)
	})
}

// keyOf is the inverse of nameOf. It gives nil for a name that is not one of its results.
func (s *storeDestination) keyOf(name string) Object {
	parts := strings.SplitN(name, "/", len(s.env.Key))
	key := Object{}
	for i, part := range parts {
		if len(parts) > 1 {
			part, _ = url.PathUnescape(part) // An error leaves it empty, which nameOf refuses.
		}
		key[s.env.Key[i]] = part
	}
	if again := s.nameOf(key); again.Failure != nil || again.Text != name {
		return nil
	}
	return key
}

// NotListable makes the error of a List that its settings do not allow. It wraps [errors.ErrUnsupported].
func NotListable(format string, args ...any) error { return notListable(fmt.Sprintf(format, args...)) }

type notListable string

func (e notListable) Error() string { return string(e) }
func (notListable) Unwrap() error   { return errors.ErrUnsupported }
