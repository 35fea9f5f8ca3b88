package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"
	"time"
)

// stamp is the time of every file, so that one commit always gives the same checksums.
var stamp = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// An entry has its own mode, and no owner, so that nothing depends on the machine that builds it.
type entry struct {
	name string
	mode fs.FileMode
	data []byte
}

// gather reads the files that match the patterns, to be stored under folder.
func gather(from fs.FS, folder string, mode fs.FileMode, patterns ...string) (entries []entry, _ error) {
	for _, pattern := range patterns {
		names, err := fs.Glob(from, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := fs.ReadFile(from, name)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry{path.Join(folder, name), mode, data})
		}
	}
	return entries, nil
}

func tarball(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	w := tar.NewWriter(compressed)
	for _, e := range entries {
		if err := w.WriteHeader(&tar.Header{Name: e.name, Mode: int64(e.mode), Size: int64(len(e.data)), ModTime: stamp}); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressed.Close())
	return out.Bytes(), err
}
