package bus

import (
	"context"
	"errors"
	"net"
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

func TestASilentAddressDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	_, stranger := usersNATS(t, &server.Options{Authorization: "another"})
	_, address := usersNATS(t, &server.Options{Authorization: secret})
	c := connect(t, Options{URL: strings.Join([]string{silent.Addr().String(), testkit.FreeAddress(t), stranger, address}, ", "), Token: secret})
	reaches(t, c, "a", listen(t, c, "a"))
}

func TestAClusterOutlivesTheOnlyServerNamed(t *testing.T) {
	t.Parallel()
	cluster := server.ClusterOpts{Name: "test", Host: loopbackHost, Port: server.RANDOM_PORT}
	first, named := usersNATS(t, &server.Options{Cluster: cluster, Authorization: secret})
	testkit.Eventually(t, "the cluster's port", func() bool { return first.ClusterAddr() != nil })
	_, other := usersNATS(t, &server.Options{Cluster: cluster, Authorization: secret, Routes: server.RoutesFromStr("nats://" + first.ClusterAddr().String())})
	c := connect(t, Options{URL: secret + "@" + named})
	messages := listen(t, c, "a")
	testkit.Eventually(t, "news of the other server", func() bool { return len(c.link.Load().DiscoveredServers()) > 0 })
	first.Shutdown()
	reaches(t, connect(t, Options{URL: other, Token: secret}), "a", messages)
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
	_, address := usersNATS(t, &server.Options{Users: []*server.User{{Username: "u", Password: secret, Permissions: only}}})
	c := connect(t, Options{URL: "u:" + secret + "@" + address})
	must(t, c.Publish("towline.a"))
	wantError(t, next(t, c.Failed()), "towline.>")
}

func TestAStrangerOnAWorkersOwnMachineIsNoRefusal(t *testing.T) {
	t.Parallel()
	const remote, local = "nats://10.0.0.5:4222", "nats://127.0.0.1:4222"
	a := access{URLs: []string{remote, local}, joinFile: "job.join"}
	must(t, a.refusal(map[string]error{remote: nats.ErrNoServers, local: nats.ErrAuthorization}))
	wantError(t, a.refusal(map[string]error{remote: nats.ErrAuthorization, local: nats.ErrNoServers}), "job.join may be out of date")
}
