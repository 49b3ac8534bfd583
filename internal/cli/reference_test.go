package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/options"
)

var update = flag.Bool("update", false, "write docs/reference.md from the flags")

const referenceHead = `# Reference

Every flag of every program. This page is generated: ` + "`go test ./internal/cli -update`" + ` writes it from the code.

Each flag can be set by its variable, and the flag wins. An empty variable counts as unset. ` +
	`For a flag that repeats, put one value on each line of the variable. ` +
	`Other users of a machine can see flags but not variables, so give secrets as variables or files.

Each program also has ` + "`--help`, `--version` and `completion bash|zsh|fish|powershell`" +
	`, which prints a shell's completion script.
`

func writeFlags(b *strings.Builder, flags *pflag.FlagSet) {
	b.WriteString("\n| flag | variable | meaning |\n|---|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		if f.DefValue != "" {
			usage += " (default " + f.DefValue + ")"
		}
		cells := []string{"`" + strings.TrimSpace("--"+f.Name+" "+value) + "`",
			"`" + f.Value.(*options.Field).Variable + "`", usage}
		for _, cell := range cells {
			b.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		b.WriteString("|\n")
	})
}

func writeCommand(b *strings.Builder, cmd *cobra.Command) {
	if cmd.Runnable() && cmd.Name() != "health" && cmd.Name() != "feed" {
		about := strings.TrimSuffix(cmd.Long, "\n\n"+environmentHelp)
		fmt.Fprintf(b, "\n## %s\n\n```\n%s\n```\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), about)
		writeFlags(b, cmd.Flags())
	}
	for _, sub := range cmd.Commands() {
		writeCommand(b, sub)
	}
}

func TestTheReferenceMatchesTheFlags(t *testing.T) {
	var b strings.Builder
	b.WriteString(referenceHead)
	for _, root := range []*cobra.Command{Streamer(), Worker(), Writer()} {
		writeCommand(&b, root)
	}
	fmt.Fprintf(&b, "\n## health\n\nA command of all three programs. %s.\n", healthCommand().Short)
	writeFlags(&b, healthCommand().Flags())
	b.WriteString("\n## Logging\n\nFlags of every command. Logs go to standard error.\n")
	writeFlags(&b, Streamer().PersistentFlags())

	const path = "../../docs/reference.md"
	if *update {
		if err := os.WriteFile(path, []byte(b.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); err != nil || string(have) != b.String() {
		t.Fatalf("%s is out of date (%v); run go test ./internal/cli -update", path, err)
	}
}
