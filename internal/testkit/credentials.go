package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// Certificate returns the files of a certificate and of its key: for these host names, or else for 127.0.0.1.
// It is its own authority, and serves a client as well as a server.
func Certificate(t TB, names ...string) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		DNSNames: names, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if names == nil {
		template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	template.Subject.CommonName = "test"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return secretFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		secretFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// Operator returns the configuration file of a NATS server that takes only credentials files,
// and one such file.
func Operator(t TB) (config, creds string) {
	t.Helper()
	create := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		check(t, err)
		public, err := pair.PublicKey()
		check(t, err)
		return pair, public
	}
	operator, operatorID := create(nkeys.PrefixByteOperator)
	account, accountID := create(nkeys.PrefixByteAccount)
	user, userID := create(nkeys.PrefixByteUser)
	accountJWT, err := jwt.NewAccountClaims(accountID).Encode(operator)
	check(t, err)
	userJWT, err := jwt.NewUserClaims(userID).Encode(account)
	check(t, err)
	seed, err := user.Seed()
	check(t, err)
	content, err := jwt.FormatUserConfig(userJWT, seed)
	check(t, err)
	return secretFile(t, fmt.Appendf(nil, "trusted: %s\nresolver: MEMORY\nresolver_preload: {%s: %q}\n", operatorID,
			accountID, accountJWT)),
		secretFile(t, content)
}

func secretFile(t TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}
