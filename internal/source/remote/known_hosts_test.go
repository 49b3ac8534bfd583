package remote

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/towline/towline/internal/job"
)

func TestDamagedKnownHostsLinesArePassedOver(t *testing.T) {
	s := startSFTP(t)
	_, impostor := newKey()
	known := string(must(os.ReadFile(filepath.Join(s.home, ".ssh", "known_hosts"))))
	damaged := "# hosts\nexample.com ssh-ed25519 AAAAC3Nz\nold.example.com 1024 35 1234\n" +
		knownhosts.Line([]string{"|1|cut"}, impostor.PublicKey()) + "\n"
	fetch := func(rest string) ([]byte, error) {
		return fetchAll(t, s.url("ann:right", "a.csv"), job.Remote{KnownHosts: s.write("hosts", []byte(damaged+rest))},
			eager)
	}
	got, err := fetch(known)
	wantFile(t, got, err)
	_, err = fetch("")
	wantError(t, err, "hosts (whose line 2 is damaged)")
	_, err = fetch(knownhosts.Line([]string{s.address}, impostor.PublicKey()))
	wantError(t, err, "is not the one in "+filepath.Join(s.home, "hosts")+":5")
	_, err = fetch(known + "\n@revoked " + known)
	wantError(t, err, "revoked")
	_, err = fetchAll(t, s.url("ann:right", "a.csv"), job.Remote{KnownHosts: filepath.Join(s.home, "none")}, eager)
	wantError(t, err, "reading the known hosts")
}
