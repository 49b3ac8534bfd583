package live

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// TokenFile is where in the journal's folder a generated token is kept.
const TokenFile = "token"

// keptToken returns the token in a journal's folder, which it generates the first time.
func keptToken(dir string) (string, error) {
	path := filepath.Join(dir, TokenFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	if text = bytes.TrimSpace(text); len(text) > 0 {
		return string(text), nil
	}
	file, err := os.CreateTemp(dir, TokenFile) // for its owner alone
	if err != nil {
		return "", err
	}
	token := rand.Text()
	_, err = file.WriteString(token + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return token, os.Rename(file.Name(), path)
}
