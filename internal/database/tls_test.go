package database

import (
	"strings"
	"testing"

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
