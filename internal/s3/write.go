package s3

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	transfertypes "github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Put stores body, whose MD5 is given, whole or not at all.
func (b *Bucket) Put(ctx context.Context, key string, body *io.SectionReader, md5 []byte, h Headers) error {
	if body.Size() > b.maxSingle {
		return b.putParts(ctx, key, body, body.Size(), h)
	}
	return b.write(ctx, key, h.Storage, func(c *connection, storage Storage, tags *string) error {
		_, err := c.client.PutObject(withTimeToStore(ctx, body.Size()), &awss3.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentMD5: new(base64.StdEncoding.EncodeToString(md5)),
			ContentType: h.ContentType, ContentEncoding: h.ContentEncoding, ContentDisposition: h.ContentDisposition,
			ContentLanguage: h.ContentLanguage, CacheControl: h.CacheControl, Metadata: h.Metadata, Tagging: tags,
			ServerSideEncryption: storage.encryption, SSEKMSKeyId: storage.kmsKey, BucketKeyEnabled: storage.bucketKey, StorageClass: storage.class,
		})
		return err
	})
}

// putParts makes a multipart upload. It is only for objects too large for one request,
// because an upload that is killed leaves parts that no listing of objects shows.
func (b *Bucket) putParts(ctx context.Context, key string, body io.Reader, size int64, h Headers) error {
	return b.write(ctx, key, h.Storage, func(c *connection, storage Storage, tags *string) error {
		uploader := transfermanager.New(c.client, func(o *transfermanager.Options) {
			o.Concurrency = 2
			o.RequestChecksumCalculation = c.client.Options().RequestChecksumCalculation
		})
		_, err := uploader.UploadObject(withTimeToStore(ctx, size), &transfermanager.UploadObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentLength: &size,
			ContentType: h.ContentType, ContentEncoding: h.ContentEncoding, ContentDisposition: h.ContentDisposition,
			ContentLanguage: h.ContentLanguage, CacheControl: h.CacheControl, Metadata: h.Metadata, Tagging: tags,
			ServerSideEncryption: transfertypes.ServerSideEncryption(storage.encryption), SSEKMSKeyID: storage.kmsKey,
			BucketKeyEnabled: storage.bucketKey, StorageClass: transfertypes.StorageClass(storage.class),
		})
		return err
	})
}

// Copy copies an object with its headers and tags.
func (b *Bucket) Copy(ctx context.Context, from Object, to string) error {
	if from.Size > b.maxSingle {
		body, object, err := b.Read(ctx, from.Key)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		return b.putParts(ctx, to, body, object.Size, object.Headers)
	}
	source := b.name + "/" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(from.Key))
	return b.call("write", to, func(c *connection) error {
		storage := c.orDefault(from.Headers.Storage)
		_, err := c.client.CopyObject(withTimeToStore(ctx, from.Size), &awss3.CopyObjectInput{
			Bucket: &b.name, Key: &to, CopySource: &source,
			ServerSideEncryption: storage.encryption, SSEKMSKeyId: storage.kmsKey, BucketKeyEnabled: storage.bucketKey, StorageClass: storage.class,
		})
		return err
	})
}

// Delete removes an object. One that is already gone is a success.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	err := b.call("delete", key, func(c *connection) error {
		_, err := c.client.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: &b.name, Key: &key})
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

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
