//go:build unix

package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func startFTP(t *testing.T, settings ...string) *testkit.FTP {
	s := testkit.StartFTP(t, settings...)
	if err := os.WriteFile(filepath.Join(s.Home, "a.csv"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFTP(t *testing.T) {
	s := startFTP(t)
	for _, path := range []string{"a.csv", s.Home + "/a.csv"} {
		got, err := fetchAll(t, s.URL("ftp", path), job.Remote{}, eager)
		wantFile(t, got, err)
	}
	writeTree(t, filepath.Join(s.Home, "tree"))
	checkGlobs(t, func(pattern string) string { return s.URL("ftp", "tree/"+escaped(pattern)) })

	for address, want := range map[string]string{
		s.URL("ftp", "b.csv"):                      "no such file",
		s.URL("ftp", "tree"):                       "it is a folder",
		s.URL("ftp", "none/*.csv"):                 "no folder /none/",
		s.URL("ftp", "a.csv%0D%0ADELE%20a.csv"):    "command",
		s.URL("ftps", "a.csv"):                     "refuses TLS",
		"ftp://ftp:SECRET@" + s.Address + "/a.csv": "does not let ftp in",
	} {
		_, err := fetchAll(t, address, job.Remote{}, eager)
		if wantError(t, err, want); strings.Contains(err.Error(), "tried") {
			t.Errorf("it was tried again: %v", err)
		}
	}
}

func TestFTPS(t *testing.T) {
	for name, setting := range map[string]string{
		"explicit": "implicit_ssl=NO", "implicit": "implicit_ssl=YES", "TLS 1.2": "implicit_ssl=NO",
	} {
		t.Run(name, func(t *testing.T) {
			s := startFTP(t, "ssl_enable=YES", setting)
			f := must(find(t.Context(), s.URL("ftps", "a.csv"), job.Remote{}, isDotted, eager))[0]
			server := f.server.(*ftpServer)
			server.implicit = name == "implicit" // a test cannot have port 990
			if name == "TLS 1.2" {               // which resumes sessions in another way
				server.tls.MaxVersion = tls.VersionTLS12
			}
			_, err := readAll(t, f)
			wantError(t, err, "to trust a private authority")

			server.tls.RootCAs = x509.NewCertPool()
			server.tls.RootCAs.AppendCertsFromPEM(must(os.ReadFile(s.Cert)))
			got, err := readAll(t, f)
			wantFile(t, got, err)

			writeTree(t, s.Home)
			if err := cmp.Or(os.Mkdir(filepath.Join(s.Home, "out/empty"), 0o750),
				os.Truncate(filepath.Join(s.Home, "a.csv"), 0)); err != nil {
				t.Fatal(err)
			}
			if entries := must(list(t.Context(), server, pattern{"/out/", isDotted}, eager)); len(entries) != 6 {
				t.Errorf("it lists %v", entries)
			}
			if empty := must(readAll(t, f)); len(empty) > 0 {
				t.Errorf("an empty file has %d bytes", len(empty))
			}
		})
	}
}

func TestFTPThatWantsTLSSaysSo(t *testing.T) {
	_, err := fetchAll(t, startFTP(t, "ssl_enable=YES").URL("ftp", "a.csv"), job.Remote{}, eager)
	wantError(t, err, "ftps://")
}

func TestFTPGoesOnAfterACut(t *testing.T) {
	body, _, err := open(t.Context(), startFTP(t).URL("ftp", "a.csv"), job.Remote{}, eager)
	start := make([]byte, 1000)
	if err == nil {
		_, err = io.ReadFull(body, start)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	// The data ends early, and as cleanly as a whole file does.
	d := body.(*download)
	d.stream = io.LimitReader(d.stream, 10)
	rest, err := io.ReadAll(body)
	wantFile(t, append(start, rest...), err)
}

func TestFTPFileThatIsWrittenMeanwhileIsAnError(t *testing.T) {
	s := startFTP(t)
	body, _, err := open(t.Context(), s.URL("ftp", "a.csv"), job.Remote{}, eager)
	if err = cmp.Or(err, os.WriteFile(filepath.Join(s.Home, "a.csv"), numbered(300_001), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	_, err = io.ReadAll(body)
	wantError(t, err, "changed on the server")
}
