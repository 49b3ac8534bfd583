package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/towline/towline/internal/testkit"
)

// awkward has the secret on each side of every character that could end a password early.
var awkward = secret + strings.Join(strings.Split(`@/:% '"?#,`, ""), secret) + secret

var awkwardInURL = strings.ReplaceAll(url.QueryEscape(awkward), "+", "%20")

func TestHelpIsNotTakenForAPassword(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", "a\n")
	d.refuse(2, words("a.txt --db mysql://nobody"), "mysql://user:password@host")
}

func TestAPasswordInTheWrongPlaceIsNotRepeated(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", "a\n")
	server := "mysql://app:" + awkward + "@" + testkit.FreeAddress(t) + "/shop"
	for _, args := range [][]string{
		{"streamer", server}, {"streamer", "run", server, "--json"}, {"streamer", "run", "a.txt",
			"--workers=" + server},
		{"streamer", "run", "app:" + awkward + "@tcp(127.0.0.1)/shop"}, {"streamer", "run", "a.txt", "--set", server},
		{"streamer", "run", "https://app:" + awkward + "@127.0.0.1/a.csv"}, {"streamer", "run",
			"sftp://app:" + awkward + "@127.0.0.1/a.csv"},
		{"streamer", "serve", server}, {"streamer", "status", server}, {"worker", "nats://" + awkward + "@127.0.0.1"},
		{"worker", "--nats", awkward + "@127.0.0.1:x"}, {"writer", "live", server},
	} {
		p := d.Run(args[0], args[1:]...)
		if mustNotSay(t, p, secret); p.Wait() == 0 {
			t.Fatalf("want a refusal from %s", p)
		}
	}
}

func TestSecretsReachNothingThatOthersSee(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	user := d.db.Name
	d.db.Run(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, strings.ReplaceAll(awkward, "'", "''")),
		fmt.Sprintf("GRANT ALL ON %s.* TO %[1]s",
			user), "CREATE TABLE items (id INT PRIMARY KEY)", "INSERT INTO items VALUES (1)")
	t.Cleanup(func() { d.db.Run(t, "DROP USER "+user) })
	_, place, _ := strings.Cut(d.db.URL, "@")
	database := "mysql://" + user + ":" + awkward + "@" + place

	server := testkit.StartNATS(t, "--user", "app", "--pass", awkward)
	bus := "nats://app:" + awkwardInURL + "@" + server.Addr
	var mu sync.Mutex
	var messages strings.Builder
	listener, err := nats.Connect(bus)
	must(t, err)
	defer listener.Close()
	_, err = listener.Subscribe(">", func(m *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(&messages, m.Subject, m.Header, string(m.Data))
	})
	must(t, err)
	must(t, listener.Flush())

	d.Write("a.csv", "id\n1\n")
	web := httptest.NewServer(http.FileServer(http.Dir(d.Dir)))
	defer web.Close()
	webHost, sftpHost := web.Listener.Addr().String(), d.serveSFTP(awkward)
	d.Env = append(d.Env, "TOWLINE_LOG_LEVEL=debug", "TOWLINE_NATS="+bus, "TOWLINE_DB="+database, "PASSWORD="+awkward,
		"KEY=key-"+secret, "PLAIN=visible")
	d.Write("feeds.yaml", fmt.Sprintf(`
defaults: {schedule: "@daily", workers: 1, known-hosts: known_hosts, table: copies, exec: "env >> env; cat"}
feeds:
  web:
    source: http://app:${PASSWORD}@%[1]s/a.csv?token=${PASSWORD}&other=${PASSWORD}
    header:
      X-Key: ${KEY}
  web-missing: {source: "http://%[4]s@%[1]s/none.csv?other=%[4]s"}
  sftp: {source: "sftp://app:%[4]s@%[2]s/~/a.csv"}
  sftp-refused: {source: "sftp://app:wrong%[4]s@%[2]s/~/a.csv"}
  query: {from: "mysql://%[5]s:${PASSWORD}@%[3]s", query: SELECT * FROM items, known-hosts: null}
  query-refused: {from: "mysql://%[5]s:wrong%[4]s@%[3]s", query: SELECT 1, known-hosts: null}
  replica-refused: {source: a.csv, replica: "mysql://%[5]s:${PASSWORD}@%[3]s"}
  misplaced: {source: "mysql://%[5]s:%[4]s@%[3]s"}
  program: {source: a.csv, exec: "TOKEN=${OWN} API_KEY=s3cret cat"}
`, webHost, sftpHost, place, awkwardInURL, user))
	d.Env = append(d.Env, "OWN=own-S3CRET")
	addr := testkit.FreeAddress(t)
	serve := d.Start("streamer", "serve", "feeds.yaml", "--http", addr)
	serve.WaitFor("serving http")
	seen := map[string]string{}
	serve.WaitUntil("each feed to end", func() bool {
		seen["metrics"] = testkit.Get(t, addr, "/metrics")
		return strings.Count(seen["metrics"], "towline_feed_last_success_timestamp_seconds{") == 4 &&
			strings.Count(seen["metrics"], "towline_feed_failures{") == 9 &&
			strings.Count(serve.Stderr(), "failures=1") == 5
	})
	seen["page"] = testkit.Get(t, addr, "/board.json")
	serve.Interrupt()
	seen["log"] = serve.Expect(0).Output()

	// With no workers it waits, and so ends with the command that resumes it.
	run := d.Start("streamer", "run", "http://"+awkwardInURL+"@"+webHost+"/a.csv?other="+awkwardInURL, "--json", "--db",
		database,
		"--nats=app:"+awkwardInURL+"@"+server.Addr, "--header", "X-Key: "+awkward, "--http-token", awkward)
	run.WaitFor("no workers")
	run.Interrupt()
	seen["receipt"] = run.Expect(130).Output()
	mustSay(t, run, "to resume")

	for _, table := range d.db.Rows(t, "SHOW TABLES") {
		seen["ledger"] += fmt.Sprint(d.db.Rows(t, "SELECT * FROM "+table[0]))
	}
	seen["environment"] = read(t, filepath.Join(d.Dir, "env"))
	mu.Lock()
	defer mu.Unlock()
	seen["NATS"] = messages.String()
	for where, proof := range map[string]string{
		"metrics": "a.csv", "page": "a.csv", "log": "none.csv", "receipt": "a.csv", "ledger": "a.csv",
		"environment": "PLAIN=visible", "NATS": "a.csv",
	} {
		text := seen[where]
		if !strings.Contains(text, proof) {
			t.Errorf("%s: no %q in %s", where, proof, text)
		}
		if where != "environment" { // a program's own variable is for it to see
			text = strings.ToLower(text)
		}
		mustHoldNoSecret(t, where, text)
	}
}

// generated looks like a token, and so is known as one wherever it is typed.
const generated = secret + "7q2Zp9Xw4mB8vR"

// TestEveryFormOfASecretIsInNoOutlet has separate workers and writers, which know only what they are told.
func TestEveryFormOfASecretIsInNoOutlet(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE items (id INT, n INT)")
	hooks := make(chan string, 10)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.Method == http.MethodPost:
			hooks <- string(body)
		case strings.Contains(r.URL.Path, "none"):
			http.NotFound(w, r)
		case strings.Contains(r.URL.Path, "echo"):
			fmt.Fprintf(w, "no such page %s,for %s\nx,y\n", r.RequestURI, r.Header.Get("Authorization"))
		default:
			fmt.Fprintf(w, "id,n\n1,1\n2,at %s\n", r.URL.Path)
		}
	}))
	defer web.Close()
	host, bus := web.Listener.Addr().String(), testkit.StartNATS(t)
	d.Write("a.csv", "id,n\n1,1\n")
	d.Write("reject.sh", `while read r; do echo "my $API_KEY $1" >&2
		echo "{\"_reject\": \"bad $API_KEY $OWN_TOKEN\"}"; done`)
	program := "API_KEY=" + secret + "1 sh reject.sh https://api.example.test/v1?key=" + secret + "2"
	d.Env = append(d.Env, "TOWLINE_LOG_LEVEL=debug", "TOWLINE_NATS=nats://"+bus.Addr)
	writer := d.Start("writer", "--db", d.db.URL)
	shared := slices.Clone(d.Env)
	d.Env = append(d.Env, "OWN_TOKEN="+secret+"3")
	worker := d.Start("worker", "--exec", program, "--log-format", "json")
	stranger := d.Start("worker", "--exec", strings.Replace(program, "1", "4", 1))
	d.Env = shared
	seen := map[string]string{}

	for _, form := range []struct {
		args []string
		says string
	}{
		{words("http://" + host + "/" + generated + "/a.csv"), `/***/a.csv:3: n "at /***/a.csv"`},
		{words("http://" + host + "/" + generated + "/a.csv --dry-run"), "/***/a.csv"},
		{words("http://" + secret + ":x-oauth-basic@" + host + "/b.csv"), "http://***@" + host + "/b.csv:3"},
		{words("http://" + host + "/c.csv;jsessionid=" + secret + " --format csv"), "c.csv;jsessionid=***:3"},
		{words("http://" + host + "/" + generated + "/none.csv"), "/***/none.csv: the server answered 404"},
		{words(host + "/a.csv?token=" + secret), "/a.csv?token=***"},
		{words("ann:" + secret + "@" + host + "/" + generated + "/a.csv"), "***@" + host + "/***/a.csv"},
		{[]string{"http://" + host + "/echo.csv?token=" + secret, "--header", "Authorization: Bearer " + secret + "5"},
			"for ***"},
		{[]string{"a.csv", "--exec", program}, "a.csv:2: bad *** ***"},
	} {
		p := d.Run("streamer", append(words("run --json --table items"), form.args...)...)
		mustSay(t, p, form.says)
		seen["receipts"] += p.Output()
	}

	// No worker has this command, so the job waits, and says how to attach one and how to resume.
	addr := testkit.FreeAddress(t)
	run := d.Start("streamer", "run", "a.csv", "--table", "items", "--exec", program+" x",
		"--name", "waits", "--http", addr)
	run.WaitFor("no workers serve")
	run.WaitUntil("the page to show the refusal", func() bool {
		seen["a job's page"] = testkit.Get(t, addr, "/board.json")
		return strings.Contains(seen["a job's page"], "was not started with")
	})
	run.Interrupt()
	seen["attach and resume lines"] = run.Expect(130).Output()
	mustSay(t, run, "--exec 'API_KEY=*** sh reject.sh https://api.example.test/v1?key=*** x'",
		"with each *** filled in")
	joinFile := regexp.MustCompile(`\S+\.join`).FindString(run.Output())
	joinFiles, err := filepath.Glob(filepath.Join(filepath.Dir(joinFile), "*"))
	must(t, err)
	seen["join files"] = fmt.Sprint(joinFiles)

	d.Write("feeds.yaml", fmt.Sprintf(`
defaults: {schedule: "@daily", table: items, on_failure: "http://%s/hook/${ACME}"}
feeds:
  good: {source: "http://%[1]s/${ACME}/${DATE}/a.csv"}
  lost-${TOKEN}: {source: "http://%[1]s/${TOKEN}/none.csv"}
`, host))
	d.Env = append(d.Env, "ACME="+secret+"6", "TOKEN="+secret+"7", "DATE=2026-01-02")
	addr = testkit.FreeAddress(t)
	serve := d.Start("streamer", "serve", "feeds.yaml", "--db", d.db.URL, "--http", addr)
	serve.WaitFor("serving http")
	serve.WaitUntil("both feeds to end", func() bool {
		seen["metrics"], seen["page"] = testkit.Get(t, addr, "/metrics"), testkit.Get(t, addr, "/board.json")
		return strings.Contains(seen["page"], `"failures":1`) && strings.Contains(seen["metrics"], "last_success") &&
			len(hooks) > 0
	})
	serve.Interrupt()
	seen["log"], seen["webhook"] = serve.Expect(0).Output(), <-hooks

	d.Env = shared
	for _, command := range []string{
		"status", "status --json", "rejects", "rejects --json", "rejects --csv", "rejects --records",
	} {
		status := map[string]int{"status": 1}[words(command)[0]]
		seen[command] = d.Run("streamer", append(words(command), "--db", d.db.URL)...).Expect(status).Output()
	}
	leave(worker, stranger, writer)
	seen["worker"], seen["other worker"], seen["writer"] = worker.Output(), stranger.Output(), writer.Output()
	seen["ledger"] = d.ledger()

	const feed = "/${ACME}/2026-01-02/a.csv"
	for where, proof := range map[string]string{
		"metrics": feed, "page": feed, "ledger": feed, "status --json": feed, "rejects": feed, "rejects " +
			"--records": feed,
		"log": "/${TOKEN}/none.csv", "webhook": "lost-${TOKEN}", "join files": ".join", "a job's page": "API_KEY=***",
		"worker":       "my *** https://api.example.test/v1?key=***",
		"other worker": "cannot serve", "writer": "ready",
	} {
		if !strings.Contains(seen[where], proof) {
			t.Errorf("%s: no %q in %s", where, proof, seen[where])
		}
	}
	for where, text := range seen {
		mustHoldNoSecret(t, where, strings.ToLower(text))
	}
}

func mustHoldNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if at := strings.Index(text, secret); at >= 0 {
		t.Errorf("%s: a secret in …%s…", where, text[max(0, at-200):min(len(text), at+200)])
	}
}
