package mysql

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/towline/towline/internal/db"

	"github.com/towline/towline/internal/testkit"
)

func TestEveryRouteLeadsToOneIdentity(t *testing.T) {
	cert, key := testkit.Certificate(t)
	d := testkit.StartServer(t, "mariadb", "--ssl-cert="+cert, "--ssl-key="+key, "--ssl-ca="+cert).NewDatabase(t)
	identities := map[string]bool{}
	for options, encrypted := range map[string]bool{
		"": false, "?tls=preferred": true, "?tls=skip-verify": true, "?tls-ca=" + cert: true,
		"?tls-ca=" + cert + "&tls-cert=" + cert + "&tls-key=" + key: true,
		"?socket=" + d.Value(t, "SELECT @@socket"):                  false,
	} {
		database := open(t, db.Options{URL: d.URL + options})
		server, err := database.Server(t.Context())
		var name, cipher string
		if err == nil {
			err = database.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher)
		}
		if identities[server.Identity] = true; err != nil || (cipher != "") != encrypted {
			t.Errorf("%s: cipher %q, %v", options, cipher, err)
		}
	}
	if len(identities) != 1 {
		t.Errorf("identities: %v", identities)
	}
	_, err := open(t, db.Options{URL: d.URL + "?tls=true"}).Server(t.Context())
	if err == nil || !strings.Contains(err.Error(), "tls-ca=FILE") || db.Classify(err) != db.Stop {
		t.Errorf("an unknown authority: %v", err)
	}
}

func TestVerifyCATakesTheCertificateThatMySQLMakes(t *testing.T) {
	t.Parallel()
	d := testkit.StartServer(t, testkit.MySQL).NewDatabase(t)
	own := filepath.Join(d.Value(t, "SELECT @@datadir"), "ca.pem")
	other, _ := testkit.Certificate(t)
	for options, refusal := range map[string]string{
		"?tls=verify-ca&tls-ca=" + own:   "",
		"?tls-ca=" + own:                 "tls=verify-ca",
		"?tls=verify-ca&tls-ca=" + other: "unknown authority",
	} {
		_, err := open(t, db.Options{URL: d.URL + options}).Server(t.Context())
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", options, err, refusal)
		}
	}
}

func TestCleartextLoginWithATokenThatIsRenewed(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.MariaDB)
	file := filepath.Join(t.TempDir(), "token")
	var valid atomic.Value
	renew := func(token string) {
		valid.Store(token)
		if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	gateway := testkit.Gateway{Login: func(password string) bool { return password == valid.Load() }}
	gateway.Cert, gateway.Key = testkit.Certificate(t)
	url := gateway.Start(t, d.URL) + "?tls-ca=" + gateway.Cert
	renew("db:3306/?Action=connect&X-Amz-Credential=a%2Fb&X-Amz-Security-Token=" + strings.Repeat("x", 1500))

	_, err := open(t, db.Options{URL: url, PasswordFile: file}).Server(t.Context())
	if err == nil || !strings.Contains(err.Error(), "cleartext=true") {
		t.Errorf("without the option: %v", err)
	}
	database := open(t, db.Options{URL: url + "&cleartext=true", PasswordFile: file})
	if _, err := database.Server(t.Context()); err != nil {
		t.Fatal(err)
	}
	renew("the next token")
	begin(t, database, "DO 1")
	if err := os.Truncate(file, 0); err != nil { // as while it is being written
		t.Fatal(err)
	}
	begin(t, database, "DO 1")
}

func TestUnsafeTLSOptionsAreRefused(t *testing.T) {
	for _, options := range []string{
		"cleartext=true&tls=false", "cleartext=true&tls=preferred", "cleartext=true&tls=skip-verify",
		"cleartext=yes", "tls=verify-ca",
	} {
		if _, err := parseURL("app@127.0.0.1/shop?"+options, false); err == nil {
			t.Errorf("%s was taken", options)
		}
	}
	config, err := parseURL("app@127.0.0.1/shop?cleartext=true", false)
	if err != nil || config.TLS == nil || config.TLS.InsecureSkipVerify || config.AllowFallbackToPlaintext {
		t.Errorf("cleartext=true alone gives %+v, %v", config, err)
	}
}
