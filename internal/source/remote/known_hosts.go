package remote

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/towline/towline/internal/job"
)

// knownHosts tells a server from an impostor.
type knownHosts struct {
	path    string
	verify  ssh.HostKeyCallback
	damaged int // the first line that was passed over
}

func readKnownHosts(path string) (*knownHosts, error) {
	h := &knownHosts{path: path}
	if path == "" {
		h.path = userFile("known_hosts")
	}
	var err error
	h.verify, err = knownhosts.New(h.path)
	switch {
	case path == "" && errors.Is(err, fs.ErrNotExist):
		h.verify, err = knownhosts.New()
	case err != nil:
		err = h.readSoundLines()
	}
	if err != nil {
		return nil, job.Usagef("reading the known hosts: %v", err)
	}
	return h, nil
}

// readSoundLines passes over damaged lines, as OpenSSH does. The library takes only files, and
// gives up at the first such line, so each line is tried in a file of its own.
func (h *knownHosts) readSoundLines() error {
	text, err := os.ReadFile(h.path)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "towline-hosts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	parse := func(text []byte) (ssh.HostKeyCallback, error) {
		name := filepath.Join(folder, "known_hosts")
		if err := os.WriteFile(name, text, 0o600); err != nil {
			return nil, err
		}
		return knownhosts.New(name)
	}
	lines := bytes.Split(text, []byte{'\n'})
	for i := len(lines) - 1; i >= 0; i-- {
		_, err := parse(lines[i])
		if _, failed := errors.AsType[*fs.PathError](err); failed {
			return err
		}
		if err != nil {
			lines[i], h.damaged = nil, i+1
		}
	}
	h.verify, err = parse(bytes.Join(lines, []byte{'\n'}))
	return err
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
		return finalf("the server's key %s is not the one in %s:%d, so this may be another machine: "+
			"ask its owner before you replace that line",
			ssh.FingerprintSHA256(key), h.path, unmatched.Want[0].Line)
	}
	file := h.path
	if h.damaged > 0 {
		file += fmt.Sprintf(" (whose line %d is damaged)", h.damaged)
	}
	return finalf("the server is not a known host: if its owner confirms the key %s, add this line to %s, "+
		"or to the file that --known-hosts names: %s", ssh.FingerprintSHA256(key), file,
		knownhosts.Line([]string{address}, key))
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
