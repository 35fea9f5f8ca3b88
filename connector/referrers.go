package connector

import (
	"context"
)

// A DeleteValidator can tell without deleting that other records would keep it from deleting some.
type DeleteValidator interface {
	// ValidateDeletes gives each request a Result that is Done if nothing stands in its way.
	ValidateDeletes(ctx context.Context, requests []Request, deleted Deleted) ([]Result, error)
}

// Deleted reports whether a record that is listed at a URL counts as deleted already.
type Deleted func(url string, record Object) bool
