package options

import (
	"time"

	"github.com/towline/towline/internal/job"
)

// Replicas names the replicas that a process's writers must not outrun.
type Replicas struct {
	// slow down for the replica at this `URL`: mysql://user:password@host:3306 or postgres://… (repeats)
	Replica List `envconfig:"TOWLINE_REPLICA"`
	// a `FILE` that holds the password of --replica
	ReplicaPasswordFile string `envconfig:"TOWLINE_REPLICA_PASSWORD_FILE"`
	// how far a --replica may fall behind (default 5s)
	MaxLag *time.Duration `envconfig:"TOWLINE_MAX_LAG"`
}

// Broker is the user's own NATS server.
type Broker struct {
	// your own NATS server's `URL`, or several with commas between
	NATS string `envconfig:"TOWLINE_NATS"`
	// the `TOKEN` for --nats
	NATSToken string `envconfig:"TOWLINE_NATS_TOKEN"`
	// a `FILE` that holds that token
	NATSTokenFile string `envconfig:"TOWLINE_NATS_TOKEN_FILE"`
	// a credentials `FILE` for --nats
	NATSCreds string `envconfig:"TOWLINE_NATS_CREDS"`
	// a `FILE` of certificates that vouch for --nats
	NATSCA string `envconfig:"TOWLINE_NATS_CA"`
	// a client certificate `FILE` for --nats
	NATSCert string `envconfig:"TOWLINE_NATS_CERT"`
	// the key `FILE` of that certificate
	NATSKey string `envconfig:"TOWLINE_NATS_KEY"`
}

// Network says how workers and writers reach a streamer.
type Network struct {
	Broker
	// the `ADDRESS` of the built-in NATS server; beyond loopback it uses TLS (default: a free port on loopback)
	Listen string `envconfig:"TOWLINE_LISTEN"`
	// where to write the `FILE` that attaches workers and writers (default: in your state folder)
	JoinFile string `envconfig:"TOWLINE_JOIN_FILE"`
	// the `COMMAND` to show for adding workers, where an orchestrator starts them; it is never run
	AttachCommand string `envconfig:"TOWLINE_ATTACH_COMMAND"`
}

// Page says where a program can be watched.
type Page struct {
	// serve /metrics, /healthz and a streamer's live page at this `ADDRESS`; :8080 is on loopback
	HTTP string `envconfig:"TOWLINE_HTTP"`
	// the `TOKEN` that --http asks for; the page needs one beyond loopback
	HTTPToken string `envconfig:"TOWLINE_HTTP_TOKEN"`
	// a `FILE` that holds that token
	HTTPTokenFile string `envconfig:"TOWLINE_HTTP_TOKEN_FILE"`
}

// Logging is for every command.
type Logging struct {
	// how to log: `text|json`
	LogFormat string `envconfig:"TOWLINE_LOG_FORMAT" choices:"text json"`
	// how much to log: `debug|info|warn|error`
	LogLevel string `envconfig:"TOWLINE_LOG_LEVEL" choices:"debug info warn error"`
}

// Run is for streamer run.
type Run struct {
	Job
	// end standard output with the receipt as one line of JSON
	JSON bool `envconfig:"TOWLINE_JSON"`
}

// Serve is for streamer serve.
type Serve struct {
	// the `DATABASE` of the leases and the history, and of feeds that name no other (default towline.db)
	DB string `envconfig:"TOWLINE_DB"`
	// a `FILE` that holds the password of --db
	DBPasswordFile string `envconfig:"TOWLINE_DB_PASSWORD_FILE"`
	// run what is due and exit, for cron
	Once bool `envconfig:"TOWLINE_ONCE"`
	// show what each feed, or each FEED named, would do if it ran now; write nothing
	DryRun bool `envconfig:"TOWLINE_DRY_RUN"`
	Page
	Network
}

// Feed is for streamer feed pause and resume.
type Feed struct {
	// the `DATABASE` that streamer serve was given (default towline.db)
	DB string `envconfig:"TOWLINE_DB"`
	// a `FILE` that holds the password of --db
	DBPasswordFile string `envconfig:"TOWLINE_DB_PASSWORD_FILE"`
}

// FeedRun is for streamer feed run.
type FeedRun struct {
	Feed
	// in this run only, the most rows that a sync may delete, or by which a replace may shrink the table
	MaxDelete job.Limit `envconfig:"TOWLINE_MAX_DELETE"`
	// in this run only, take a file whose shape differs from the last good run's
	AcceptChanges bool `envconfig:"TOWLINE_ACCEPT_CHANGES"`
}

// Ledger is for the commands that look into a ledger.
type Ledger struct {
	// the `DATABASE` that holds the ledger (default towline.db, and that of --discard jobs)
	DB string `envconfig:"TOWLINE_DB"`
	// a `FILE` that holds the password of --db
	DBPasswordFile string `envconfig:"TOWLINE_DB_PASSWORD_FILE"`
}

// Cluster says how to reach the programs that run elsewhere.
type Cluster struct {
	// the join `FILE` that a streamer wrote
	Join string `envconfig:"TOWLINE_JOIN"`
	Broker
}

// Jobs is for streamer jobs.
type Jobs struct {
	// print JSON
	JSON bool `envconfig:"TOWLINE_JSON"`
	Cluster
}

// Reading is for the commands that only read a ledger, which a writer can do for them.
type Reading struct {
	Ledger
	Cluster
	// with --join or --nats, ask only the writers of the database of this `NAME`
	Database string `envconfig:"TOWLINE_DATABASE"`
}

// Status is for streamer status.
type Status struct {
	Reading
	// print JSON
	JSON bool `envconfig:"TOWLINE_JSON"`
}

// Rejects is for streamer rejects.
type Rejects struct {
	Reading
	// export as JSON Lines
	JSON bool `envconfig:"TOWLINE_JSON"`
	// export as CSV for a spreadsheet
	CSV bool `envconfig:"TOWLINE_CSV"`
	// export only the records, as a file to mend and load
	Records bool `envconfig:"TOWLINE_RECORDS"`
}

// Health is for the health command.
type Health struct {
	// the `ADDRESS` that the program serves
	HTTP string `envconfig:"TOWLINE_HTTP"`
}

// Member is what workers and writers share.
type Member struct {
	Cluster
	Page
}

// Worker is for the worker program.
type Worker struct {
	// run `N` workers (default: one for each core)
	Workers *int `envconfig:"TOWLINE_WORKERS"`
	// a `COMMAND` that jobs may have this worker run, exactly as they spell it (repeats)
	Exec List `envconfig:"TOWLINE_EXEC"`
	// a Python function that jobs may have this worker run, exactly as they spell it: `FILE:FUNCTION` (repeats)
	Python List `envconfig:"TOWLINE_PYTHON"`
	Member
}

// Destination is the database of a writer that runs by itself.
type Destination struct {
	// the `DATABASE` to write to: mysql://user:password@host:3306/db, postgres://…, or an SQLite file
	DB string `envconfig:"TOWLINE_DB"`
	// a `FILE` that holds the password of --db
	DBPasswordFile string `envconfig:"TOWLINE_DB_PASSWORD_FILE"`
}

// Writer is for the writer program.
type Writer struct {
	Destination
	// run `N` writers for each job
	Writers int `envconfig:"TOWLINE_WRITERS"`
	Replicas
	Member
}

// Live is for writer live.
type Live struct {
	Destination `group:"Target"`
	// the `TABLE` to write, also as db.table or inventory_{day}
	Table List `envconfig:"TOWLINE_TABLE"`
	// create missing tables like this `TABLE`
	Like string `envconfig:"TOWLINE_LIKE"`
	// the `COLUMNS` that identify a row (default: the primary key)
	Key List `envconfig:"TOWLINE_KEY"`
	// an update replaces a row only if this `COLUMN` is higher (default: the last to arrive wins)
	VersionColumn string `envconfig:"TOWLINE_VERSION_COLUMN"`
	// with --version-column, the `COLUMNS` that every update names beside its key and version (default: all)
	Columns List `envconfig:"TOWLINE_COLUMNS"`
	Replicas

	// the `FOLDER` that keeps updates until they are committed; each writer has its own
	Journal string `envconfig:"TOWLINE_JOURNAL" group:"Buffer"`
	// refuse updates while this much waits
	MaxJournal Size `envconfig:"TOWLINE_MAX_JOURNAL"`
	// the time between flushes
	Flush time.Duration `envconfig:"TOWLINE_FLUSH"`

	// take updates, and serve /metrics and /healthz, at this `ADDRESS`; :8080 is on loopback
	HTTP string `envconfig:"TOWLINE_HTTP" group:"Callers"`
	// the `TOKEN` that callers must send (default: one generated into the journal's folder)
	Token string `envconfig:"TOWLINE_TOKEN"`
	Broker
	// the `SUBJECT` of updates on --nats
	Subject string `envconfig:"TOWLINE_SUBJECT"`
}
