package s3

import (
	"context"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Storage is an object's encryption, storage class and tags. Pass it to a write in the same bucket to preserve them.
type Storage struct {
	encryption types.ServerSideEncryption
	kmsKey     *string
	bucketKey  *bool
	class      types.StorageClass
	// tagged is the object's key if it has tags, which need a separate request.
	tagged string
}

// forRewrite notes whether the object has tags, and drops the settings that a write must not repeat.
func (s Storage) forRewrite(key string, tags *int32) Storage {
	if aws.ToInt32(tags) > 0 {
		s.tagged = key
	}
	if !strings.HasPrefix(string(s.encryption), string(types.ServerSideEncryptionAwsKms)) {
		s.encryption, s.kmsKey, s.bucketKey = "", nil, nil
	}
	// An object in an archive could not be read back.
	if s.class == types.StorageClassGlacier || s.class == types.StorageClassDeepArchive {
		s.class = ""
	}
	return s
}

// orDefault gives an object with no KMS key the encryption that the path asks for.
func (c *connection) orDefault(s Storage) Storage {
	if s.encryption != "" {
		return s
	}
	s.encryption = c.params.encryption
	if c.params.kmsKey != "" {
		s.kmsKey = &c.params.kmsKey
	}
	return s
}

// write makes a request that stores an object. It passes on the object's storage, and its tags in the form that an upload takes.
func (b *Bucket) write(ctx context.Context, key string, s Storage, request func(c *connection, storage Storage, tags *string) error) error {
	var header *string
	if s.tagged != "" {
		err := b.call("read the tags of", s.tagged, func(c *connection) error {
			out, err := c.client.GetObjectTagging(ctx, &awss3.GetObjectTaggingInput{Bucket: &b.name, Key: &s.tagged})
			if err != nil {
				return err
			}
			tags := url.Values{}
			for _, tag := range out.TagSet {
				tags.Set(aws.ToString(tag.Key), aws.ToString(tag.Value))
			}
			header = new(strings.ReplaceAll(tags.Encode(), "+", "%20"))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return b.call("write", key, func(c *connection) error { return request(c, c.orDefault(s), header) })
}
