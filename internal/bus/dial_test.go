package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/testkit"
)

// logLines is a log that a test can wait on.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestADeadLinkIsNoticedAndNothingIsReplayed(t *testing.T) {
	t.Parallel()
	_, address := usersNATS(t, &server.Options{})
	proxy := testkit.NewProxy(t, "nats://"+address)
	near, far := connect(t, Options{URL: address}), connect(t, Options{URL: proxy.URL})
	toNear, early := listen(t, near, "near"), listen(t, far, "early")

	proxy.BlackHole()
	filler := make([]byte, maxWhole)
	testkit.Eventually(t, "the link to be given up", func() bool {
		for range 16 { // fills every buffer, so that a write is stuck too
			must(t, far.Publish("filler", filler))
		}
		return !far.Connected()
	})
	must(t, far.Publish("near", []byte("stale")))
	if err := far.Flush(t.Context()); !errors.Is(err, ErrDisconnected) {
		t.Errorf("Flush while disconnected: %v", err)
	}
	late := make(chan []byte, 1000)
	_, err := far.Subscribe("late", func(_ string, data []byte) { late <- data })
	must(t, err)
	proxy.Cut()
	proxy.Heal()

	reaches(t, far, "near", toNear)
	reaches(t, near, "early", early)
	reaches(t, near, "late", late)
}

func TestBadAddressesDoNotHideAGoodOne(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	_, stranger := usersNATS(t, &server.Options{Authorization: "another"})
	_, address := usersNATS(t, &server.Options{Authorization: secret})
	c := connect(t, Options{URL: strings.Join([]string{silent.Addr().String(), testkit.FreeAddress(t), stranger,
		address}, ", "), Token: secret})
	reaches(t, c, "a", listen(t, c, "a"))
}

func TestAClusterOutlivesTheOnlyServerNamed(t *testing.T) {
	t.Parallel()
	cluster := server.ClusterOpts{Name: "test", Host: loopbackHost, Port: server.RANDOM_PORT}
	first, named := usersNATS(t, &server.Options{Cluster: cluster, Authorization: secret})
	testkit.Eventually(t, "the cluster's port", func() bool { return first.ClusterAddr() != nil })
	_, other := usersNATS(t, &server.Options{Cluster: cluster, Authorization: secret,
		Routes: server.RoutesFromStr("nats://" + first.ClusterAddr().String())})
	c := connect(t, Options{URL: secret + "@" + named})
	messages := listen(t, c, "a")
	testkit.Eventually(t, "news of the other server", func() bool { return len(c.link.Load().DiscoveredServers()) > 0 })
	first.Shutdown()
	reaches(t, connect(t, Options{URL: other, Token: secret}), "a", messages)
}

// namedTLS returns the file of a certificate for localhost and no address, and a server's settings that show it.
func namedTLS(t *testing.T) (cert string, config *tls.Config) {
	t.Helper()
	cert, key := testkit.Certificate(t, "localhost")
	config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key})
	must(t, err)
	return cert, config
}

func TestAClusterWhoseCertificatesHaveOnlyANameOutlivesAServer(t *testing.T) {
	t.Parallel()
	for _, handshakeFirst := range []bool{false, true} {
		cert, config := namedTLS(t)
		start := func(routes []*url.URL) (*server.Server, Options) {
			s, address := usersNATS(t, &server.Options{
				Cluster: server.ClusterOpts{Name: "test", Host: loopbackHost, Port: server.RANDOM_PORT}, Routes: routes,
				TLSConfig: config, TLSHandshakeFirst: handshakeFirst,
			})
			return s, Options{URL: "tls://" + strings.Replace(address, loopbackHost, "localhost", 1), CA: cert}
		}
		first, named := start(nil)
		testkit.Eventually(t, "the cluster's port", func() bool { return first.ClusterAddr() != nil })
		_, other := start(server.RoutesFromStr("nats://" + first.ClusterAddr().String()))
		c := connect(t, named)
		messages := listen(t, c, "a")
		testkit.Eventually(t, "news of the other server", func() bool {
			return len(c.link.Load().DiscoveredServers()) > 0
		})
		first.Shutdown()
		reaches(t, connect(t, other), "a", messages)
	}
}

func TestAServerThatWantsTLSFirstIsExplained(t *testing.T) {
	t.Parallel()
	_, config := namedTLS(t)
	_, address := usersNATS(t, &server.Options{TLSConfig: config, TLSHandshakeFirst: true})
	_, err := (&dialer{options: Options{URL: address}}).dial(t.Context())
	wantError(t, err, "needs a tls:// URL")
	_, err = Connect(t.Context(), Options{URL: "tls://" + address}, zerolog.Nop())
	wantError(t, err, "certificate that is not trusted")
}

func TestConnectWaitsForAJoinFileAndSaysSo(t *testing.T) {
	t.Parallel()
	path, log, connected := filepath.Join(t.TempDir(), "join"), make(logLines, 10), make(chan error, 1)
	go func() {
		c, err := Connect(t.Context(), Options{JoinFile: path}, zerolog.New(log))
		if err == nil {
			c.Close()
		}
		connected <- err
	}()
	if line := next(t, log); !strings.Contains(line, "no join file yet") {
		t.Errorf("logged %s", line)
	}
	serve(t, ServerOptions{JoinFile: path})
	must(t, next(t, connected))
}

func TestWaitingForAServerLogsNoSecretAndCanBeStopped(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address, log, ended := testkit.FreeAddress(t), make(logLines, 10), make(chan error, 1)
	go func() {
		_, err := Connect(ctx, Options{URL: "nats://" + secret + "@" + address}, zerolog.New(log))
		ended <- err
	}()
	if line := next(t, log); !strings.Contains(line, address) || strings.Contains(line, secret) {
		t.Errorf("logged %s", line)
	}
	cancel()
	wantError(t, next(t, ended), "canceled")
}

func TestLastingRefusalFails(t *testing.T) {
	t.Parallel()
	path := write(t, "")
	first := serve(t, ServerOptions{Listen: testkit.FreeAddress(t), JoinFile: path})
	c := connect(t, Options{JoinFile: path})
	first.Close()
	serve(t, ServerOptions{Listen: readJoin(t, path).Listen})
	wantError(t, next(t, c.Failed()), "copy it again")
}

func TestAForbiddenSubjectFails(t *testing.T) {
	t.Parallel()
	only := &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"other"}}}
	_, address := usersNATS(t,
		&server.Options{Users: []*server.User{{Username: "u", Password: secret, Permissions: only}}})
	c := connect(t, Options{URL: "u:" + secret + "@" + address})
	must(t, c.Publish("towline.a"))
	wantError(t, next(t, c.Failed()), "towline.>")
}

func TestAStrangerOnAWorkersOwnMachineIsNoRefusal(t *testing.T) {
	t.Parallel()
	const remote, local = "nats://10.0.0.5:4222", "nats://127.0.0.1:4222"
	a := access{URLs: []string{remote, local}, joinFile: "job.join"}
	must(t, a.refusal([]error{nats.ErrNoServers, nats.ErrAuthorization}))
	wantError(t, a.refusal([]error{nats.ErrAuthorization, nats.ErrNoServers}), "job.join may be out of date")
}
