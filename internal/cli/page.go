package cli

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/trust"
	"github.com/towline/towline/internal/worker"
	"github.com/towline/towline/internal/writer"
)

// pageFlags say where a program can be watched.
type pageFlags struct{ addr, token, tokenFile string }

func (f *pageFlags) add(flags *pflag.FlagSet, what string) {
	flags.StringVar(&f.addr, "http", "", "serve "+what+" at this `ADDRESS`; :8080 is on loopback")
	flags.StringVar(&f.token, "http-token", "", "the `TOKEN` that --http asks for; the page needs one beyond loopback")
	flags.StringVar(&f.tokenFile, "http-token-file", "", "a `FILE` that holds that token")
}

// readToken returns the token, from its flag or its file.
func (f *pageFlags) readToken() (string, error) {
	if f.tokenFile == "" {
		return f.token, nil
	}
	if f.token != "" {
		return "", job.Usagef("give only one of --http-token and --http-token-file")
	}
	token, err := trust.ReadSecret(f.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--http-token-file: %w", err)
	}
	return token, nil
}

// serve serves --http, if it was given, until stop is called. Either pool may be nil.
func (f *pageFlags) serve(ctx context.Context, log zerolog.Logger, options report.Options, conn *bus.Conn, workers *worker.Pool, writers *writer.Pool) (stop func(), err error) {
	if f.addr == "" {
		return func() {}, nil
	}
	options.Addr = f.addr
	if options.Token, err = f.readToken(); err != nil {
		return nil, err
	}
	options.Health = func(ctx context.Context) error {
		switch {
		case !conn.Connected():
			return bus.ErrDisconnected
		case writers != nil:
			return writers.Ping(ctx)
		}
		return nil
	}
	if workers != nil {
		options.Worker = workers.Counters
	}
	if writers != nil {
		options.Writer = writers.Counters
	}
	// It outlasts a request to stop, so that the stopping can be watched too.
	server, err := report.Serve(context.WithoutCancel(ctx), options)
	if err != nil {
		return nil, err
	}
	log.Info().Msg("serving " + server.URL())
	return server.Close, nil
}

func healthCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Ask a running program's /healthz, for a container with no curl",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if addr == "" {
				return job.Usagef("give the program's --http address")
			}
			return report.Healthy(addr)
		},
	}
	cmd.Flags().StringVar(&addr, "http", "", "the `ADDRESS` that the program serves")
	return cmd
}
