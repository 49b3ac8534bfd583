package test

import (
	"regexp"
	"strings"
	"testing"
)

func TestAFailedJobsNextStepWorks(t *testing.T) {
	t.Parallel()
	const good = "sku,stock\na,1\nb,2\nc,3\n"
	for name, c := range map[string]struct {
		file, flags string
		status      int
	}{
		"sync":            {"sku,stock\na,1\n", "--mode sync", 0},
		"replace":         {"sku,stock\na,1\n", "--mode replace --max-delete 1", 0},
		"replace rejects": {good + "d,many\n", "--mode replace", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.Write("a.csv", good)
			d.run(0, "a.csv", "--key", "sku")
			d.Write("a.csv", c.file)
			command := "a.csv --key sku " + c.flags
			failed := d.start(words(command)...).Expect(1)
			mustNotSay(t, failed, "to resume")
			step := regexp.MustCompile(`run again with (--\S+ \d+)`).FindStringSubmatch(failed.Stderr())
			if step == nil {
				t.Fatalf("no next step in %s", failed)
			}
			d.run(c.status, words(command+" "+step[1])...)
		})
	}
}

func TestTheCommandThatResumesDoesNotRestart(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 500))
	d.Env = append(d.Env, "TOWLINE_RESTART=true")
	p := d.start("a.txt", "--rate", "20")
	d.awaitRows(p, 1)
	p.Interrupt()
	_, command, _ := strings.Cut(p.Expect(130).Stderr(), "to resume: ")
	if r := d.Script(strings.TrimSpace(command) + " --rate 0").Expect(0).Receipt(); r.Resumed == 0 || r.Read != 500 {
		t.Fatalf("%s gave %+v", command, r)
	}
}
