package remote

import (
	"bufio"
	"cmp"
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

// sftpServer is an account on an SFTP server.
type sftpServer struct {
	address string
	login   *login
	hosts   *knownHosts
}

func newSFTP(u *url.URL, options job.Remote) (server, error) {
	if err := checkFilePath(u); err != nil {
		return nil, err
	}
	s := &sftpServer{address: net.JoinHostPort(u.Hostname(), port(u))}
	var err error
	if s.login, err = newLogin(u.User, options.SSHKey); err != nil {
		return nil, err
	}
	s.hosts, err = readKnownHosts(options.KnownHosts)
	return s, err
}

// sftpPath turns a URL's path into the server's. One in the user's own folder is relative there.
func sftpPath(path string) string { return cmp.Or(strings.TrimPrefix(path, "/~/"), ".") }

func (s *sftpServer) file(path string) origin { return &sftpOrigin{s, sftpPath(path)} }

func (s *sftpServer) list(ctx context.Context, p pattern, step func(func() error) error) ([]entry, error) {
	return walkFolders(ctx, s.browse, p, step)
}

func (s *sftpServer) browse(ctx context.Context) (browser, error) {
	client, err := s.connect(ctx)
	return sftpFolders{client}, err
}

type sftpFolders struct{ client *sftp.Client }

func (f sftpFolders) names(folder string) (names []string, err error) {
	entries, err := f.client.ReadDir(sftpPath(folder))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (f sftpFolders) stat(path string) (info Info, isFolder bool, err error) {
	found, err := f.client.Stat(sftpPath(path))
	if err != nil {
		return Info{}, false, err
	}
	return stampedInfo(found.Size(), found.ModTime()), found.IsDir(), nil
}

// sftpOrigin is a file on an SFTP server. Nothing there proves that a file is unchanged, so every
// stream starts at 0.
type sftpOrigin struct {
	*sftpServer
	path string
}

func (o *sftpOrigin) fetch(ctx context.Context, _ int64) (stream, error) {
	client, err := o.connect(ctx)
	if err != nil {
		return stream{}, err
	}
	before, err := client.Stat(o.path)
	if err == nil && before.IsDir() {
		return stream{}, errFolder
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
		return stream{Reader: bufio.NewReaderSize(file, readAhead), Info: Info{Size: -1}}, nil
	}
	info := stampedInfo(before.Size(), before.ModTime())
	return stream{Reader: bufio.NewReaderSize(steadyFile{file, before}, readAhead), Info: info}, nil
}

func (s *sftpServer) connect(ctx context.Context) (*sftp.Client, error) {
	conn, err := dial(ctx, s.address)
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{
		User: s.login.user, Auth: s.login.methods(ctx),
		HostKeyCallback: s.hosts.check, HostKeyAlgorithms: s.hosts.algorithms(s.address, conn.RemoteAddr()),
	}
	// Setting a deadline fails only on a closed connection, which the next step reports.
	_ = conn.SetDeadline(time.Now().Add(connectTimeout))
	session, channels, requests, err := ssh.NewClientConn(conn, s.address, config)
	_ = conn.SetDeadline(time.Time{})
	if final, ok := errors.AsType[finalError](err); ok {
		return nil, final
	}
	if _, mismatch := errors.AsType[*ssh.AlgorithmNegotiationError](err); mismatch {
		return nil, finalError{err}
	}
	if err != nil && strings.Contains(err.Error(), "authenticat") { // the library has no type for it
		return nil, finalf("the server does not let %s in: check the password in the URL, --ssh-key or the SSH agent",
			s.login.user)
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
