package feeds

import (
	"cmp"
	"context"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// DryRun checks the file, and gives the named feeds, or all, a dry run each, whether they are due or
// not. It writes nothing. Its error is as that of Serve with Once.
func (in *Instance) DryRun(ctx context.Context, names []string, show func(feed string, r job.Receipt)) error {
	l, err := in.check(ctx, in.File, func() error { return nil })
	if err != nil {
		return err
	}
	in.Adopt(in.File)
	feeds := l.feeds
	if len(names) > 0 {
		feeds = nil
	}
	for _, name := range names {
		if l.byName[name] == nil {
			return job.Usagef("%s has no feed named %q", in.File.path, name)
		}
		feeds = append(feeds, l.byName[name])
	}
	var all tally
	for entry, fault := range l.faults {
		if fault != nil && len(names) == 0 {
			all.failed = append(all.failed, entry)
			show(entry, job.Receipt{State: job.Failed, Error: fault.Error()})
		}
	}
	for i := 0; i < len(feeds) && ctx.Err() == nil; i++ {
		all.add(feeds[i].name, in.rehearse(ctx, feeds[i], show))
	}
	return cmp.Or(ctx.Err(), all.err(""))
}

func (in *Instance) rehearse(ctx context.Context, f *feed, show func(string, job.Receipt)) job.FeedRun {
	defer secret.Hold(f.secrets())()
	var receipt job.Receipt
	o, err := in.checked(f)
	if err == nil {
		o.DryRun = true
		receipt, err = in.Runner.Run(ctx, o)
	}
	run := f.outcome(ctx, receipt, err)
	receipt.State, receipt.Error = run.State, secret.Mask(run.Error)
	show(f.name, receipt)
	return run
}
