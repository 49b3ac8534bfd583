package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// secret is in every token and password below, right or wrong.
const secret = "s3cret"

// keepSecrets fails if a process said any of some texts.
func keepSecrets(t *testing.T, processes []*testkit.Process, texts ...string) {
	t.Helper()
	for _, p := range processes {
		for _, text := range texts {
			mustNotSay(t, p, text)
		}
	}
}

// longestLine is the part of a key or credentials file that must never be shown.
func longestLine(text string) string {
	return slices.MaxFunc(strings.Split(text, "\n"), func(a, b string) int { return len(a) - len(b) })
}

func TestYourOwnNATSTakesOnlyTheRightCredentials(t *testing.T) {
	t.Parallel()
	cert, key := testkit.Certificate(t)
	otherCert, otherKey := testkit.Certificate(t)
	operator, creds := testkit.Operator(t)
	_, otherCreds := testkit.Operator(t)
	mutual := func(ca, cert, key string) string {
		return fmt.Sprintf("--nats-ca %s --nats-cert %s --nats-key %s", ca, cert, key)
	}
	for name, c := range map[string]struct {
		server, right string
		wrong         map[string]string // flags, and what they are told
	}{
		"token": {"--auth right-" + secret, "--nats-token right-" + secret, map[string]string{
			"": "wants credentials, and none were given", "--nats-token wrong-" + secret: "refused the token",
		}},
		"credentials": {"--config " + operator, "--nats-creds " + creds, map[string]string{
			"": "wants credentials, and none were given", "--nats-creds " +
				otherCreds: "refused the token or credentials",
		}},
		"TLS": {fmt.Sprintf("--tlsverify --tlscacert %s --tlscert %[1]s --tlskey %s", cert, key),
			mutual(cert, cert, key), map[string]string{
				mutual(otherCert, cert, key): "certificate that is not trusted", mutual(cert, otherCert,
					otherKey): "check --nats-cert",
			}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			cluster := &cluster{desk: d, nats: testkit.StartNATS(t, words(c.server)...)}
			d.Env = append(d.Env, "TOWLINE_LOG_LEVEL=debug")
			text := someLines(1, 100)
			d.Write("a.txt", text)
			streamer := cluster.streamer(words("a.txt " + c.right)...)
			// The join file carries the credentials to the writer.
			all := []*testkit.Process{streamer,
				d.Start("writer", "--join", printedJoinFile(streamer), "--db", d.db.URL)}
			for flags, message := range c.wrong {
				refused := cluster.worker(words(flags)...).Expect(1)
				mustSay(t, refused, message)
				all = append(all, refused)
			}
			streamer.WaitFor("no workers")
			d.expect("SELECT COUNT(*) FROM weights", "0")

			all = append(all, cluster.worker(words(c.right)...))
			streamer.Expect(0)
			checkWeights(t, d.db, map[string]string{"a.txt": text})
			keepSecrets(t, all, secret, longestLine(read(t, key)), longestLine(read(t, creds)),
				longestLine(read(t, otherCreds)))
		})
	}
}

func TestMySQLByTLSSocketAndPasswordFile(t *testing.T) {
	t.Parallel()
	cert, key := testkit.Certificate(t)
	otherCert, _ := testkit.Certificate(t)
	server := testkit.StartServer(t, testkit.MySQLInsert, "--ssl-ca="+cert, "--ssl-cert="+cert, "--ssl-key="+key)
	c := newCluster(t, server.NewDatabase(t))
	c.Env = append(c.Env, "TOWLINE_LOG_LEVEL=debug")
	c.db.Run(t, "CREATE USER remote IDENTIFIED BY 'p@ss/"+secret+"' REQUIRE X509",
		"CREATE USER near IDENTIFIED BY 'p@ss/"+secret+"'",
		"GRANT ALL ON "+c.db.Name+".* TO remote, near")
	c.Write("password", "p@ss/"+secret+"\n")
	tls := func(password, ca string) string {
		return fmt.Sprintf("mysql://remote%s@%s/%s?tls-ca=%s&tls-cert=%s&tls-key=%s", password, server.Addr, c.db.Name,
			ca, cert, key)
	}
	all := []*testkit.Process{c.worker()}
	for url, message := range map[string]string{tls(":wrong-"+secret, cert): "password",
		tls(":p@ss/"+secret, otherCert): "certificate"} {
		refused := c.writer(url).Expect(1)
		mustSay(t, refused, message)
		all = append(all, refused)
	}

	files := map[string]string{}
	for name, flags := range map[string]string{
		"tls":    tls(":p@ss/"+secret, cert),
		"file":   tls("", cert) + " --db-password-file password",
		"socket": fmt.Sprintf("mysql://near@/%s?socket=%s --db-password-file password", c.db.Name, server.Socket),
	} {
		files[name] = someLines(1, 100)
		c.Write(name, files[name])
		writer := c.Start("writer", words("--nats "+c.nats.URL+" --db "+flags)...)
		all = append(all, writer, c.streamer(name).Expect(0))
		leave(writer)
	}
	checkWeights(t, c.db, files)
	keepSecrets(t, all, secret, longestLine(read(t, key)))
}
