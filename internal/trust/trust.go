// Package trust reads, stores and checks secrets, and says which hosts are this machine. It
// imports nothing of Towline's.
package trust

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// IsLoopback reports whether only this machine can reach a host, or come from it.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Bears reports whether an Authorization header holds a token, in a time that tells nothing of the
// token. No header holds an empty one.
func Bears(authorization, token string) bool {
	scheme, sent, _ := strings.Cut(authorization, " ")
	got, want := sha256.Sum256([]byte(sent)), sha256.Sum256([]byte(token))
	return token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// ErrEmpty means that a secret's file holds none.
var ErrEmpty = errors.New("empty")

// ReadSecret returns a file's text without the space around it.
func ReadSecret(path string) (string, error) {
	content, err := os.ReadFile(path)
	secret := strings.TrimSpace(string(content))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is %w", path, ErrEmpty)
	}
	return secret, err
}

// WriteSecret replaces a file with one that only its owner can read, and that nobody sees half written.
func WriteSecret(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(folder, ".towline-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
