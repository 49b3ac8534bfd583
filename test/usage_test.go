package test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestUsage(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.Write("a.txt", "1\n")
	for _, args := range []string{
		"run", "run a.txt --no-such-flag", "run a.txt --mode sideways", "run a.txt --workers -1", "walk",
		"run a.txt --each x", "run a.txt --set weight", "run a.txt --discard --table t", "run --query x",
	} {
		shell.Run("streamer", words(args)...).Expect(2)
	}
	for _, program := range []string{"streamer", "worker", "writer"} {
		mustSay(t, shell.Run(program, "--help").Expect(0), "Examples:")
		mustSay(t, shell.Run(program, "--version").Expect(0), "protocol")
	}
	shell.Run("worker").Expect(2)
	shell.Run("writer", "--nats", "nats://"+testkit.FreeAddress(t)).Expect(2)
}

func TestFlagsWinOverTheirVariables(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", "1\n2\n")
	d.Env = append(d.Env, "TOWLINE_DB="+d.db.URL, "TOWLINE_NAME=env", "TOWLINE_TABLE=", "TABLE=bare",
		"TOWLINE_SET=weight=_line*2")
	d.Run("streamer", "run", "a.txt").Expect(0)
	d.Run("streamer", "run", "a.txt", "--name", "flag", "--set", "weight=7").Expect(0)
	d.expect("SELECT file, weight FROM weights ORDER BY file, line", "env|2", "env|4", "flag|7", "flag|7")

	d.Env = append(d.Env, "TOWLINE_WORKERS=s3cret")
	mustNotSay(t, d.refuse(2, words("a.txt"), "TOWLINE_WORKERS"), "s3cret")
}

func TestShellsAreOfferedCommandsFlagsAndChoices(t *testing.T) {
	shell := testkit.NewShell(t)
	for typed, want := range map[string]string{
		"streamer rej":          "rejects",
		"streamer run --mode u": "upsert",
		"worker --jo":           "--join",
		"writer live --jou":     "--journal",
		"writer --log-level d":  "debug",
	} {
		program, rest, _ := strings.Cut(typed, " ")
		mustSay(t, shell.Script(program+" completion bash | bash -n; "+program+" __complete "+rest).Expect(0), want)
	}
}
