package bus

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/testkit"
)

func readJoin(t *testing.T, path string) joinFile {
	t.Helper()
	file, err := readJoinFile(path)
	must(t, err)
	return file
}

func TestTheServerIsPrivateByDefault(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "new")
	path := filepath.Join(folder, "join")
	s := serve(t, ServerOptions{JoinFile: path})
	if address := s.nats.Addr().String(); !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("listens on %s", address)
	}
	for name, want := range map[string]os.FileMode{path: 0o600, folder: 0o700} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
	_, err := Connect(t.Context(), Options{URL: readJoin(t, path).URLs[0]}, zerolog.Nop())
	wantError(t, err, "use --join")
}

func TestWorkersFollowAResumedJob(t *testing.T) {
	t.Parallel()
	path := write(t, "")
	first := serve(t, ServerOptions{Listen: testkit.FreeAddress(t), JoinFile: path})
	before, worker := readJoin(t, path), connect(t, Options{JoinFile: path})
	resumed, moved := listen(t, worker, "resumed"), listen(t, worker, "moved")
	first.Close()

	second := serve(t, ServerOptions{JoinFile: path})
	if after := readJoin(t, path); after.Token != before.Token || after.Listen != before.Listen {
		t.Errorf("the token or the address changed: %s, then %s", before.Listen, after.Listen)
	}
	reaches(t, inProcess(t, second), "resumed", resumed)

	third := serve(t, ServerOptions{JoinFile: path}) // the second still has the port
	second.Close()
	reaches(t, inProcess(t, third), "moved", moved)
}

func TestTheJoinFilePinsTheCertificate(t *testing.T) {
	t.Parallel()
	secure := func(file *joinFile, path string) *Server {
		s, err := start(endpoint{host: loopbackHost}, true, file, zerolog.Nop())
		must(t, err)
		t.Cleanup(s.Shutdown)
		must(t, file.write(path))
		return &Server{nats: s, token: file.Token}
	}
	path := write(t, "")
	plain := serve(t, ServerOptions{JoinFile: path})
	messages := listen(t, connect(t, Options{JoinFile: path}), "a")
	plain.Close()

	file := readJoin(t, path)
	reaches(t, inProcess(t, secure(&file, path)), "a", messages)
	again := readJoin(t, path)
	if secure(&again, path); again.CA != file.CA || file.CA == "" {
		t.Error("the certificate was not kept")
	}

	impostor := joinFile{access: access{Token: file.Token}}
	secure(&impostor, write(t, ""))
	file.URLs = impostor.URLs
	must(t, file.write(path))
	_, err := Connect(t.Context(), Options{JoinFile: path}, zerolog.Nop())
	wantError(t, err, "certificate that is not trusted")
}

func TestWhereTheServerListens(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ asked, remembered, want string }{
		{"", "", "127.0.0.1:0"},
		{"", "127.0.0.1:5000", "127.0.0.1:5000 127.0.0.1:0"},
		{"", "10.0.0.5:5000", "10.0.0.5:5000+tls 10.0.0.5:0+tls 127.0.0.1:0"},
		{":4222", "127.0.0.1:5000", "0.0.0.0:4222+tls"},
		{"0.0.0.0", "127.0.0.1:5000", "0.0.0.0:5000+tls 0.0.0.0:0+tls"},
		{"box.example:4222", "", "box.example:4222+tls"},
		{"[::]:4222", "", "[::]:4222+tls"},
		{"[::1]", "", "[::1]:0"},
		{"localhost:4222", "", "localhost:4222"},
		{"4222", "", ""},
		{"box:http", "", ""},
		{"nats://box:4222", "", ""},
	} {
		choices, err := endpoints(c.asked, c.remembered)
		var got []string
		for _, at := range choices {
			got = append(got, at.String()+map[bool]string{false: "+tls"}[at.loopback()])
		}
		if (err != nil) != (c.want == "") || err == nil && strings.Join(got, " ") != c.want {
			t.Errorf("--listen %q after %q: %v, %v; want %s", c.asked, c.remembered, got, err, c.want)
		}
	}

	var addresses []net.Addr
	for _, ip := range []string{"127.0.0.1", "::1", "fe80::1", "fd00::5", "169.254.1.1", "10.0.0.5"} {
		addresses = append(addresses, &net.IPNet{IP: net.ParseIP(ip)})
	}
	if got := routable(addresses); !slices.Equal(got, []string{"10.0.0.5", "fd00::5", "127.0.0.1"}) {
		t.Errorf("offers other machines %v", got)
	}
}

func TestServeRefusesABusyPortAndSomebodysFile(t *testing.T) {
	t.Parallel()
	busy := serve(t, ServerOptions{}).nats.Addr().String()
	_, err := Serve(ServerOptions{Listen: busy}, zerolog.Nop())
	wantError(t, err, "cannot listen on "+busy+": bind: address already in use")

	path := write(t, "sku,price\n")
	_, err = Serve(ServerOptions{JoinFile: path}, zerolog.Nop())
	wantError(t, err, "not a join file")
	wantError(t, WriteJoinFile(path, Options{URL: busy}), "not a join file")
	if content, _ := os.ReadFile(path); string(content) != "sku,price\n" {
		t.Errorf("the file now holds %q", content)
	}
}

func TestServeDoesNotAdoptTheTokenOfTheUsersNATS(t *testing.T) {
	t.Parallel()
	path := write(t, "")
	must(t, WriteJoinFile(path, Options{URL: "127.0.0.1:1", Token: secret}))
	serve(t, ServerOptions{JoinFile: path})
	if readJoin(t, path).Token == secret {
		t.Error("the token was kept")
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	path := write(b, "")
	b.ReportAllocs()
	for b.Loop() {
		s, err := Serve(ServerOptions{JoinFile: path}, zerolog.Nop())
		must(b, err)
		c, err := s.Connect()
		must(b, err)
		c.Close()
		s.Close()
	}
}
