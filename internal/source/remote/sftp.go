package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/towline/towline/internal/job"
)

// readAhead is how much is asked for at once. It goes out as many requests side by side, so that
// a distant server's round trips overlap.
const readAhead = 1 << 20

// sftpOrigin is a file on an SFTP server. Nothing there proves that a file is unchanged, so every
// stream starts at 0.
type sftpOrigin struct {
	address string
	path    string
	login   *login
	hosts   *knownHosts
}

func newSFTP(u *url.URL, options job.Remote) (*sftpOrigin, error) {
	o := &sftpOrigin{address: net.JoinHostPort(u.Hostname(), port(u)), path: strings.TrimPrefix(u.Path, "/~/")}
	if o.path == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, job.Usagef("name one file, as in sftp://user@host/out/prices.csv, and write ? and # in its " +
			"path as %%3F and %%23")
	}
	var err error
	if o.login, err = newLogin(u.User, options.SSHKey); err != nil {
		return nil, err
	}
	o.hosts, err = readKnownHosts(options.KnownHosts)
	return o, err
}

func (o *sftpOrigin) fetch(ctx context.Context, _ int64) (stream, error) {
	client, err := o.connect(ctx)
	if err != nil {
		return stream{}, err
	}
	before, err := client.Stat(o.path)
	if err == nil && before.IsDir() {
		return stream{}, finalf("it is a folder: name one file")
	}
	file, err := client.Open(o.path)
	if err == nil {
		if opened, err := file.Stat(); err == nil { // not every server tells
			before = opened
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stream{}, finalf("the server has no such file; a path in the user's own folder starts with /~/")
	case errors.Is(err, fs.ErrPermission):
		return stream{}, finalError{err}
	case err != nil:
		return stream{}, err
	case before == nil:
		return stream{Reader: bufio.NewReaderSize(file, readAhead), size: -1}, nil
	}
	return stream{Reader: bufio.NewReaderSize(steadyFile{file, before}, readAhead), size: before.Size()}, nil
}

func (o *sftpOrigin) connect(ctx context.Context) (*sftp.Client, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", o.address)
	if err != nil {
		return nil, explainDial(err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	config := &ssh.ClientConfig{
		User: o.login.user, Auth: o.login.methods(ctx),
		HostKeyCallback: o.hosts.check, HostKeyAlgorithms: o.hosts.algorithms(o.address, conn.RemoteAddr()),
	}
	// Setting a deadline fails only on a closed connection, which the next step reports.
	_ = conn.SetDeadline(time.Now().Add(connectTimeout))
	session, channels, requests, err := ssh.NewClientConn(conn, o.address, config)
	_ = conn.SetDeadline(time.Time{})
	if final, ok := errors.AsType[finalError](err); ok {
		return nil, final
	}
	if _, mismatch := errors.AsType[*ssh.AlgorithmNegotiationError](err); mismatch {
		return nil, finalError{err}
	}
	if err != nil && strings.Contains(err.Error(), "authenticat") { // the library has no type for it
		return nil, finalf("the server does not let %s in: check the password in the URL, --ssh-key or the SSH agent",
			o.login.user)
	}
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(ssh.NewClient(session, channels, requests))
	if err != nil {
		return nil, fmt.Errorf("starting SFTP: %w", err)
	}
	return client, nil
}

// steadyFile ends in an error if the file was written to while it was read, as during an upload.
type steadyFile struct {
	file   *sftp.File
	before fs.FileInfo
}

func (f steadyFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if errors.Is(err, io.EOF) {
		after, failed := f.file.Stat()
		if failed == nil && (after.Size() != f.before.Size() || !after.ModTime().Equal(f.before.ModTime())) {
			return 0, errChanged
		}
	}
	return n, err
}
