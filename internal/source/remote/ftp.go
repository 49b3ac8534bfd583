package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/towline/towline/internal/job"
)

// implicitTLSPort is where FTPS starts with a handshake. On any other port it starts with AUTH TLS.
const implicitTLSPort = "990"

// ftpServer is an account on an FTP or FTPS server.
type ftpServer struct {
	address        string
	user, password string
	tls            *tls.Config // nil for plain FTP
	implicit       bool
}

func newFTP(u *url.URL, _ job.Remote) (server, error) {
	s := &ftpServer{address: net.JoinHostPort(u.Hostname(), port(u)), user: "anonymous", password: "towline@"}
	if u.User != nil {
		s.user = u.User.Username()
		s.password, _ = u.User.Password()
	}
	if u.Scheme == "ftps" {
		s.tls, s.implicit = &tls.Config{ServerName: u.Hostname()}, port(u) == implicitTLSPort
	}
	return s, checkFilePath(u)
}

// connect logs in. The session and its transfers end with ctx.
func (s *ftpServer) connect(ctx context.Context) (*ftpSession, error) {
	var options []ftp.DialOption
	config := s.tls.Clone()
	if config != nil {
		// Servers want each transfer to resume the TLS session of the login.
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		options = append(options, ftp.DialWithExplicitTLS(config))
	}
	if s.implicit {
		options[0] = ftp.DialWithTLS(config)
	}
	var control net.Conn
	options = append(options, ftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		if control == nil {
			control = conn
			_ = conn.SetDeadline(time.Now().Add(connectTimeout)) // it fails only if closed, as the next step does
		}
		if config != nil && (s.implicit || conn != control) {
			return tls.Client(conn, config), nil
		}
		return conn, nil
	}))
	conn, err := ftp.Dial(s.address, options...)
	if code(err) >= ftp.StatusBadCommand && config != nil {
		return nil, finalf("the server refuses TLS (%w); ftp:// reads it unprotected", err)
	}
	if err != nil {
		return nil, explainFTP(err)
	}
	if err := conn.Login(s.user, s.password); err != nil {
		return nil, s.explainLogin(err)
	}
	home, err := conn.CurrentDir()
	_ = control.SetDeadline(time.Time{})
	return &ftpSession{conn, strings.TrimSuffix(home, "/")}, explainFTP(err)
}

func (s *ftpServer) explainLogin(err error) error {
	_, network := errors.AsType[net.Error](err)
	err = explainDial(err)
	if _, final := errors.AsType[finalError](err); final || network || errors.Is(err, io.EOF) || code(err)/100 == 4 {
		return err
	}
	advice := "check the user and password in the URL"
	if s.tls == nil {
		advice += ", and whether it wants ftps://"
	}
	return finalf("the server does not let %s in (%.200q): %s", s.user, err.Error(), advice)
}

// code returns that of a server's reply, or 0 for any other error.
func code(err error) int {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code
	}
	return 0
}

// explainFTP marks the replies that the protocol calls permanent.
func explainFTP(err error) error {
	if code(err) >= ftp.StatusBadCommand || errors.Is(err, ftp.ErrInvalidCommand) {
		return finalError{err}
	}
	return explainDial(err)
}

func (s *ftpServer) file(path string) origin { return &ftpOrigin{s, path} }

func (s *ftpServer) list(ctx context.Context, p pattern, step func(func() error) error) ([]entry, error) {
	return walkFolders(ctx, func(ctx context.Context) (browser, error) { return s.connect(ctx) }, p, step)
}

// ftpSession is a login.
type ftpSession struct {
	conn *ftp.ServerConn
	home string // without a last slash
}

// absolute turns a URL's path into the server's: it starts in the user's own folder, unless with two slashes.
func (s *ftpSession) absolute(path string) string {
	if strings.HasPrefix(path, "//") {
		return path[1:]
	}
	return s.home + path
}

// names uses NLST. The lines of LIST have no standard, and the library drops those that it cannot read.
func (s *ftpSession) names(folder string) ([]string, error) {
	err := s.conn.ChangeDir(s.absolute(folder))
	if code(err) == ftp.StatusFileUnavailable {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, explainFTP(err)
	}
	names, err := s.conn.NameList("")
	if code(err) != 0 && strings.Contains(strings.ToLower(err.Error()), "no files") { // as some say of an empty one
		return nil, nil
	}
	for i, name := range names {
		names[i] = path.Base(name)
	}
	return names, explainFTP(err)
}

func (s *ftpSession) stat(path string) (info Info, isFolder bool, err error) {
	if err := s.conn.ChangeDir(s.absolute(path)); code(err) < ftp.StatusBadCommand {
		return Info{}, true, explainFTP(err)
	}
	info, err = s.fileInfo(path)
	return info, false, err
}

// fileInfo leaves out what the server has no command for.
func (s *ftpSession) fileInfo(path string) (Info, error) {
	size, err := s.conn.FileSize(s.absolute(path))
	switch {
	case code(err) == ftp.StatusFileUnavailable:
		return Info{}, fs.ErrNotExist
	case code(err) >= ftp.StatusBadCommand:
		size = -1
	case err != nil:
		return Info{}, explainFTP(err)
	}
	var modified time.Time
	if s.conn.IsGetTimeSupported() {
		if modified, err = s.conn.GetTime(s.absolute(path)); err != nil && code(err) < ftp.StatusBadCommand {
			return Info{}, err
		}
	}
	return stampedInfo(size, modified), nil
}
