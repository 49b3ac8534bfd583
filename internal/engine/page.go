package engine

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/trust"
	"github.com/towline/towline/internal/worker"
	"github.com/towline/towline/internal/writer"
)

// readToken returns the token, from its flag or its file.
func readToken(o options.Page) (string, error) {
	if o.HTTPTokenFile == "" {
		return o.HTTPToken, nil
	}
	if o.HTTPToken != "" {
		return "", job.Usagef("give only one of --http-token and --http-token-file")
	}
	token, err := trust.ReadSecret(o.HTTPTokenFile)
	if err != nil {
		return "", fmt.Errorf("--http-token-file: %w", err)
	}
	return token, nil
}

// ServePage serves --http, if it was given, until stop is called. The board and either pool may be nil.
func ServePage(
	ctx context.Context, o options.Page, log zerolog.Logger, board func() report.Board,
	conn *bus.Conn, workers *worker.Pool, writers *writer.Pool,
) (stop func(), err error) {
	if o.HTTP == "" {
		return func() {}, nil
	}
	page := report.Options{Addr: o.HTTP, Board: board}
	if page.Token, err = readToken(o); err != nil {
		return nil, err
	}
	page.Health = func(ctx context.Context) error {
		switch {
		case !conn.Connected():
			return bus.ErrDisconnected
		case writers != nil:
			return writers.Ping(ctx)
		}
		return nil
	}
	if workers != nil {
		page.Worker = workers.Counters
	}
	if writers != nil {
		page.Writer = writers.Counters
	}
	// It outlasts a request to stop, so that the stopping can be watched too.
	server, err := report.Serve(context.WithoutCancel(ctx), page)
	if err != nil {
		return nil, err
	}
	log.Info().Str("url", server.URL()).Msg("serving")
	return server.Close, nil
}
