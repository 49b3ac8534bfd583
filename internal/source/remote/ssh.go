package remote

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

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
			return nil, job.Usagef("--ssh-key %s has a passphrase: load it with ssh-add, and leave the flag out", keyFile)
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

// knownHosts tells a server from an impostor.
type knownHosts struct {
	path   string
	verify ssh.HostKeyCallback
}

func readKnownHosts(path string) (*knownHosts, error) {
	named := path != ""
	if !named {
		path = userFile("known_hosts")
	}
	verify, err := knownhosts.New(path)
	if !named && errors.Is(err, fs.ErrNotExist) {
		verify, err = knownhosts.New()
	}
	if err != nil {
		return nil, job.Usagef("reading the known hosts: %v", err)
	}
	return &knownHosts{path, verify}, nil
}

func (h *knownHosts) check(address string, remote net.Addr, key ssh.PublicKey) error {
	err := h.verify(address, remote, key)
	unmatched, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return finalError{fmt.Errorf("the server's key is not trusted: %w", err)}
	case len(unmatched.Want) > 0:
		return finalf("the server's key %s is not the one in %s:%d, so this may be another machine: ask its owner before you replace that line",
			ssh.FingerprintSHA256(key), unmatched.Want[0].Filename, unmatched.Want[0].Line)
	}
	return finalf("the server is not a known host: if its owner confirms the key %s, add this line to %s, or to the file that --known-hosts names: %s",
		ssh.FingerprintSHA256(key), h.path, knownhosts.Line([]string{address}, key))
}

// algorithms puts first the kinds of key that are on file for a server. It has several, and would
// otherwise show one that is not.
func (h *knownHosts) algorithms(address string, remote net.Addr) []string {
	// Offering a key that no server has is the only way to ask for those on file.
	nobody, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil
	}
	unmatched, ok := errors.AsType[*knownhosts.KeyError](h.verify(address, remote, nobody))
	if !ok || len(unmatched.Want) == 0 {
		return nil
	}
	var first []string
	for _, known := range unmatched.Want {
		if known.Key.Type() == ssh.KeyAlgoRSA {
			first = append(first, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		first = append(first, known.Key.Type())
	}
	return append(first, ssh.SupportedAlgorithms().HostKeys...)
}
