package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

const (
	// networkVariable marks the process in which a test runs apart, and says what its network is made of.
	networkVariable     = "TOWLINE_TEST_NETWORK"
	namespaces, proxies = "namespaces", "proxies"
	// hub is the first machine's address, on a bridge within the test's own namespace.
	hub = "10.9.0.1"
)

// network is a test's machines. Where the system allows no namespaces, they share loopback and
// reach each other through proxies.
type network struct {
	*desk
	real     bool
	machines int
}

// onNetwork runs f in a process of its own, within a network namespace of its own. That starts at
// once, so that a test which mostly waits does so beside the others.
func onNetwork(t *testing.T, f func(n *network)) {
	if kind := os.Getenv(networkVariable); kind != "" {
		t.Log("machines are " + kind)
		n := &network{desk: &desk{Shell: testkit.NewShell(t), t: t}, real: kind == namespaces}
		if n.real {
			n.ip("ip link set lo up; ip link add name hub type bridge; ip addr add %s/24 dev hub; ip link set hub up",
				hub)
		}
		f(n)
		return
	}
	testkit.Programs(t)
	command, kind := []string{os.Args[0], "-test.v", "-test.run=^" + t.Name() + "$"}, proxies
	for _, unshare := range []string{"unshare --net", "unshare --net --map-root-user"} {
		if exec.Command("sh", "-c",
			unshare+" sh -c 'ip link add name hub type bridge && ip link add type veth'").Run() == nil {
			command, kind = append(words(unshare), command...), namespaces
			break
		}
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), networkVariable+"="+kind)
	p := testkit.Start(t, cmd)
	p.Patience *= 3
	t.Parallel()
	t.Log(p.Expect(0).Stdout())
}

func (n *network) ip(format string, args ...any) {
	n.t.Helper()
	n.Run("sh", "-ec", fmt.Sprintf(format, args...)).Expect(0)
}

// machine is another computer, which has a copy of a join file and nothing else.
type machine struct {
	*network
	enter   []string // runs a command on it
	port    string   // its link at the bridge
	proxies []*testkit.Proxy
}

func (n *network) machine() *machine {
	m := &machine{network: n}
	if !n.real {
		return m
	}
	n.machines++
	holder := n.Start("unshare", "--net", "sh", "-c", "echo apart; exec sleep infinity")
	holder.WaitFor("apart")
	m.enter, m.port = []string{"nsenter", "--net", "--target", fmt.Sprint(holder.Pid())}, fmt.Sprint("port", n.machines)
	n.ip("ip link add name %s type veth peer name eth0 netns %d; ip link set %[1]s master hub up", m.port, holder.Pid())
	n.ip("%s sh -ec 'ip link set lo up; ip addr add 10.9.0.%d/24 dev eth0; ip link set eth0 up'",
		strings.Join(m.enter, " "), 1+n.machines)
	return m
}

// route returns the address by which the machine reaches a port of the first one.
func (m *machine) route(addr string) string {
	_, port, err := net.SplitHostPort(addr)
	must(m.t, err)
	if m.real {
		return hub + ":" + port
	}
	proxy := testkit.NewProxy(m.t, "tcp://127.0.0.1:"+port)
	m.proxies = append(m.proxies, proxy)
	return proxy.Addr
}

// start starts a program with a copy of the join file, in which changes replace fields.
func (m *machine) start(join string, changes map[string]any, program string, args ...string) *testkit.Process {
	var file map[string]any
	must(m.t, json.Unmarshal([]byte(read(m.t, join)), &file))
	if !m.real {
		file["urls"] = []string{"nats://" + m.route(file["listen"].(string))}
	}
	maps.Copy(file, changes)
	content, err := json.Marshal(file)
	must(m.t, err)
	shell := testkit.NewShell(m.t)
	command := append(m.enter, filepath.Join(testkit.Programs(m.t), program), "--join",
		shell.Write("job.join", string(content)))
	return shell.Start(command[0], append(command[1:], args...)...)
}

// cut drops the machine's packets, and tells neither side.
func (m *machine) cut() (heal func()) {
	if m.real {
		m.ip("ip link set %s nomaster", m.port)
		return func() { m.ip("ip link set %s master hub", m.port) }
	}
	for _, proxy := range m.proxies {
		proxy.BlackHole()
	}
	return func() {
		for _, proxy := range m.proxies {
			proxy.Heal()
		}
	}
}

// everywhere is the host that takes other machines' connections. Without a namespace, it is
// loopback under a name that the streamer does not know as such, and so still turns on TLS.
func (n *network) everywhere() string {
	if n.real {
		return "0.0.0.0"
	}
	return "LOCALHOST"
}

func TestALoopbackJobResumesForOtherMachines(t *testing.T) {
	onNetwork(t, func(n *network) {
		n.db = testkit.NewDatabase(t, testkit.SQLite)
		text := someLines(1, 50_000)
		n.Write("a.txt", text)
		streamer := n.start(words("a.txt --workers 0 --rate 100")...)
		join := printedJoinFile(streamer)
		near := n.Start("worker", "--join", join)
		n.awaitRows(streamer, 1)
		if addr, pinned := listeningAt(t, join); !strings.HasPrefix(addr, "127.0.0.1:") || pinned {
			t.Fatalf("a job began on %s", addr)
		}
		streamer.Signal(syscall.SIGTERM)
		streamer.Expect(130)

		listen := []string{"a.txt", "--workers", "0", "--listen", n.everywhere(), "--log-level", "debug"}
		streamer = n.start(append(listen, "--rate", "100")...)
		streamer.WaitFor("with TLS")
		n.awaitRows(streamer, n.landed()+1) // the attached worker came back by itself
		leave(near)
		streamer.Signal(syscall.SIGTERM)
		streamer.Expect(130)

		landed := n.landed()
		streamer = n.start(listen...)
		streamer.WaitFor("with TLS")
		var secrets struct{ Token, ServerKey string }
		must(t, json.Unmarshal([]byte(read(t, join)), &secrets))
		stranger, _ := testkit.Certificate(t)
		far, all := n.machine(), []*testkit.Process{streamer, near}
		for _, c := range []struct{ field, value, message string }{
			{"token", "", "refused the token"},
			{"token", secret, "refused the token"},
			{"ca", read(t, stranger), "certificate that is not trusted"},
		} {
			refused := far.start(join, map[string]any{c.field: c.value}, "worker", "--log-level", "debug").Expect(1)
			mustSay(t, refused, c.message, "copy it again")
			all = append(all, refused)
		}
		n.expect("SELECT COUNT(*) FROM weights", fmt.Sprint(landed))

		all = append(all, far.start(join, nil, "worker", "--log-level", "debug"))
		streamer.Expect(0)
		checkWeights(t, n.db, map[string]string{"a.txt": text})
		keepSecrets(t, all, secret, secrets.Token, longestLine(secrets.ServerKey))
	})
}

func TestMachinesCutOffForAMinuteChangeNothing(t *testing.T) {
	onNetwork(t, func(n *network) {
		var flags []string
		if n.real {
			flags = []string{"--bind-address=127.0.0.1," + hub}
		}
		server := testkit.StartServer(t, testkit.MySQL, flags...)
		n.db = server.NewDatabase(t)
		n.db.Run(t, "CREATE USER far", "GRANT ALL ON *.* TO far")
		job := n.tap("--workers", "0", "--writers", "0", "--listen", n.everywhere())
		join := printedJoinFile(job.Process)
		working, writing := n.machine(), n.machine()
		working.start(join, nil, "worker")
		writing.start(join, nil, "writer", "--db", "mysql://far@"+writing.route(server.Addr)+"/"+n.db.Name)
		job.flows()

		// The writer is cut off within a transaction, and the worker with results that are not committed.
		release := n.hold()
		job.WaitUntil("the writer to wait in its transaction", func() bool {
			time.Sleep(200 * time.Millisecond) // the server renews this table only after a pause
			return n.db.Value(t,
				"SELECT COUNT(*) FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'") != "0"
		})
		healWorking, healWriting := working.cut(), writing.cut()
		minute := time.After(time.Minute)
		release()
		worker, writer := n.Start("worker", "--join", join), n.Start("writer", "--join", join, "--db", n.db.URL)
		job.flows()

		<-minute
		healWorking()
		healWriting()
		job.flows()
		leave(worker, writer)
		job.flows()
		job.finish()
	})
}
