// Package filesource finds files on disk or in S3, for package formats to read.
package filesource

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/spool"
)

type source struct {
	decoder   *formats.Decoder
	dir, path string
	// location is set for a path in S3.
	location *s3.Location
}

func (s *source) Read(ctx context.Context, emit func(connector.Row) error) error {
	var copies spool.Stash
	defer copies.Close()
	files, err := s.find(ctx, &copies)
	if err != nil {
		return err
	}
	return s.decoder.Read(ctx, files, emit)
}
