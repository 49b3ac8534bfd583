package options

import (
	"cmp"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// defaultOverlap outlasts nearly every transaction, and a replica's usual lag.
const defaultOverlap = 10 * time.Minute

// Spec checks the options, and returns what they mean to the streamer, workers and writers.
func (o Job) Spec() (spec job.Spec, err error) {
	for _, f := range Fields(&o) {
		if err := f.check(); err != nil {
			return spec, job.Usagef("--%s takes %s", f.Name, err)
		}
	}
	spelling := record.Spelling{
		Decimal: o.Decimal, Dates: record.DateOrder(o.DateOrder),
		YearsFrom: int16(o.YearsFrom), Currency: string(o.Currency),
	}
	spec = job.Spec{
		Name: o.Name, Restart: o.Restart, DryRun: o.DryRun, AcceptChanges: o.AcceptChanges,
		RetryRejects: o.RetryRejects, Limit: o.Limit, Rate: o.Rate,
		Reading: job.Reading{
			Sources: o.Sources, Newest: o.Newest, MaxAge: o.MaxAge,
			Format: string(o.Format), Encoding: o.Encoding, Delimiter: o.Delimiter, Record: o.Record,
			Quote: o.Quote, Escape: o.Escape, HeaderLine: o.HeaderLine, Columns: o.Columns, Spelling: spelling,
			Sheets: slices.DeleteFunc(slices.Clone(o.Sheet), func(name string) bool { return name == "" }),
			Remote: job.Remote{Headers: o.Header, SSHKey: o.SSHKey, KnownHosts: o.KnownHosts},
			Query: job.Query{
				From: o.From, SQL: o.Query, By: o.By.Names(), Each: o.Each, PerGroup: o.PerGroup, Args: o.Arg,
				Since: o.Since, Overlap: *cmp.Or(o.Overlap, new(defaultOverlap)),
			},
		},
		Function: job.Function{
			Set: o.Set.pairs("set", &err), Where: o.Where, PerGroup: o.PerGroup, Timeout: o.Timeout,
			RestartAfter: o.RestartAfter, MaxMemory: int64(o.MaxMemory), Spelling: spelling,
		},
		Target: job.Target{
			Table: o.Table, Like: o.Like, Mode: cmp.Or(o.Mode, job.Append), Key: o.Key.Names(), Discard: o.Discard,
			Scope: o.Scope.pairs("scope", &err), Map: o.Map.pairs("map", &err),
			MaxDelete: o.MaxDelete, MaxRejects: o.MaxRejects,
		},
	}
	err = cmp.Or(err, o.addCode(&spec.Function))
	reading, target := &spec.Reading, &spec.Target
	if o.Mode == "" && len(target.Key) > 0 {
		target.Mode = job.Upsert
	}
	err = cmp.Or(err, o.addOtherTables(&spec))
	// With a program, --key and --map speak of its answers.
	reading.Fields = reading.DescribesTable() || spec.Function.Pure() &&
		len(target.Key)+len(target.Map)+len(target.Lookups) > 0
	for _, p := range target.Map {
		reading.Paths = append(reading.Paths, p.Value)
	}
	return spec, cmp.Or(err, o.addGuards(target), checkSpec(spec))
}

// checkSpec refuses flags that cannot go together, so that none is ever ignored.
func checkSpec(spec job.Spec) error {
	reading, query, function, target := spec.Reading, spec.Reading.Query, spec.Function, spec.Target
	isQuery := query.SQL != ""
	readsFiles := reading.DescribesTable() || len(reading.Sheets) > 0 ||
		reading.Format+reading.Encoding+reading.Record != ""
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{!isQuery && query.From == "" && len(reading.Sources) == 0,
			"name a source: files, folders, URLs, - for standard input, or --from with --query"},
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
		{query.PerGroup && (query.Each == "" || function.Pure()),
			"--per-group needs --each, and --exec, --python or --function"},
		{function.Timeout < 0 || function.RestartAfter < 0 || !(spec.Rate >= 0),
			"--timeout, --restart-after and --rate cannot be negative"},
		{spec.Limit < 0, "--limit cannot be negative"},
		{target.Discard && (target.Table != "" || target.Like != "" || target.Mode != job.Append ||
			len(target.Key) > 0),
			"--discard keeps no rows, so it takes no --table, --like, --mode or --key"},
		{target.MaxDelete.Given && target.Mode != job.Sync && target.Mode != job.Replace,
			"--max-delete needs --mode sync or replace"},
	} {
		if rule.broken {
			return &job.UsageError{Message: rule.message}
		}
	}
	return nil
}
