package formats

import "bytes"

// IsPacked reports whether a file begins as gzip or zip does.
func IsPacked(start []byte) bool {
	return startsAsGzip(start) || startsAsZip(start)
}

// startsAsZip looks for the first entry, or for the end of an empty zip.
func startsAsZip(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("PK\x05\x06"))
}

func startsAsGzip(start []byte) bool { return bytes.HasPrefix(start, []byte("\x1f\x8b")) }
