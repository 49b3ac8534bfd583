package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/formats"
)

// specFlags are the flags that state a job.
type specFlags struct {
	spec job.Spec

	mode, format, decimal, dates *choice
	quote, escape                *choice
	key, by                      []string
	scope, mapped, set           []string
	maxMemory                    size
}

func (f *specFlags) addTarget(flags *pflag.FlagSet) {
	target := &f.spec.Target
	f.mode = newChoice("", "append", "upsert", "update", "sync", "replace")
	flags.StringVar(&target.Table, "table", "", "the `TABLE` to write, also as db.table or inventory_{day} (default: weights for lines, else the file's stem)")
	flags.StringVar(&target.Like, "like", "", "create missing tables like this `TABLE`")
	flags.Var(f.mode, "mode", "the `MODE`: append, upsert, update, sync or replace (default: append, or upsert with --key)")
	flags.StringArrayVar(&f.key, "key", nil, "the `COLUMNS` that identify a row, with commas between")
	flags.StringArrayVar(&f.scope, "scope", nil, "fill a column, and make it part of the key and of the job: `COLUMN=VALUE` (repeats)")
	flags.StringArrayVar(&f.mapped, "map", nil, "fill a column from any header, or an XML or JSON path: `COLUMN=FIELD` (repeats)")
	flags.Var(&target.MaxDelete, "max-delete", "the most rows that a sync may delete (default 10%), or by which a replace may shrink the table (default 50%)")
	flags.Var(&target.MaxRejects, "max-rejects", "stop past this many rejects (default: only a plainly wrong file is stopped; replace allows none)")
}

func (f *specFlags) addReading(flags *pflag.FlagSet) {
	reading := &f.spec.Reading
	f.format = newChoice("", formats.Names()...)
	f.decimal = newChoice("", ".", ",")
	f.dates = newChoice("", string(record.DayFirst), string(record.MonthFirst))
	flags.Var(f.format, "format", "the `FORMAT`: "+strings.Join(formats.Names(), ", ")+
		" (default: by extension; else csv if a flag speaks of fields, else lines)")
	flags.StringVar(&reading.Encoding, "encoding", "", "the text's encoding by `NAME`, such as windows-1252 (default: UTF-8, or what a byte-order mark says)")
	flags.StringVar(&reading.Delimiter, "delimiter", "", "the CSV separator, a `CHARACTER` or \"tab\" (default: found from the file)")
	f.quote, f.escape = newChoice("", "none", "always"), newChoice("", "backslash")
	flags.Var(f.quote, "quote", "the `RULE` for CSV quotes: none reads them as text; "+
		"always trusts them, also around lines that look like records")
	flags.Var(f.escape, "escape", "the CSV escape `STYLE`: backslash reads \\\", \\t and \\N, as MySQL's INTO OUTFILE writes")
	flags.Int64Var(&reading.HeaderLine, "header-line", 0,
		"the header of a CSV file or a sheet is on line `N` (default: found from the file)")
	flags.StringVar(&reading.Columns, "columns", "", "the `FIELDS` of a file with no header: a,b,c or sku=1,price=7")
	flags.StringVar(&reading.Record, "record", "", "the XML `ELEMENT`, or the JSON field, that holds the records")
	flags.StringArrayVar(&reading.Sheets, "sheet", nil, "an Excel sheet to read, by `NAME` (repeats)")
	flags.Var(f.decimal, "decimal", "the decimal `MARK`, a point or a comma, where the values leave it open")
	flags.Var(f.dates, "date-order", "the `ORDER` of dates such as 03/04/2026, dmy or mdy, where the values leave it open")
	flags.Var((*year)(&reading.Spelling.YearsFrom), "years-from",
		"the earliest `YEAR` that two digits can mean: with 1930, 68 is 1968 and 29 is 2029")
	flags.Var((*currency)(&reading.Spelling.Currency), "currency",
		"the `CURRENCY` that amounts may have, such as EUR, or any (default: each field's most frequent)")
	flags.BoolVar(&reading.Newest, "newest", false, "of a glob's or a folder's files, read only the one that was modified last")
	flags.DurationVar(&reading.MaxAge, "max-age", 0, "fail on a file that was last modified longer ago than this, such as 36h")
	flags.StringArrayVar(&reading.Remote.Headers, "header", nil, "an HTTP `HEADER` such as 'Authorization: Bearer …' (repeats)")
	flags.StringVar(&reading.Remote.SSHKey, "ssh-key", "", "the private key `FILE` for SFTP")
	flags.StringVar(&reading.Remote.KnownHosts, "known-hosts", "", "the known hosts `FILE` for SFTP (default ~/.ssh/known_hosts)")
}

// defaultOverlap outlasts nearly every transaction, and a replica's usual lag.
const defaultOverlap = 10 * time.Minute

func (f *specFlags) addQuery(flags *pflag.FlagSet) {
	query := &f.spec.Reading.Query
	flags.StringVar(&query.From, "from", "", "the database to query, a `URL` or an SQLite file")
	flags.StringVar(&query.SQL, "query", "", "the `SQL` whose rows are the records or, with --each, the groups")
	flags.StringArrayVar(&f.by, "by", nil, "unique `COLUMNS` to page and resume by (default: a plain select's own key)")
	flags.StringVar(&query.Since, "since", "", "with --key: read only the rows whose time in this `COLUMN` has moved")
	flags.DurationVar(&query.Overlap, "overlap", defaultOverlap, "how far --since looks back for rows that committed late")
	flags.StringVar(&query.Each, "each", "", "`SQL` to run for each row of --query, with the --arg values and then that row as parameters")
	flags.BoolVar(&query.PerGroup, "per-group", false, "give one --exec program a whole group, and take its answer at the end")
	flags.StringArrayVar(&query.Args, "arg", nil, "the `VALUE` of a ? in the queries (repeats)")
}

func (f *specFlags) addFunction(flags *pflag.FlagSet) {
	function := &f.spec.Function
	flags.StringArrayVar(&f.set, "set", nil, "compute a column: `COLUMN=EXPRESSION` (repeats)")
	flags.StringVar(&function.Where, "where", "", "keep only the records for which this `EXPRESSION` is true")
	flags.StringVar(&function.Exec, "exec", "", "a `COMMAND` that answers each line of JSON with one line of JSON")
	flags.BoolVar(&f.spec.Target.Discard, "discard", false, "run the function for its effects, and keep no rows")
	flags.DurationVar(&function.Timeout, "timeout", 0, "how long --exec may take over one record (default 10m)")
	flags.Int64Var(&function.RestartAfter, "restart-after", 0, "restart each --exec process after `N` records")
	flags.Var(&f.maxMemory, "max-memory", "restart an --exec process past this size (default: once it has grown by 128MiB, less with many workers)")
	flags.Float64Var(&f.spec.Rate, "rate", 0, "at most `N` records a second, across all workers")
}

func (f *specFlags) addRun(flags *pflag.FlagSet) {
	flags.StringVar(&f.spec.Name, "name", "", "a `NAME` that makes this a job of its own, and stands for the file's in a weights table")
	flags.BoolVar(&f.spec.Restart, "restart", false, "read from the first record, whatever the ledger says")
	flags.BoolVar(&f.spec.RetryRejects, "retry-rejects", false, "run only the job's stored rejects again")
	flags.BoolVar(&f.spec.DryRun, "dry-run", false, "read the source and show what the job would do; write nothing")
	flags.Int64Var(&f.spec.Limit, "limit", 0, "stop after `N` records; the same command without it goes on")
	flags.BoolVar(&f.spec.AcceptChanges, "accept-changes", false, "take a file whose shape differs from the last good run's")
}

// build returns the job that the flags state.
func (f *specFlags) build(sources []string) (job.Spec, error) {
	spec := f.spec
	reading, function, target := &spec.Reading, &spec.Function, &spec.Target
	var errs [3]error
	target.Scope, errs[0] = pairs("scope", f.scope)
	target.Map, errs[1] = pairs("map", f.mapped)
	function.Set, errs[2] = pairs("set", f.set)
	if err := errors.Join(errs[:]...); err != nil {
		return spec, err
	}

	target.Key, target.Mode = names(f.key), job.Append
	if len(target.Key) > 0 {
		target.Mode = job.Upsert
	}
	target.Mode = cmp.Or(job.Mode(f.mode.value), target.Mode)
	function.MaxMemory, function.PerGroup = int64(f.maxMemory), reading.Query.PerGroup

	reading.Sources, reading.Format, reading.Query.By = sources, f.format.value, names(f.by)
	reading.Spelling.Decimal, reading.Spelling.Dates = f.decimal.value, record.DateOrder(f.dates.value)
	function.Spelling = reading.Spelling
	reading.Quote, reading.Escape = f.quote.value, f.escape.value
	reading.Sheets = slices.DeleteFunc(slices.Clone(reading.Sheets), func(name string) bool { return name == "" })
	// With a program, --key and --map speak of its answers.
	reading.Fields = reading.DescribesTable() || function.Exec == "" && len(target.Key)+len(target.Map) > 0
	for _, p := range target.Map {
		reading.Paths = append(reading.Paths, p.Value)
	}
	return spec, checkSpec(spec)
}

// checkSpec refuses flags that cannot go together, so that none is ever ignored.
func checkSpec(spec job.Spec) error {
	reading, query, function, target := spec.Reading, spec.Reading.Query, spec.Function, spec.Target
	isQuery := query.SQL != ""
	readsFiles := reading.DescribesTable() || len(reading.Sheets) > 0 || reading.Format+reading.Encoding+reading.Record != ""
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{!isQuery && query.From == "" && len(reading.Sources) == 0, "name a source: files, folders, URLs, - for standard input, or --from with --query"},
		{isQuery != (query.From != ""), "--from and --query go together"},
		{isQuery && len(reading.Sources) > 0, "a job reads files or a query, not both"},
		{isQuery && readsFiles, "--format, --encoding, --delimiter, --quote, --escape, --header-line, --columns, " +
			"--record and --sheet are for files, not queries"},
		{isQuery && (reading.Newest || reading.MaxAge != 0), "--newest and --max-age are for files, not queries"},
		{reading.MaxAge < 0, "--max-age cannot be negative"},
		{reading.HeaderLine < 0, "--header-line counts lines from 1"},
		{!isQuery && (query.Each != "" || len(query.By)+len(query.Args) > 0), "--by, --each and --arg need --query"},
		{query.Since != "" && (!isQuery || query.Each != ""), "--since needs --query, and no --each"},
		{query.Since != "" && target.Mode != job.Upsert && target.Mode != job.Update,
			"--since reads only some rows, so it needs --key or --mode update, and cannot append, sync or replace"},
		{query.Overlap < 0 || query.Since == "" && query.Overlap != defaultOverlap && query.Overlap != 0,
			"--overlap needs --since, and cannot be negative"},
		{query.PerGroup && (query.Each == "" || function.Exec == ""), "--per-group needs --each and --exec"},
		{function.Exec == "" && (function.Timeout != 0 || function.RestartAfter != 0 || function.MaxMemory != 0), "--timeout, --restart-after and --max-memory need --exec"},
		{function.Timeout < 0 || function.RestartAfter < 0 || !(spec.Rate >= 0), "--timeout, --restart-after and --rate cannot be negative"},
		{spec.Limit < 0, "--limit cannot be negative"},
		{target.Discard && (target.Table != "" || target.Like != "" || target.Mode != job.Append || len(target.Key) > 0), "--discard keeps no rows, so it takes no --table, --like, --mode or --key"},
		{target.MaxDelete.Given && target.Mode != job.Sync && target.Mode != job.Replace, "--max-delete needs --mode sync or replace"},
	} {
		if rule.broken {
			return &job.UsageError{Message: rule.message}
		}
	}
	return nil
}
