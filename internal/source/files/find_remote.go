package files

import (
	"context"
	"io"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/remote"
)

func (f *finder) matchURL(ctx context.Context, address string) error {
	name := remote.Name(address)
	if other, known := f.addresses[name]; known && other != address {
		return job.Usagef("two URLs are both called %s without their secrets; "+
			"load each in a job of its own, with --name", name)
	}
	found, err := remote.Find(ctx, address, f.flags.Remote, isHidden)
	if err != nil {
		return err
	}
	f.addresses[name] = address
	for _, file := range found {
		if !f.isNewName(file.Name) {
			continue
		}
		m := match{name: file.Name}
		var from origin
		if file.Listed != nil {
			from, m.modified = newListedFile(ctx, file), file.Listed.Modified
		} else if from, m.modified, err = f.download(ctx, file); err != nil {
			return err
		}
		m.add = func() error { return f.addOrigin(ctx, job.Source{Name: file.Name}, file.Path, from) }
		if err := f.addMatch(m); err != nil {
			return err
		}
	}
	return nil
}

// download returns the origin of a file that is fetched only once. With --max-age the download starts now,
// since its answer tells the file's time.
func (f *finder) download(ctx context.Context, file remote.File) (from *recordedStream, modified time.Time, err error) {
	var info remote.Info
	from = newRecordedStream(ctx, func(ctx context.Context) (body io.ReadCloser, size int64, err error) {
		body, info, err = file.Open(ctx)
		return body, info.Size, err
	})
	if f.flags.MaxAge == 0 {
		return from, time.Time{}, nil
	}
	defer context.AfterFunc(ctx, from.cancel)()
	if err = from.connect(); err == nil {
		err = checkAge(match{name: file.Name, modified: info.Modified}, f.flags.MaxAge)
	}
	if err != nil {
		_ = from.Close()
	}
	return from, info.Modified, err
}

// listedFile is the origin of a file whose version the server has told. It is downloaded for each reading,
// so a job of many such files keeps no copy of any.
type listedFile struct {
	remote.File
	ctx    context.Context // ends with Close
	cancel context.CancelFunc
}

func newListedFile(ctx context.Context, file remote.File) *listedFile {
	f := &listedFile{File: file}
	f.ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return f
}

func (f *listedFile) size() int64 { return f.Listed.Size }

func (f *listedFile) Close() error {
	f.cancel()
	return nil
}

func (f *listedFile) open() (io.ReadCloser, error) {
	d := &lazyDownload{file: f.File}
	d.ctx, d.cancel = context.WithCancel(f.ctx)
	return d, nil
}

// lazyDownload starts with its first read.
type lazyDownload struct {
	file   remote.File
	ctx    context.Context // its end frees the body
	cancel context.CancelFunc
	body   io.Reader
}

func (d *lazyDownload) Read(p []byte) (int, error) {
	if d.body == nil {
		body, _, err := d.file.Open(d.ctx)
		if err != nil {
			return 0, err
		}
		d.body = body
	}
	return d.body.Read(p)
}

func (d *lazyDownload) Close() error {
	d.cancel()
	return nil
}
