package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// version writes a program that answers each record with a number of its own.
func (d *desk) version(path string, v int) {
	d.Write(path, fmt.Sprintf(`while (<STDIN>) { /"_line":(\d+)/; print "{\"_line\":$1,\"k\":$1,\"v\":%d}\n" }`, v))
}

func TestAResumeWithAnotherVersionStopsAndOffersBothWays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flags, command, says string }{
		"an append's script":    {"", "perl f.pl", "another version of its script"},
		"a keyed job's script":  {"--key k", "perl f.pl", "another version of its script"},
		"a keyed job's command": {"--key k", "perl f.pl --fast", "another function"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.count("in.txt", 10)
			args := func(command, more string) []string {
				return append(words("in.txt --table t "+c.flags+" "+more), "--exec", command)
			}
			d.version("f.pl", 1)
			d.run(0, args("perl f.pl", "--limit 4")...)
			d.version("f.pl", 2)
			d.refuse(1, args(c.command, ""), c.says, "--accept-changes", "--restart")
			d.expect("SELECT COUNT(*) FROM t", "4")
			d.refuse(0, args(c.command, "--accept-changes --limit 2"), "earlier rows were made with "+c.says)
			d.run(0, args(c.command, "")...)
			d.expect("SELECT v, COUNT(*) FROM t GROUP BY v ORDER BY v", "1|4", "2|6")
		})
	}
}

func TestAWorkerWithoutTheJobsProgramIsRefusedAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.SQLite))
	c.count("in.txt", 50)
	const command = "perl $PERL_FLAGS f.pl"
	c.version("f.pl", 1)
	c.version("other/f.pl", 2)
	c.Write("empty/nothing", "")
	// This one waits with its first record until the others have been refused.
	held := "until [ -e open -o -n \"$PERL_FLAGS\" ]; do sleep 0.05; done; " + command
	c.worker("--workers", "1", "--exec", held)
	streamer := c.streamer("in.txt", "--table", "t", "--db", c.db.URL, "--exec", held)
	for setup, says := range map[string]string{
		"cd other": "differs from the job's", "cd empty": "lacks the script", "export " +
			"PERL_FLAGS=-MNowhere": "Nowhere.pm",
	} {
		c.Script(setup + "; exec worker --nats " + c.nats.URL + " --exec '" + held + "'").WaitFor(says)
		streamer.WaitFor(says)
	}
	c.Write("open", "")
	streamer.Expect(0)
	c.expect("SELECT v, COUNT(*) FROM t GROUP BY v", "1|50")
}

func TestAJobWhoseProgramStartsNowhereFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.SQLite))
	c.count("in.txt", 5)
	c.Write("f.py", "import nowhere")
	c.refuse(1, words("in.txt --table t --python gone.py:f"), "does not start", "gone.py")
	c.worker("--python", "f.py:f")
	mustSay(t, c.streamer(words("in.txt --table t --python f.py:f --db "+c.db.URL)...).Expect(1),
		"No module named 'nowhere'", "(on ")
}

func TestAWorkerThatGivesNearlyAllRejectsIsNamed(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("in.txt", 100)
	// The streamer's worker is held at the 41st record until the attached one has had the last.
	command := d.perl(`print("{\"_line\":$n,\"_reject\":\"401\"}\n"), next if $ENV{WRONG_KEY};
		gate() if $n > 40;` + answerN)
	p := d.start("in.txt", "--table", "t", "--workers", "1", "--rate", "39", "--max-rejects", "100%", "--exec", command)
	d.awaitSeen(p, 41)
	join := printedJoinFile(p)
	d.Env = append(d.Env, "WRONG_KEY=1")
	worker := d.Start("worker", "--join", join, "--exec", command)
	d.awaitSeen(p, 100)
	d.openGate()
	name := fmt.Sprint(":", worker.Pid())
	mustSay(t, p.Expect(3), name+" gave ")
	listed := d.Run("streamer", "rejects", "--db", d.db.URL).Expect(0).Stdout()
	if n := p.Receipt().Rejected; int64(strings.Count(listed, name+")")) != n {
		t.Fatalf("%d rejects: %s", n, listed)
	}
}
