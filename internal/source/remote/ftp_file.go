package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/jlaffaye/ftp"
)

// ftpOrigin is a file on an FTP server. Nothing there proves that a file is unchanged, so every stream
// starts at 0.
type ftpOrigin struct {
	server *ftpServer
	path   string
}

func (o *ftpOrigin) fetch(ctx context.Context, _ int64) (stream, error) {
	session, err := o.server.connect(ctx)
	if err != nil {
		return stream{}, err
	}
	info, isFolder, err := session.stat(o.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stream{}, finalf("the server has no such file, or does not show it; " +
			"a path starts in the user's own folder, or at the root with //")
	case err != nil:
		return stream{}, err
	case isFolder:
		return stream{}, errFolder
	}
	transfer, err := session.conn.Retr(session.absolute(o.path))
	if err != nil {
		return stream{}, explainFTP(err)
	}
	return stream{Reader: &ftpTransfer{transfer, session, o.path, info}, Info: info}, nil
}

// ftpTransfer ends with io.EOF only if the server says that it has sent everything, and the file was not
// written to meanwhile.
type ftpTransfer struct {
	data    *ftp.Response
	session *ftpSession
	path    string
	before  Info
}

func (t *ftpTransfer) Read(p []byte) (int, error) {
	n, err := t.data.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if err := t.data.Close(); err != nil {
		return n, fmt.Errorf("the server did not confirm the transfer: %w", err)
	}
	// Some servers remove a file once it is fetched.
	if after, err := t.session.fileInfo(t.path); err == nil && after.Version != t.before.Version {
		return 0, errChanged
	}
	_ = t.session.conn.Quit() // the file is whole
	return n, io.EOF
}
