package retry

import "slices"

// InHalves calls try with each half of a refused batch, in order, and stops at the first error.
// To find the elements that are to blame, try calls InHalves again for a half that is refused
// and has more than one element.
func InHalves[T any](batch []T, try func(half []T) error) error {
	size := max((len(batch)+1)/2, 1)
	for half := range slices.Chunk(batch, size) {
		if err := try(half); err != nil {
			return err
		}
	}
	return nil
}
