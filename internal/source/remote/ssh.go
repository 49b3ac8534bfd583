package remote

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/towline/towline/internal/job"
)

// login is how a user proves who they are.
type login struct {
	user     string
	password string
	keys     []ssh.Signer
	agent    string // its socket
}

// newLogin uses the key and the password that were named. With neither, it uses what ssh would:
// the agent and the usual key files.
func newLogin(user *url.Userinfo, keyFile string) (*login, error) {
	l := &login{user: user.Username()}
	l.password, _ = user.Password()
	switch {
	case l.user == "":
		return nil, job.Usagef("name the user, as in sftp://user@host/prices.csv")
	case keyFile != "":
		key, err := readKey(keyFile)
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			return nil,
				job.Usagef("--ssh-key %s has a passphrase: load it with ssh-add, and leave the flag out", keyFile)
		}
		if err != nil {
			return nil, job.Usagef("--ssh-key %s is not a readable private key: %v", keyFile, err)
		}
		l.keys = []ssh.Signer{key}
	case l.password == "":
		l.agent = os.Getenv("SSH_AUTH_SOCK")
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			if key, err := readKey(userFile(name)); err == nil {
				l.keys = append(l.keys, key)
			}
		}
	}
	return l, nil
}

func readKey(path string) (ssh.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(text)
}

// userFile returns the path of a file in ~/.ssh, or none if there is no home.
func userFile(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".ssh", name)
}

// methods holds on to the agent until ctx ends.
func (l *login) methods(ctx context.Context) []ssh.AuthMethod {
	keys := l.keys
	if l.agent != "" {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", l.agent); err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			held, _ := agent.NewClient(conn).Signers() // without them, the key files may still do
			keys = slices.Concat(held, keys)
		}
	}
	methods := []ssh.AuthMethod{ssh.PublicKeys(keys...)}
	if l.password == "" {
		return methods
	}
	answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{l.password}, len(questions)), nil
	}
	return append(methods, ssh.Password(l.password), ssh.KeyboardInteractive(answer))
}
