package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/towline/towline/internal/job"
)

// parseS3 takes a key as it is typed, as Amazon's tools do: % ? and # have no meaning of their own.
func parseS3(address string) (*url.URL, error) {
	bucket, key, _ := strings.Cut(address[len("s3://"):], "/")
	if s3utils.CheckValidBucketName(bucket) != nil || strings.Contains(bucket, ":") {
		return nil, job.Usagef("name a bucket and a key, as in s3://lake/prices.csv; credentials go in " +
			"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and another server in AWS_ENDPOINT_URL")
	}
	return &url.URL{Scheme: "s3", Host: bucket, Path: "/" + key}, nil
}

// s3Bucket is a bucket on S3, or on a server that is compatible with it. A path is a slash and a key.
type s3Bucket struct {
	name   string
	client func() (s3Client, error) // the first call looks for credentials
}

func newS3(u *url.URL, _ job.Remote) (server, error) {
	return &s3Bucket{name: u.Host, client: sync.OnceValues(newS3Client)}, nil
}

func objectInfo(object minio.ObjectInfo) Info {
	return Info{Size: object.Size, Modified: object.LastModified, Version: object.ETag}
}

func (b *s3Bucket) list(ctx context.Context, p pattern, step func(func() error) error) ([]entry, error) {
	client, err := b.client()
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(p.text, "/") {
		var object minio.ObjectInfo
		err := step(func() (err error) {
			object, err = client.StatObject(ctx, b.name, p.text[1:], minio.StatObjectOptions{})
			return err
		})
		if err == nil || !isPattern(p.text) {
			return []entry{{p.text, objectInfo(object)}}, client.explain(err)
		}
	}
	folder, glob := p.split()
	// A listing is narrowed by the start of the names, too.
	prefix := folder[1:] + glob[:strings.IndexAny(glob, `*?[{\`)]
	next, stop := iter.Pull(client.ListObjectsIter(ctx, b.name,
		minio.ListObjectsOptions{Prefix: prefix, Recursive: true}))
	defer stop()
	var found []entry
	for more := true; more && err == nil; {
		var object minio.ObjectInfo
		err = step(func() error {
			object, more = next()
			return cmp.Or(object.Err, ctx.Err()) // the end of ctx looks like that of the listing
		})
		// Consoles make a folder by storing nothing under its name.
		if path := "/" + object.Key; err == nil && !strings.HasSuffix(path, "/") && p.matches(path[len(folder):]) {
			found, err = addEntry(found, entry{path, objectInfo(object)})
		}
	}
	return found, client.explain(err)
}

// get returns a range of an object, whose end is 0 to read on to the object's, if it has this version.
func (b *s3Bucket) get(ctx context.Context, path, version string, start, end int64) (io.ReadCloser, Info, error) {
	client, err := b.client()
	if err != nil {
		return nil, Info{}, err
	}
	var options minio.GetObjectOptions
	if start > 0 || end > 0 {
		options.Set("Range", rangeHeader(start, end))
	}
	body, object, header, err := client.GetObject(ctx, b.name, path[1:], options)
	if err != nil {
		return nil, Info{}, client.explain(err)
	}
	switch {
	case version != "" && object.ETag != version:
		err = errChanged
	case start > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", start)):
		err = errOtherRange
	default:
		return body, objectInfo(object), nil
	}
	_ = body.Close()
	return nil, Info{}, err
}

func rangeHeader(start, end int64) string {
	if end == 0 {
		return fmt.Sprintf("bytes=%d-", start)
	}
	return fmt.Sprintf("bytes=%d-%d", start, end-1)
}

func (b *s3Bucket) readRange(ctx context.Context, path, version string, offset int64, p []byte) error {
	body, _, err := b.get(ctx, path, version, offset, offset+int64(len(p)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, p)
	return err
}

func (b *s3Bucket) file(path string) origin { return &s3Origin{bucket: b, path: path} }

// s3Origin is an object. Its ETag proves that it is unchanged, so a stream starts where the last one broke.
type s3Origin struct {
	bucket *s3Bucket
	path   string
	info   Info // of the first stream
}

func (o *s3Origin) fetch(ctx context.Context, offset int64) (stream, error) {
	if o.info.Version == "" || offset == o.info.Size {
		offset = 0
	}
	body, info, err := o.bucket.get(ctx, o.path, o.info.Version, offset, 0)
	if err != nil {
		return stream{}, err
	}
	context.AfterFunc(ctx, func() { _ = body.Close() })
	if offset == 0 {
		o.info = info
	}
	return stream{Reader: body, Info: o.info, start: offset}, nil
}
