package item

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// A RowHasher is a quicker HashOf for values that mostly are objects with the same names, as rows are.
type RowHasher struct {
	// last is of the value that was hashed last, and nameHashes has the hash of each of its names.
	last       Members
	nameHashes []xxh3.Uint128
}

// Members has the names of an object in order, and the hash of each one's value.
type Members struct {
	Names  []string
	Hashes []Hash
}

// Hash gives what HashOf does.
func (r *RowHasher) Hash(v any) (Hash, error) {
	row, isObject := v.(Object)
	if !isObject {
		return HashOf(v)
	}
	h, err := r.hashByNames(row)
	if errors.Is(err, errOtherNames) {
		r.takeNames(row)
		h, err = r.hashByNames(row)
	}
	if err != nil {
		// It names the cause.
		return HashOf(v)
	}
	return h, nil
}

// Members is of the last object that was hashed. Objects with the same names share the list of them.
func (r *RowHasher) Members() Members { return Members{r.last.Names, slices.Clone(r.last.Hashes)} }

func (r *RowHasher) takeNames(row Object) {
	r.last.Names = appendSortedNames(make([]string, 0, len(row)), row)
	r.last.Names = slices.DeleteFunc(r.last.Names, func(name string) bool { return !utf8.ValidString(name) })
	r.nameHashes = r.nameHashes[:0]
	for _, name := range r.last.Names {
		r.nameHashes = append(r.nameHashes, xxh3.HashString128(name))
	}
}

func (r *RowHasher) hashByNames(row Object) (Hash, error) {
	if len(row) != len(r.last.Names) {
		return Hash{}, errOtherNames
	}
	var sum xxh3.Uint128
	r.last.Hashes = r.last.Hashes[:0]
	for i, name := range r.last.Names {
		value, found := row[name]
		if !found {
			return Hash{}, errOtherNames
		}
		h, err := hashValue(value, 1)
		if err != nil {
			return Hash{}, err
		}
		sum, r.last.Hashes = addMember(sum, r.nameHashes[i], h), append(r.last.Hashes, h.Bytes())
	}
	return endObject(sum).Bytes(), nil
}
