package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// TestJobsWithSecretsGoOnFromFormat1 repeats the commands that made the ledger, whose sources have grown.
func TestJobsWithSecretsGoOnFromFormat1(t *testing.T) {
	t.Parallel()
	dump := read(t, filepath.Join(testkit.Root(t), "internal/ledger/testdata/format1-secrets.sql"))
	// As a proxy, it serves the host that the ledger names.
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".log") {
			fmt.Fprint(w, "a\nb\nc\n")
		} else {
			fmt.Fprintf(w, "id,n\n1,1\n2,no such page %s\n3,3\n4,4\n", r.URL.Path)
		}
	}))
	t.Cleanup(web.Close)
	const host = "http://files.example.test/"
	const first, second = host + "s3cret7q2Zp9Xw4mB8vA/", host + "s3cret7q2Zp9Xw4mB8vB/"

	testkit.EachDatabaseBut(t, testkit.Postgres, func(t *testing.T, db testkit.Database) { // which format 1 never had
		t.Parallel()
		d := newDesk(t, db)
		d.db.Run(t, strings.Split(strings.TrimSuffix(dump, ";\n"), ";\n")...)
		d.Env = append(d.Env, "HTTP_PROXY="+web.URL, "NO_PROXY=", "no_proxy=", "TOKEN=s3cret2", "TOWLINE_DB="+d.db.URL)
		before := d.ledger()
		for command, proof := range map[string]string{
			"status --json": "API_KEY=***", "rejects": "2,no such page /***/a.csv",
			"run --dry-run " + first + "a.log": "/***/a.log",
		} {
			p := d.Run("streamer", words(command)...).Expect(map[string]int{"status --json": 1}[command])
			mustSay(t, p, proof)
			mustNotSay(t, p, secret)
		}
		if d.ledger() != before {
			t.Fatal("reading a ledger changed it")
		}

		for command, resumed := range map[string]int64{
			first + "a.csv " + second + "a.csv":                    6,
			"http://s3cret:x-oauth-basic@files.example.test/b.csv": 3,
			host + "c.csv;jsessionid=s3cret1 --format csv":         3,
		} {
			p := d.start(words(command + " --table items")...)
			if p.Wait(); p.Receipt().State != "done" || p.Receipt().Resumed != resumed {
				t.Fatalf("want %d resumed: %s", resumed, p)
			}
		}
		d.expect("SELECT id, COUNT(*) FROM items GROUP BY id ORDER BY id", "1|4", "3|4", "4|4")
		for _, flags := range []string{"", " --restart"} {
			d.run(0, words(first+"a.log"+flags)...)
			d.expect("SELECT file, COUNT(*) FROM weights GROUP BY file", first+"a.log|3")
		}
		d.expect("SELECT format FROM towline_ledger", "2")
		if text := d.ledger(); strings.Contains(text, secret) {
			t.Fatalf("the ledger has a secret: %s", text)
		}
	})
}

// ledger returns all the text in the ledger of jobs and feeds.
func (d *desk) ledger() (text string) {
	for _, table := range words("ledger runs sources rejects blobs feeds feed_runs") {
		text += fmt.Sprintln(d.db.Rows(d.t, "SELECT * FROM towline_"+table))
	}
	return text
}
