package connector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/jsondoc"
)

// write makes one attempt. After an attempt with no answer, it may find its own value.
func (s *storeDestination) write(ctx context.Context, key string, request Request) (Object, error) {
	var old jsondoc.Document
	if !s.env.Owned {
		var err error
		old, err = s.getBeforeChange(ctx, key)
		if err != nil {
			return nil, err
		}
		// Not even force replaces a record whose values were never saved.
		overridden := request.Force && request.Current != nil
		if !overridden && editedSinceRead(request, old.Record) {
			return nil, editedFailure(key)
		}
	}
	value, err := newValue(old, request)
	if err != nil {
		return nil, Fail(Rejected, "key %q cannot hold the record: %v", key, err)
	}
	return s.change(ctx, key, func(ctx context.Context) error { return s.store.Put(ctx, key, value) })
}

func newValue(old jsondoc.Document, request Request) ([]byte, error) {
	if old.Record == nil {
		return Encode(request.Merged())
	}
	return old.Edit(request.Record, request.Unset)
}

// editedSinceRead reports whether a write would replace something that is neither what was read nor what it sends.
func editedSinceRead(request Request, now Object) bool {
	if now == nil {
		return request.Current != nil
	}
	if request.Current == nil {
		return !item.Equal(now, request.Record)
	}
	for _, name := range slices.AppendSeq(slices.Clone(request.Unset), maps.Keys(request.Record)) {
		if !item.Equal(now[name], request.Current[name]) && !item.Equal(now[name], request.Record[name]) {
			return true
		}
	}
	return false
}

func editedFailure(key string) *Failure {
	return Fail(Conflict, "someone changed key %q just now, so it was left alone; run the command again", key)
}

func (s *storeDestination) delete(ctx context.Context, key string, request Request) (Object, error) {
	if request.Current != nil && !request.Force {
		now, err := s.getBeforeChange(ctx, key)
		if err != nil {
			return nil, err
		}
		if now.Record != nil && !item.Equal(now.Record, request.Current) {
			return nil, editedFailure(key)
		}
	}
	return s.change(ctx, key, func(ctx context.Context) error { return s.store.Delete(ctx, key) })
}

// getBeforeChange uses the attempt's share of the rate, and waits for that of the change.
func (s *storeDestination) getBeforeChange(ctx context.Context, key string) (jsondoc.Document, error) {
	stored, err := s.get(ctx, key)
	if err != nil {
		return stored, err
	}
	return stored, s.env.Wait(ctx)
}

// change makes a put or a delete, and gives what the store then shows.
func (s *storeDestination) change(ctx context.Context, key string, apply func(context.Context) error) (Object, error) {
	if err := Permit(ctx); err != nil {
		return nil, err
	}
	err := s.call(ctx, key, apply)
	if transient, ok := errors.AsType[*Transient](err); ok {
		return nil, &Transient{Err: transient.Err, After: transient.After, Down: transient.Down, Unsure: true, Interrupted: true}
	}
	if err != nil || s.env.Owned {
		return nil, err
	}
	var stored jsondoc.Document
	err = s.env.Wait(ctx)
	if err == nil {
		stored, err = s.get(ctx, key)
	}
	if err != nil {
		// The change was made, so no kind of error may pass for a refusal.
		return nil, &Transient{Err: fmt.Errorf("read back: %s", err.Error()), Unsure: true}
	}
	return stored.Record, nil
}

// get gives the zero Document for a missing key.
func (s *storeDestination) get(ctx context.Context, key string) (jsondoc.Document, error) {
	var value []byte
	var found bool
	err := s.call(ctx, key, func(ctx context.Context) (err error) {
		value, found, err = s.store.Get(ctx, key)
		return err
	})
	if err != nil || !found {
		return jsondoc.Document{}, err
	}
	stored, err := jsondoc.Parse(value)
	if err != nil {
		return jsondoc.Document{}, NotARecord("key %q does not hold a JSON object (%v), so it was left alone; move it away or repair it", key, err)
	}
	return stored, nil
}

// call limits the time of one call of the store, and makes a plain error a Transient one.
func (s *storeDestination) call(ctx context.Context, key string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	err := do(ctx)
	_, failed := errors.AsType[*Failure](err)
	_, denied := errors.AsType[Denied](err)
	_, transient := errors.AsType[*Transient](err)
	if err == nil || failed || denied || transient {
		return err
	}
	network, _ := errors.AsType[*net.OpError](err)
	return &Transient{Err: fmt.Errorf("key %q: %w", key, err), Down: network != nil && network.Op == "dial"}
}
