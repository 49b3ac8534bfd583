package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/live"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

const (
	defaultFlush      = 2 * time.Second
	defaultMaxJournal = 1 << 30
	defaultSubject    = "towline.live"
	// minFlush keeps an idle writer from spinning.
	minFlush = 10 * time.Millisecond
	// minJournal has room for the largest request.
	minJournal = 4 << 20
)

func liveCommand() *cobra.Command {
	o := options.Live{MaxJournal: defaultMaxJournal, Flush: defaultFlush, Subject: defaultSubject}
	return withOptions(&cobra.Command{
		Use:   "live --db URL --table TABLE --journal FOLDER (--http ADDRESS | --nats URL)",
		Short: "Take single updates, and write them in bulk",
		Long: `Take updates as JSON Lines, acknowledge each once it is in a journal on the
disk, and write them to the database in a few statements. Start it again with
the same --journal to write what is left.`,
		Example: `  writer live --db mysql://app@db/shop --table 'inventory_{day}' --like inventory \
    --version-column version --journal ./journal --http 127.0.0.1:8080`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runLive(cmd.Context(), o, newLogger(cmd, cmd.ErrOrStderr()))
		},
	}, &o)
}

func checkLive(o options.Live) error {
	switch {
	case len(o.Table) > 1:
		return job.Usagef("--table is given %d times, and a writer has one: start a writer for each, "+
			"or let a field of the update choose, as in inventory_{day}", len(o.Table))
	case o.DB == "" || o.Table.String() == "" || o.Journal == "":
		return job.Usagef("live updates need --db, --table and --journal")
	case o.HTTP == "" && o.NATS == "":
		return job.Usagef("say where updates come in: give --http, --nats or both")
	case o.NATS == "" && (o.Broker != options.Broker{} || o.Subject != defaultSubject):
		return job.Usagef("--subject and the --nats-… flags need --nats")
	case len(o.Columns.Names()) > 0 && o.VersionColumn == "":
		return job.Usagef("--columns needs --version-column; without one, each update names what it likes")
	case o.Flush < minFlush || o.MaxJournal < minJournal:
		return job.Usagef("--flush must be at least %s, and --max-journal at least 4MiB", minFlush)
	case strings.TrimSpace(o.Token) != o.Token:
		return job.Usagef("--token starts or ends with a space or a line end, which no caller could send")
	}
	return nil
}

func runLive(ctx context.Context, o options.Live, log zerolog.Logger) (err error) {
	if err := checkLive(o); err != nil {
		return err
	}
	database, err := dialects.Open(db.Options{URL: o.DB, PasswordFile: o.DBPasswordFile})
	if err != nil {
		return err
	}
	defer database.Close()
	pace, stopPacing, err := engine.OpenReplicas(ctx, o.Replicas)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer stopPacing()
	w, err := live.Open(ctx, live.Options{
		Target: job.Target{
			Table: o.Table[0], Like: o.Like, Mode: job.Upsert, Key: o.Key.Names(), Version: o.VersionColumn,
		},
		DB: database, Pace: pace, Log: log, Columns: o.Columns.Names(), Token: o.Token,
		Journal: o.Journal, MaxJournal: int64(o.MaxJournal), Flush: o.Flush,
	})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	if o.Token == "" {
		log.Info().Str("file", filepath.Join(o.Journal, live.TokenFile)).Msg("callers must send the token")
	}
	if o.HTTP != "" {
		// It outlasts a request to stop, so that callers hear of the last flush.
		server, err := report.Serve(context.WithoutCancel(ctx), report.Options{
			Addr: o.HTTP, Token: w.Token, Handler: w.Handler(), Health: w.Health, Metrics: w.Metrics,
		})
		if err != nil {
			return err
		}
		defer server.Close()
		log.Info().Str("url", server.URL()+"/v1/updates").Msg("taking updates at")
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	ran, heard := make(chan struct{}), make(chan error, 1)
	go func() {
		defer stop()
		heard <- answerNATS(running, o, ran, w, log)
	}()
	w.Run(running)
	close(ran)
	s := w.Status()
	log.Info().Int64("accepted", s.Accepted).Int64("written", s.Written).Int64("merged", s.Merged).
		Int64("stale", s.Stale).Int64("rejected", s.Rejected).Int64("pending", s.Pending).Msg("stopped")
	return <-heard
}

// answerNATS takes updates from --nats, if it was given, until the writer has run or NATS refuses
// it for good. A NATS server that is down holds up neither HTTP nor the flushes.
func answerNATS(ctx context.Context, o options.Live, ran <-chan struct{}, w *live.Writer, log zerolog.Logger) error {
	if o.NATS == "" {
		<-ran
		return nil
	}
	conn, err := bus.Connect(ctx, engine.Access(o.Broker, ""), log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer engine.HangUp(conn)
	stop, err := conn.Answer(o.Subject, w.Answer)
	if err != nil {
		return fmt.Errorf("--subject: %w", err)
	}
	defer context.AfterFunc(ctx, stop)() // leaves new requests to other writers
	if conn.Flush(ctx) == nil {
		log.Info().Str("subject", o.Subject).Msg("taking updates from NATS")
	}
	select {
	case err = <-conn.Failed():
	case <-ran:
	}
	return err
}
