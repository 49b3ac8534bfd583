package live

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/towline/towline/internal/trust"
)

// TokenFile is where in the journal's folder a generated token is kept.
const TokenFile = "token"

// keptToken returns the token in a journal's folder, which it generates the first time.
func keptToken(dir string) (string, error) {
	path := filepath.Join(dir, TokenFile)
	token, err := trust.ReadSecret(path)
	if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, trust.ErrEmpty) {
		return token, err
	}
	token = rand.Text()
	return token, trust.WriteSecret(path, []byte(token+"\n"))
}
