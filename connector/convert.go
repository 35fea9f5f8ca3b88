package connector

import (
	"context"
)

// A Converter stores typed values, so the same string may have to be written in different ways.
// Records are converted right after `map`. Keys, hashes and saved values are those of the converted record.
type Converter interface {
	// Conversion gives a Conversion for the destination as it is now.
	Conversion(ctx context.Context) (Conversion, error)
}

// A Conversion fits mapped records to their destination. It does no I/O, and serves one goroutine.
type Conversion interface {
	// Convert gives the record as Write takes it. It changes neither the record nor the item that it was mapped from.
	Convert(record Object, from Typed) (Object, *Failure)
	// Surveyed lists the fields of which one value alone does not show how to read it.
	Surveyed() []string
	// Survey lets a record's values in those fields count as evidence in later calls of Convert.
	// It reports whether one of them would be read on a guess.
	Survey(record Object, from Typed) (guesses bool)
}

// AsMapped is the Conversion of a destination that takes JSON as it is.
type AsMapped struct{}

func (AsMapped) Convert(record Object, _ Typed) (Object, *Failure) {
	return record, nil
}

func (AsMapped) Surveyed() []string { return nil }

func (AsMapped) Survey(Object, Typed) bool { return false }

// Sample gives a record for Check, which wants to see the fields even of one that cannot be converted.
func Sample(conversion Conversion, record Object, from Typed) Object {
	if converted, failure := conversion.Convert(record, from); failure == nil {
		return converted
	}
	return record
}
