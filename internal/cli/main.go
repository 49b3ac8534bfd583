// Package cli is the command line of the three programs: their commands, and what they print.
// It may import any other internal package.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/feeds"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/secret"
)

// version is set by release builds.
var version string

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitRejects     = 3
	exitInterrupted = 130
)

// exitError ends a program that has already said why.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs a program and returns its exit status. The first SIGINT or SIGTERM asks it to stop;
// a second one kills it.
func Main(root *cobra.Command, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	// A crash would otherwise exit with 2, which tells a supervisor that another try is of no use.
	debug.SetTraceback("crash")
	defer tuneCollector()()
	defer secret.Hold(engine.TypedSecrets(args))()

	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		parsed = true
		return options.ReadEnvironment(fieldsOf(cmd.Flags()))
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if said, ok := errors.AsType[exitError](err); ok {
		return int(said)
	}
	if !parsed {
		err = &job.UsageError{Message: err.Error()}
	}
	status := exitStatus(err)
	if status != exitInterrupted {
		for line := range strings.Lines(root.Name() + ": " + secret.Mask(err.Error())) {
			fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	if status == exitUsage {
		fmt.Fprintf(cmd.ErrOrStderr(), "See '%s --help'.\n", cmd.CommandPath())
	}
	return status
}

func exitStatus(err error) int {
	switch {
	case job.IsUsage(err):
		return exitUsage
	case errors.Is(err, feeds.ErrRejects):
		return exitRejects
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	default:
		return exitFailed
	}
}

// program finishes a root command.
func program(root *cobra.Command) *cobra.Command {
	release := version
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		release = info.Main.Version
	}
	root.Version = fmt.Sprintf("%s (protocol %d)", release, protocol.Version)
	root.Long += "\n\n" + environmentHelp
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlag)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ",
		fmt.Sprintf(".FlagUsagesWrapped %d ", helpWidth())))
	root.AddCommand(healthCommand())
	addFlags(root, root.PersistentFlags(), &options.Logging{LogFormat: "text", LogLevel: "info"})
	return root
}

func healthCommand() *cobra.Command {
	var o options.Health
	return withOptions(&cobra.Command{
		Use:   "health",
		Short: "Ask a running program's /healthz, for a container with no curl",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if o.HTTP == "" {
				return job.Usagef("give the program's --http address")
			}
			return report.Healthy(o.HTTP)
		},
	}, &o)
}
