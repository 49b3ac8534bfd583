package database

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// selfSigned writes a certificate for 127.0.0.1 and its key, and returns their paths.
func selfSigned(t *testing.T) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	dir := t.TempDir()
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	err = errors.Join(certErr, keyErr,
		os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return cert, key
}

func TestEveryRouteLeadsToOneIdentity(t *testing.T) {
	cert, key := selfSigned(t)
	d := testkit.StartServer(t, "mariadb", "--ssl-cert="+cert, "--ssl-key="+key, "--ssl-ca="+cert).NewDatabase(t)
	identities := map[string]bool{}
	for options, encrypted := range map[string]bool{
		"": false, "?tls=preferred": true, "?tls=skip-verify": true, "?tls-ca=" + cert: true,
		"?tls-ca=" + cert + "&tls-cert=" + cert + "&tls-key=" + key: true,
		"?socket=" + d.Value(t, "SELECT @@socket"):                  false,
	} {
		db := open(t, Options{URL: d.URL + options})
		server, err := db.Server(t.Context())
		var name, cipher string
		if err == nil {
			err = db.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher)
		}
		if identities[server.Identity] = true; err != nil || (cipher != "") != encrypted {
			t.Errorf("%s: cipher %q, %v", options, cipher, err)
		}
	}
	if len(identities) != 1 {
		t.Errorf("identities: %v", identities)
	}
	_, err := open(t, Options{URL: d.URL + "?tls=true"}).Server(t.Context())
	if err == nil || !strings.Contains(err.Error(), "tls-ca=FILE") || Classify(err) != Stop {
		t.Errorf("an unknown authority: %v", err)
	}
}
