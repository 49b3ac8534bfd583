package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/trust"
)

const urlForm = "mysql://user:password@host:3306/database"

// credentials matches user:password@…, which must not be taken for a file's name and printed.
var credentials = regexp.MustCompile(`^[^/\\:]{2,}:.*@|@(tcp|unix)\(`)

var urlOptions = []string{"socket", "tls", "tls-ca", "tls-cert", "tls-key"}

// parseURL reads what follows mysql://. The password runs to the last @, so it needs no escapes.
// No error quotes the URL: in a mistyped one, any part may be the password.
func parseURL(text, passwordFile string) (*mysql.Config, error) {
	config := mysql.NewConfig()
	at := strings.LastIndexByte(text, '@')
	user, password, _ := strings.Cut(text[:max(at, 0)], ":")
	config.User, config.Passwd = unescape(user), unescape(password)
	u, err := url.Parse("mysql://" + text[at+1:])
	if err != nil || user == "" || u.Fragment != "" {
		return nil, job.Usagef("the database's URL is not of the form %s", urlForm)
	}
	if config.DBName = strings.Trim(u.Path, "/"); config.DBName == "" {
		return nil, job.Usagef("the database's URL names no database: write %s", urlForm)
	}
	options, err := url.ParseQuery(u.RawQuery)
	known := err == nil
	for name := range options {
		known = known && slices.Contains(urlOptions, name)
	}
	if !known {
		return nil, job.Usagef("the database's URL takes only these options: %s", strings.Join(urlOptions, ", "))
	}
	if passwordFile != "" {
		content, err := os.ReadFile(passwordFile)
		if err != nil {
			return nil, fmt.Errorf("read the database's password: %w", err)
		}
		config.Passwd = strings.TrimRight(string(content), "\r\n")
	}
	host := cmp.Or(u.Hostname(), "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "3306"))
	if socket := options.Get("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	return config, setTLS(config, host, options)
}

// unescape decodes %XX. Text with any other % was not escaped, and stands as it is.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func setTLS(config *mysql.Config, host string, options url.Values) error {
	ca, cert, key := options.Get("tls-ca"), options.Get("tls-cert"), options.Get("tls-key")
	files := ca != "" || cert != "" || key != ""
	usual := "preferred"
	if files {
		usual = "true"
	} else if config.Net == "unix" || trust.IsLoopback(host) {
		usual = "false"
	}
	mode := cmp.Or(options.Get("tls"), usual)
	switch {
	case !slices.Contains([]string{"true", "skip-verify", "preferred", "false"}, mode):
		return job.Usagef("tls in the database's URL is true, skip-verify, preferred or false")
	case ca != "" && mode != "true", files && mode == "false":
		return job.Usagef("tls=%s would ignore a certificate that the database's URL names: use tls=true", mode)
	case mode == "false":
		return nil
	}
	config.AllowFallbackToPlaintext = mode == "preferred"
	config.TLS = &tls.Config{ServerName: host, InsecureSkipVerify: mode != "true"}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("read tls-ca: %w", err)
		}
		config.TLS.RootCAs = x509.NewCertPool()
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return job.Usagef("tls-ca: %s holds no PEM certificate", ca)
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("read tls-cert and tls-key: %w", err)
		}
		config.TLS.Certificates = []tls.Certificate{pair}
	}
	return nil
}
