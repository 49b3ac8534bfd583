// Package remote finds and downloads files over HTTP, SFTP, FTP and S3. A download is one unbroken stream of
// bytes, or it fails. The package may import only job and secret.
package remote

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
)

// server is a place that has files, by their paths.
type server interface {
	// file returns the origin of one download.
	file(path string) origin
}

// Info is what a server tells of a file.
type Info struct {
	Size     int64     // or -1
	Modified time.Time // or zero
	Version  string    // differs whenever the content does, as far as the server shows that
}

// File is a file on a server.
type File struct {
	Name string // what identifies it as a source; see Name
	Path string // on the server
	// Listed is set if the server was asked about the file. Every download then has that very content,
	// or fails.
	Listed *Info

	server server
	limits timeouts
}

// Find returns the files that a URL names, in order of name. It asks the server only about a glob, a folder
// or an object of S3. hidden says which names a glob leaves out. Errors start with the URL's Name.
func Find(ctx context.Context, address string, options job.Remote, hidden func(name string) bool) ([]File, error) {
	files, err := find(ctx, address, options, hidden, defaultTimeouts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Name(address), err)
	}
	return files, nil
}

func find(
	ctx context.Context, address string, options job.Remote, hidden func(string) bool, limits timeouts,
) ([]File, error) {
	u, err := parse(address)
	if err != nil {
		return nil, err
	}
	named := File{Name: Name(address), Path: u.Path, limits: limits}
	if named.server, err = schemes[u.Scheme](u, options); err != nil {
		return nil, err
	}
	lister, lists := named.server.(lister)
	_, ranged := named.server.(ranger)
	if !lists || !ranged && !isPattern(u.Path) {
		return []File{named}, nil
	}
	entries, err := list(ctx, lister, pattern{u.Path, hidden}, limits)
	var files []File
	for _, entry := range entries {
		file, at := named, *u
		at.Path, at.RawPath = entry.path, ""
		file.Path, file.Listed = entry.path, &entry.Info
		if entry.path != u.Path {
			file.Name = nameOf(&at)
		}
		files = append(files, file)
	}
	return files, err
}

// Open starts a download. The body ends with io.EOF only after the last byte. Errors start with the file's
// name. Closing the body, or the end of ctx, interrupts a Read.
func (f File) Open(ctx context.Context) (body io.ReadCloser, info Info, err error) {
	d := &download{name: f.Name, origin: f.server.file(f.Path), pinned: f.Listed, seen: xxhash.New()}
	d.limits, d.info.Size = f.limits, -1
	d.ctx, d.cancel = context.WithCancel(ctx)
	if err := d.connect(nil); err != nil {
		d.cancel()
		return nil, Info{}, fmt.Errorf("%s: %w", d.name, err)
	}
	if d.deflated {
		return &inflater{download: d}, Info{Size: -1, Modified: d.info.Modified}, nil
	}
	return d, d.info, nil
}

// ranger is a server that gives any part of one version of a file.
type ranger interface {
	readRange(ctx context.Context, path, version string, offset int64, p []byte) error
}

// HasRanges reports whether ReadAt works.
func (f File) HasRanges() bool {
	_, ranged := f.server.(ranger)
	return ranged
}

// ReadAt is io.ReaderAt for a file that HasRanges. Each call is a request.
func (f File) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	part := p[:max(min(int64(len(p)), f.Listed.Size-offset), 0)]
	r := retrier{ctx: ctx, limits: f.limits}
	err := r.repeat(nil, func() error {
		defer r.abandon(nil)
		if len(part) == 0 {
			return nil
		}
		return r.within(r.limits.answer, func() error {
			return f.server.(ranger).readRange(r.attempt, f.Path, f.Listed.Version, offset, part)
		})
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", f.Name, err)
	case len(part) < len(p):
		return len(part), io.EOF
	}
	return len(p), nil
}
