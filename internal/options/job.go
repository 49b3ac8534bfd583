// Package options declares every option once, as a field of a struct. The field's tag names its
// variable, from which its flag and its key in a feeds file follow, and its comment is its help:
//
//	envconfig  the variable: TOWLINE_MAX_DELETE gives --max-delete, and the key max-delete
//	choices    the only values that it takes, in any letter case
//	group      the heading in --help, for this field and those after it
//	feed       "no" if a feed cannot set it; "code" if a row of for_each must not become part of it
//
// A word in back quotes names the value in --help. The package may import job, column, record and formats.
package options

import (
	"time"

	"github.com/towline/towline/internal/job"
)

// Job is a job with all that it takes to run it. A field's zero value is its default.
type Job struct {
	// files, folders, globs, URLs, or - for standard input
	Sources []string `ignored:"true"`

	// the target's `DATABASE`: mysql://user:password@host/db, postgres://…, or an SQLite file (default towline.db)
	DB string `envconfig:"TOWLINE_DB" group:"Target"`
	// a `FILE` that holds the password of --db
	DBPasswordFile string `envconfig:"TOWLINE_DB_PASSWORD_FILE"`
	// the `TABLE` to write, also as db.table or inventory_{day} (default: weights for lines, else the file's stem)
	Table string `envconfig:"TOWLINE_TABLE"`
	// create missing tables like this `TABLE`
	Like string `envconfig:"TOWLINE_LIKE"`
	// the `MODE`: append, upsert, update, sync or replace (default: append, or upsert with --key)
	Mode job.Mode `envconfig:"TOWLINE_MODE" choices:"append upsert update sync replace"`
	// the `COLUMNS` that identify a row, with commas between
	Key List `envconfig:"TOWLINE_KEY"`
	// fill a column, and make it part of the key and of the job: `COLUMN=VALUE` (repeats)
	Scope List `envconfig:"TOWLINE_SCOPE"`
	// fill a column from any header, or an XML or JSON path: `COLUMN=FIELD` (repeats)
	Map List `envconfig:"TOWLINE_MAP"`
	// find a column's value in another table, and store that row's key: `COLUMN=TABLE.COLUMN` (repeats)
	Lookup List `envconfig:"TOWLINE_LOOKUP"`
	// looked-up `COLUMNS` whose unknown values get a new row (default: their records are rejects)
	CreateMissing List `envconfig:"TOWLINE_CREATE_MISSING"`
	// make a list's elements the record's rows in a child table: `TABLE=FIELD` (repeats)
	Child List `envconfig:"TOWLINE_CHILD"`
	// the most rows that a sync may delete (default 10%), or by which a replace may shrink the table (default 50%)
	MaxDelete job.Limit `envconfig:"TOWLINE_MAX_DELETE"`
	// stop past this many rejects (default: only a plainly wrong file is stopped; replace allows none)
	MaxRejects job.Limit `envconfig:"TOWLINE_MAX_REJECTS"`
	// reject a record, and keep its stored row, unless this `EXPRESSION` is true; old.COLUMN is the stored value
	Check string `envconfig:"TOWLINE_CHECK" feed:"code"`
	// a sync sets this in place of deleting, and a row that returns gets the default: `COLUMN=EXPRESSION` (repeats)
	OnMissing List `envconfig:"TOWLINE_ON_MISSING" feed:"code"`
	// log each insert, change and delete in this `TABLE`, with the old row and the new
	Changes string `envconfig:"TOWLINE_CHANGES"`
	Replicas

	// the `FORMAT` (default: by extension; else csv if a flag speaks of fields, else lines)
	Format Format `envconfig:"TOWLINE_FORMAT" group:"Files"`
	// the text's encoding by `NAME`, such as windows-1252 (default: UTF-8, or what a byte-order mark says)
	Encoding string `envconfig:"TOWLINE_ENCODING"`
	// the CSV separator, a `CHARACTER` or "tab" (default: found from the file)
	Delimiter string `envconfig:"TOWLINE_DELIMITER"`
	// the `RULE` for CSV quotes: none reads them as text; always trusts them, also around lines that look like records
	Quote string `envconfig:"TOWLINE_QUOTE" choices:"none always"`
	// the CSV escape `STYLE`: backslash reads \", \t and \N, as MySQL's INTO OUTFILE writes
	Escape string `envconfig:"TOWLINE_ESCAPE" choices:"backslash"`
	// the header of a CSV file or a sheet is on line `N` (default: found from the file)
	HeaderLine int64 `envconfig:"TOWLINE_HEADER_LINE"`
	// the `FIELDS` of a file with no header: a,b,c or sku=1,price=7
	Columns string `envconfig:"TOWLINE_COLUMNS"`
	// the XML `ELEMENT`, or the JSON field, that holds the records
	Record string `envconfig:"TOWLINE_RECORD"`
	// an Excel sheet to read, by `NAME` (repeats)
	Sheet List `envconfig:"TOWLINE_SHEET"`
	// the decimal `MARK`, a point or a comma, where the values leave it open
	Decimal string `envconfig:"TOWLINE_DECIMAL" choices:". ,"`
	// the `ORDER` of dates such as 03/04/2026, dmy or mdy, where the values leave it open
	DateOrder string `envconfig:"TOWLINE_DATE_ORDER" choices:"dmy mdy"`
	// the earliest `YEAR` that two digits can mean: with 1930, 68 is 1968 and 29 is 2029
	YearsFrom Year `envconfig:"TOWLINE_YEARS_FROM"`
	// the `CURRENCY` that amounts may have, such as EUR, or any (default: each field's most frequent)
	Currency Currency `envconfig:"TOWLINE_CURRENCY"`
	// of a glob's or a folder's files, read only the one that was modified last
	Newest bool `envconfig:"TOWLINE_NEWEST"`
	// fail on a file that was last modified longer ago than this, such as 36h
	MaxAge time.Duration `envconfig:"TOWLINE_MAX_AGE"`
	// an HTTP `HEADER` such as 'Authorization: Bearer …' (repeats)
	Header List `envconfig:"TOWLINE_HEADER"`
	// the private key `FILE` for SFTP
	SSHKey string `envconfig:"TOWLINE_SSH_KEY"`
	// the known hosts `FILE` for SFTP (default ~/.ssh/known_hosts)
	KnownHosts string `envconfig:"TOWLINE_KNOWN_HOSTS"`

	// the database to query, a `URL` or an SQLite file
	From string `envconfig:"TOWLINE_FROM" group:"Queries"`
	// the `SQL` whose rows are the records or, with --each, the groups
	Query string `envconfig:"TOWLINE_QUERY" feed:"code"`
	// unique `COLUMNS` to page and resume by (default: a plain select's own key)
	By List `envconfig:"TOWLINE_BY"`
	// with --key: read only the rows whose time in this `COLUMN` has moved
	Since string `envconfig:"TOWLINE_SINCE"`
	// how far --since looks back for rows that committed late (default 10m)
	Overlap *time.Duration `envconfig:"TOWLINE_OVERLAP"`
	// `SQL` to run for each row of --query, with the --arg values and then that row as parameters
	Each string `envconfig:"TOWLINE_EACH" feed:"code"`
	// give the program a whole group, and take its answer at the end
	PerGroup bool `envconfig:"TOWLINE_PER_GROUP"`
	// the `VALUE` of a ? in the queries (repeats)
	Arg List `envconfig:"TOWLINE_ARG"`

	// compute a column: `COLUMN=EXPRESSION` (repeats)
	Set List `envconfig:"TOWLINE_SET" feed:"code" group:"Function"`
	// a constant for expressions and programs: `NAME=VALUE` (repeats)
	Var List `envconfig:"TOWLINE_VAR"`
	// keep only the records for which this `EXPRESSION` is true
	Where string `envconfig:"TOWLINE_WHERE" feed:"code"`
	// a `COMMAND` that answers each line of JSON with one line of JSON
	Exec string `envconfig:"TOWLINE_EXEC" feed:"code"`
	// a plain or async Python function that makes rows of a record: `FILE:FUNCTION`
	Python string `envconfig:"TOWLINE_PYTHON" feed:"code"`
	// the `NAME` of a Go function, which only workers that are built with it can run
	Function string `envconfig:"TOWLINE_FUNCTION"`
	// each copy of the program works on up to `N` records at once
	InFlight int `envconfig:"TOWLINE_IN_FLIGHT"`
	// give the program lists of up to `N` records, and take a list of answers
	Batch int `envconfig:"TOWLINE_BATCH"`
	// reject a record after `N` retries that failed while other records succeeded (default 10)
	Retries *int `envconfig:"TOWLINE_RETRIES"`
	// keep answers from run to run, and call the program only for a changed record or program
	Remember bool `envconfig:"TOWLINE_REMEMBER"`
	// run the function for its effects, and keep no rows
	Discard bool `envconfig:"TOWLINE_DISCARD"`
	// how long the program may take over one record or batch (default 10m)
	Timeout time.Duration `envconfig:"TOWLINE_TIMEOUT"`
	// restart each process of the program after `N` records
	RestartAfter int64 `envconfig:"TOWLINE_RESTART_AFTER"`
	// restart a process of the program past this size (default: when it keeps growing)
	MaxMemory Size `envconfig:"TOWLINE_MAX_MEMORY"`
	// at most `N` records a second, across all workers
	Rate float64 `envconfig:"TOWLINE_RATE"`

	// a `NAME` that makes this a job of its own, and stands for the file's in a weights table
	Name string `envconfig:"TOWLINE_NAME" feed:"no" group:"Run"`
	// read from the first record, whatever the ledger says
	Restart bool `envconfig:"TOWLINE_RESTART" feed:"no"`
	// run only the job's stored rejects again
	RetryRejects bool `envconfig:"TOWLINE_RETRY_REJECTS"`
	// read the source and show what the job would do; write nothing
	DryRun bool `envconfig:"TOWLINE_DRY_RUN" feed:"no"`
	// stop after `N` records; the same command without it goes on
	Limit int64 `envconfig:"TOWLINE_LIMIT" feed:"no"`
	// take a file whose shape differs from the last good run's
	AcceptChanges bool `envconfig:"TOWLINE_ACCEPT_CHANGES"`

	// run `N` workers in this process (default: one for each core; 1 with --in-flight; none with --nats)
	Workers *int `envconfig:"TOWLINE_WORKERS" group:"Cluster"`
	// run `N` writers in this process (default 3; with --nats, only if --db is given)
	Writers *int `envconfig:"TOWLINE_WRITERS"`
	// without --db, which database to use if writers point at several: its `NAME`, or host/name
	Database string `envconfig:"TOWLINE_DATABASE" feed:"no"`
	// how much may be under way between the source and the commit (default 32MiB)
	Window  Size `envconfig:"TOWLINE_WINDOW" feed:"no"`
	Network `feed:"no"`
	Page    `feed:"no" group:"Output"`
}
