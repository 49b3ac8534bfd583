package db

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
)

// PasswordFile gives each new connection the password that a file holds by then, since a token may last only minutes.
type PasswordFile struct {
	path string

	mu   sync.Mutex
	last string
}

// NewPasswordFile reads a file, whose password then takes the place of a URL's. With no path, that one stays.
func NewPasswordFile(path, inURL string) (f *PasswordFile, err error) {
	f = &PasswordFile{path: path, last: inURL}
	if path != "" {
		f.last, err = readPassword(path)
	}
	return f, err
}

func readPassword(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the database's password: %w", err)
	}
	return strings.TrimRight(string(content), "\r\n"), nil
}

// Current keeps the last password while the file is being replaced. A pipe is read only once.
func (f *PasswordFile) Current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if info, err := os.Stat(f.path); err == nil && info.Mode().IsRegular() {
		password, _ := readPassword(f.path)
		f.last = cmp.Or(password, f.last)
	}
	return f.last
}

// Unescape decodes the %XX of a URL's user or password. Text with any other % was not escaped, and stands as it is.
func Unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
