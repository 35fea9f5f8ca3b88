package connector

import "context"

// A Counter is a destination whose key may be one number that it counts up for other programs too.
// Storing a record under a given number raises the counter, so their next records can take the
// numbers that later items are mapped to.
type Counter interface {
	// Vacant gives ranges of numbers, each as its first and last, that no record has and that the counter
	// may come to. It gives none if the key is not counted. It changes nothing.
	Vacant(ctx context.Context) ([][2]int64, error)
}
