package remote

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/towline/towline/internal/job"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() (ed25519.PrivateKey, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(nil)
	return key, must(ssh.NewSignerFromKey(must(key, err)))
}

// testSFTP serves a.csv from the home of ann, who has a password and a key.
type testSFTP struct {
	t           *testing.T
	home        string
	address     string
	userKey     ed25519.PrivateKey
	connections atomic.Int64
	cutFirst    atomic.Bool // the first connection dies in mid-file
}

func startSFTP(t *testing.T) *testSFTP {
	s := &testSFTP{t: t, home: t.TempDir()}
	t.Setenv("HOME", s.home)
	t.Setenv("USERPROFILE", s.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	var user ssh.Signer
	s.userKey, user = newKey()
	config := &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return nil, admit(string(password) == "right")
		},
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return nil, admit(ssh.FingerprintSHA256(key) == ssh.FingerprintSHA256(user.PublicKey()))
		},
	}
	// Clients prefer the ECDSA key, and only the other is on file.
	_, host := newKey()
	config.AddHostKey(host)
	config.AddHostKey(must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))))
	s.address = accept(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		if s.connections.Add(1) == 1 && s.cutFirst.Load() {
			conn = &dyingConn{Conn: conn, left: len(file) * 2 / 3}
		}
		s.session(conn, config)
	})
	s.write("a.csv", file)
	s.write(".ssh/known_hosts", []byte(knownhosts.Line([]string{s.address}, host.PublicKey())))
	return s
}

func admit(right bool) error {
	if !right {
		return errors.New("wrong")
	}
	return nil
}

func accept(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener := must(net.Listen(network, address))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func (s *testSFTP) session(conn net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		if subsystem := <-requests; subsystem != nil {
			_ = subsystem.Reply(true, nil)
			_ = must(sftp.NewServer(channel, sftp.ReadOnly(), sftp.WithServerWorkingDirectory(s.home))).Serve()
		}
	}
}

type dyingConn struct {
	net.Conn
	left int
}

func (c *dyingConn) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		_ = c.Close()
	}
	return c.Conn.Write(p)
}

func (s *testSFTP) write(name string, content []byte) string {
	path := filepath.Join(s.home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s *testSFTP) writeKey(name string) string {
	return s.write(name, pem.EncodeToMemory(must(ssh.MarshalPrivateKey(s.userKey, ""))))
}

func (s *testSFTP) url(user, name string) string {
	return "sftp://" + user + "@" + s.address + "/~/" + name
}

func TestSFTPCredentials(t *testing.T) {
	for name, prepare := range map[string]func(*testSFTP) (string, job.Remote){
		"password": func(*testSFTP) (string, job.Remote) { return "ann:right", job.Remote{} },
		"key file": func(s *testSFTP) (string, job.Remote) { return "ann", job.Remote{SSHKey: s.writeKey("key")} },
		"usual key": func(s *testSFTP) (string, job.Remote) {
			s.writeKey(".ssh/id_ed25519")
			return "ann", job.Remote{}
		},
		"agent": func(s *testSFTP) (string, job.Remote) {
			keys := agent.NewKeyring()
			if err := keys.Add(agent.AddedKey{PrivateKey: s.userKey}); err != nil {
				s.t.Fatal(err)
			}
			s.t.Setenv("SSH_AUTH_SOCK", accept(s.t, "unix", filepath.Join(s.home, "s"), func(conn net.Conn) {
				_ = agent.ServeAgent(keys, conn)
			}))
			return "ann", job.Remote{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSFTP(t)
			user, options := prepare(s)
			got, err := fetchAll(t, s.url(user, "a.csv"), options, eager)
			wantFile(t, got, err)
		})
	}
}

func TestSFTPRefusalsAreNotRetried(t *testing.T) {
	s := startSFTP(t)
	_, impostor := newKey()
	for _, c := range []struct {
		user, name, want string
		options          job.Remote
	}{
		{user: "ann:SECRET", name: "a.csv", want: "does not let ann in"},
		{user: "ann", name: "a.csv", want: "does not let ann in"},
		{user: "ann:right", name: "b.csv", want: "no such file"},
		{user: "ann:right", name: ".ssh", want: "folder"},
		{"ann:right", "a.csv", "not a known host", job.Remote{KnownHosts: s.write("empty", nil)}},
		{"ann:right", "a.csv", "may be another machine",
			job.Remote{KnownHosts: s.write("other",
				[]byte(knownhosts.Line([]string{s.address}, impostor.PublicKey())))}},
	} {
		before := s.connections.Load()
		_, err := fetchAll(t, s.url(c.user, c.name), c.options, eager)
		if wantError(t, err, c.want); s.connections.Load() != before+1 {
			t.Errorf("%s: it connected again", c.want)
		}
	}
}

func TestSFTPGoesOnAfterACut(t *testing.T) {
	s := startSFTP(t)
	s.cutFirst.Store(true)
	got, err := fetchAll(t, s.url("ann:right", "a.csv"), job.Remote{}, eager)
	if wantFile(t, got, err); s.connections.Load() != 2 {
		t.Fatal("connections:", s.connections.Load())
	}
}

func TestSFTPFileThatIsWrittenMeanwhileIsAnError(t *testing.T) {
	for _, content := range [][]byte{file[:len(file)/2], numbered(300_001)} {
		s := startSFTP(t)
		body, size, err := open(t.Context(), s.url("ann:right", "a.csv"), job.Remote{}, eager)
		if err != nil || size != int64(len(file)) {
			t.Fatal(size, err)
		}
		s.write("a.csv", content)
		_, err = io.ReadAll(body)
		wantError(t, errors.Join(err, body.Close()), "changed on the server")
	}
}
