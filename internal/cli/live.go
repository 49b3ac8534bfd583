package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/live"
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

type liveFlags struct {
	options              live.Options
	db                   db.Options
	replicas             replicaFlags
	tables, key, columns []string
	maxJournal           size
	addr                 string
	nats                 bus.Options
	subject              string
}

func liveCommand() *cobra.Command {
	f := liveFlags{maxJournal: defaultMaxJournal}
	cmd := &cobra.Command{
		Use:   "live --db URL --table TABLE --journal FOLDER (--http ADDRESS | --nats URL)",
		Short: "Take single updates, and write them in bulk",
		Long: `Take updates as JSON Lines, acknowledge each once it is in a journal on the
disk, and write them to the database in a few statements. Start it again with
the same --journal to write what is left.`,
		Example: `  writer live --db mysql://app@db/shop --table 'inventory_{day}' --like inventory \
    --version-column version --journal ./journal --http 127.0.0.1:8080`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd.Context(), newLogger(cmd, cmd.ErrOrStderr()))
		},
	}
	var g groups
	target, spec := g.group("Target"), &f.options.Target
	addDatabaseFlags(target, &f.db, "the `DATABASE` to write to: mysql://user:password@host:3306/db, or an SQLite file")
	target.StringArrayVar(&f.tables, "table", nil, "the `TABLE` to write, also as db.table or inventory_{day}")
	target.StringVar(&spec.Like, "like", "", "create missing tables like this `TABLE`")
	target.StringArrayVar(&f.key, "key", nil, "the `COLUMNS` that identify a row (default: the primary key)")
	target.StringVar(&spec.Version, "version-column", "", "an update replaces a row only if this `COLUMN` is higher (default: the last to arrive wins)")
	target.StringArrayVar(&f.columns, "columns", nil, "with --version-column, the `COLUMNS` that every update names beside its key and version (default: all)")
	f.replicas.add(target)
	buffer := g.group("Buffer")
	buffer.StringVar(&f.options.Journal, "journal", "", "the `FOLDER` that keeps updates until they are committed; each writer has its own")
	buffer.Var(&f.maxJournal, "max-journal", "refuse updates while this much waits")
	buffer.DurationVar(&f.options.Flush, "flush", defaultFlush, "the time between flushes")
	callers := g.group("Callers")
	callers.StringVar(&f.addr, "http", "", "take updates, and serve /metrics and /healthz, at this `ADDRESS`; :8080 is on loopback")
	callers.StringVar(&f.options.Token, "token", "", "the `TOKEN` that callers must send (default: one generated into the journal's folder)")
	addNATSFlags(callers, &f.nats)
	callers.StringVar(&f.subject, "subject", defaultSubject, "the `SUBJECT` of updates on --nats")
	g.attach(cmd)
	return cmd
}

func (f *liveFlags) check() error {
	o := &f.options
	o.Target.Mode, o.Target.Key, o.Columns, o.MaxJournal = job.Upsert, names(f.key), names(f.columns), int64(f.maxJournal)
	o.Target.Table = strings.Join(f.tables, "")
	switch {
	case len(f.tables) > 1:
		return job.Usagef("--table is given %d times, and a writer has one: start a writer for each, "+
			"or let a field of the update choose, as in inventory_{day}", len(f.tables))
	case f.db.URL == "" || o.Target.Table == "" || o.Journal == "":
		return job.Usagef("live updates need --db, --table and --journal")
	case f.addr == "" && f.nats.URL == "":
		return job.Usagef("say where updates come in: give --http, --nats or both")
	case f.nats.URL == "" && (f.nats != bus.Options{} || f.subject != defaultSubject):
		return job.Usagef("--subject and the --nats-… flags need --nats")
	case len(o.Columns) > 0 && o.Target.Version == "":
		return job.Usagef("--columns needs --version-column; without one, each update names what it likes")
	case o.Flush < minFlush || o.MaxJournal < minJournal:
		return job.Usagef("--flush must be at least %s, and --max-journal at least 4MiB", minFlush)
	case strings.TrimSpace(o.Token) != o.Token:
		return job.Usagef("--token starts or ends with a space or a line end, which no caller could send")
	}
	return nil
}

func (f *liveFlags) run(ctx context.Context, log zerolog.Logger) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	options := f.options
	if options.DB, err = db.Open(f.db); err != nil {
		return err
	}
	defer options.DB.Close()
	pace, stopPacing, err := f.replicas.open(ctx)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer stopPacing()
	options.Pace, options.Log = pace, log
	w, err := live.Open(ctx, options)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	if options.Token == "" {
		log.Info().Msg("callers send the token in " + filepath.Join(options.Journal, live.TokenFile))
	}
	if f.addr != "" {
		// It outlasts a request to stop, so that callers hear of the last flush.
		server, err := report.Serve(context.WithoutCancel(ctx), report.Options{
			Addr: f.addr, Token: w.Token, Handler: w.Handler(), Health: w.Health, Collectors: []prometheus.Collector{w},
		})
		if err != nil {
			return err
		}
		defer server.Close()
		log.Info().Msg("taking updates at " + server.URL() + "/v1/updates")
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	ran, heard := make(chan struct{}), make(chan error, 1)
	go func() {
		defer stop()
		heard <- f.answerNATS(running, ran, w, log)
	}()
	w.Run(running)
	close(ran)
	s := w.Status()
	log.Info().Msgf("stopped: accepted %d, written %d, merged %d, stale %d, rejected %d; %d left in the journal",
		s.Accepted, s.Written, s.Merged, s.Stale, s.Rejected, s.Pending)
	return <-heard
}

// answerNATS takes updates from --nats, if it was given, until the writer has run or NATS refuses
// it for good. A NATS server that is down holds up neither HTTP nor the flushes.
func (f *liveFlags) answerNATS(ctx context.Context, ran <-chan struct{}, w *live.Writer, log zerolog.Logger) error {
	if f.nats.URL == "" {
		<-ran
		return nil
	}
	conn, err := bus.Connect(ctx, f.nats, log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer hangUp(conn)
	stop, err := conn.Answer(f.subject, w.Answer)
	if err != nil {
		return fmt.Errorf("--subject: %w", err)
	}
	defer context.AfterFunc(ctx, stop)() // leaves new requests to other writers
	if conn.Flush(ctx) == nil {
		log.Info().Msg("taking updates on the subject " + f.subject)
	}
	select {
	case err = <-conn.Failed():
	case <-ran:
	}
	return err
}
