package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/trust"
)

// setTLS applies a URL's options on encryption.
func setTLS(config *mysql.Config, host string, options url.Values) error {
	ca, cert, key := options.Get("tls-ca"), options.Get("tls-cert"), options.Get("tls-key")
	files, cleartext := ca != "" || cert != "" || key != "", options.Get("cleartext")
	config.AllowCleartextPasswords = cleartext == "true"
	exposed := config.AllowCleartextPasswords && config.Net != "unix" // the password is only as safe as the link
	usual := "preferred"
	if files || exposed {
		usual = "true"
	} else if config.Net == "unix" || trust.IsLoopback(host) {
		usual = "false"
	}
	mode := cmp.Or(options.Get("tls"), usual)
	verified := mode == "true" || mode == "verify-ca"
	switch {
	case !verified && !slices.Contains([]string{"skip-verify", "preferred", "false"}, mode):
		return job.Usagef("tls in the database's URL is true, verify-ca, skip-verify, preferred or false")
	case !slices.Contains([]string{"", "true", "false"}, cleartext):
		return job.Usagef("cleartext in the database's URL is true or false")
	case ca != "" && !verified, files && mode == "false":
		return job.Usagef("tls=%s would ignore a certificate that the database's URL names: use tls=true", mode)
	case exposed && !verified:
		return job.Usagef("cleartext=true with tls=%s would give the password to anyone who poses as the server: "+
			"use tls=true or tls=verify-ca", mode)
	case mode == "verify-ca" && ca == "":
		return job.Usagef("tls=verify-ca needs tls-ca=FILE, the authority that signed the server's certificate")
	case mode == "false":
		return nil
	}
	config.AllowFallbackToPlaintext = mode == "preferred"
	config.TLS = &tls.Config{ServerName: host, InsecureSkipVerify: mode != "true"}
	if err := loadCertificates(config.TLS, ca, cert, key); err != nil {
		return err
	}
	if mode == "verify-ca" {
		config.TLS.VerifyConnection = signedBy(config.TLS.RootCAs)
	}
	return nil
}

func loadCertificates(config *tls.Config, ca, cert, key string) error {
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("read tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return job.Usagef("tls-ca: %s holds no PEM certificate", ca)
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("read tls-cert and tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// signedBy checks all of a server's certificate but its name.
func signedBy(authorities *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		chain := state.PeerCertificates // never empty on a client
		options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool()}
		for _, certificate := range chain[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := chain[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		return nil
	}
}
