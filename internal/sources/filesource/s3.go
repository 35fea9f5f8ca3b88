package filesource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/sources/glob"
	"github.com/jetferry/jetferry/internal/spool"
)

var retries = retry.Policy{Retries: connector.DefaultRetries}

// download copies every object to disk first. A connection would not outlast a slow destination,
// and a download can be repeated only while none of its rows has been emitted.
func download(ctx context.Context, location s3.Location, pattern string, copies *spool.Stash) ([]formats.File, error) {
	location.Key = pattern
	b := s3.Open(location, s3.Options{})
	defer b.Close()
	keys, err := matchingKeys(ctx, b, location)
	if err != nil {
		return nil, err
	}
	files := make([]formats.File, len(keys))
	for i, key := range keys {
		location.Key = key
		err := retries.Do(ctx, func() error {
			body, _, err := b.Read(ctx, key)
			if err != nil {
				return err
			}
			defer body.Close()
			data, err := copies.Add(body)
			if err != nil {
				return fmt.Errorf("download %s: %w", location, err)
			}
			files[i] = formats.FromSection(location.String(), data)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func matchingKeys(ctx context.Context, b *s3.Bucket, location s3.Location) (keys []string, err error) {
	if location.Key == "" || strings.HasSuffix(location.Key, "/") {
		return nil, fmt.Errorf("%s is a folder; name its objects with a glob, such as %[1]s*.csv", location)
	}
	fixed := strings.IndexAny(location.Key, wildcards)
	if fixed < 0 {
		return []string{location.Key}, nil
	}
	var objects []s3.Object
	if err := retries.Do(ctx, func() (err error) {
		objects, err = b.List(ctx, location.Key[:fixed])
		return err
	}); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(objects, func(o s3.Object) bool { return o.Key == location.Key }) {
		return []string{location.Key}, nil
	}
	parts, err := glob.Split(location.Key)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if !strings.HasSuffix(object.Key, "/") && glob.Match(parts, object.Key) {
			keys = append(keys, object.Key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("no object matches %s; check `path`", location)
	}
	slices.Sort(keys)
	return keys, nil
}
