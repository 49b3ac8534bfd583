package feeds

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/secret"
)

// adopt puts a file in force, unless it is wrong.
func (in *Instance) adopt(ctx context.Context, file *File) error {
	l, err := in.check(ctx, file, func() error { return in.await(ctx, file) })
	if err != nil {
		return err
	}
	in.File = file
	in.Adopt(file)
	in.watch.update(func() { clear(in.watch.faults) })
	in.setLineup(ctx, l)
	return nil
}

// reload reads the file again. Runs under way go on as they began.
func (in *Instance) reload(ctx context.Context) {
	file, err := Load(in.File.path, in.File.env)
	if err == nil {
		err = in.adopt(ctx, file)
	}
	if err != nil {
		const refused = "the feeds file is not reloaded, and the old one stays in force"
		in.watch.noteFault(refused, err)
		in.Log.Error().Err(err).Msg(refused)
		return
	}
	in.Log.Info().Int("feeds", len(in.feeds)).Msg("reloaded the feeds file")
}

// check refuses a file with an entry that gives no feed that could run. One bad row among good ones is
// left to fail by itself, so that one client's data cannot keep the others' feeds from running. It calls
// connect once it has checked all that needs no database.
func (in *Instance) check(ctx context.Context, file *File, connect func() error) (lineup, error) {
	for _, e := range file.entries {
		if len(e.forEach.Values) > 0 {
			continue
		}
		if _, err := in.checked(e.template); err != nil {
			return lineup{}, err
		}
	}
	if err := connect(); err != nil {
		return lineup{}, err
	}
	l := file.lineUp(ctx, in.DB)
	faults, good := maps.Clone(l.faults), map[string]bool{}
	for _, f := range l.feeds {
		if !good[f.entry] {
			_, err := in.checked(f)
			faults[f.entry], good[f.entry] = cmp.Or(faults[f.entry], err), err == nil
		}
	}
	for _, e := range file.entries {
		if faults[e.name] != nil && !good[e.name] {
			return l, faults[e.name]
		}
	}
	return l, nil
}

// await returns once the ledger answers. Without Once it waits for a database that is not up yet.
func (in *Instance) await(ctx context.Context, file *File) error {
	// This may upgrade the ledger, which masks the secrets that are held as well as those that it recognises.
	var secrets secret.Set
	for _, e := range file.entries {
		secrets = append(secrets, e.template.secrets()...)
	}
	defer secret.Hold(secrets)()
	read := func() error {
		_, err := in.leases.Roster(ctx)
		return err
	}
	if in.Once {
		return read()
	}
	var once sync.Once
	return db.Retry(ctx, func(err error) {
		once.Do(func() { in.Log.Warn().Err(err).Msg("waiting for the database") })
	}, read)
}

// checked returns a feed's job, or why it cannot run.
func (in *Instance) checked(f *feed) (options.Job, error) {
	if f.broken != nil {
		return options.Job{}, f.broken
	}
	o, err := f.jobOptions()
	if err != nil {
		return o, f.fault(err)
	}
	if err := in.Runner.Check(o); err != nil {
		return o, f.fault(errors.New(f.withKeys(err.Error())))
	}
	return o, nil
}

// setLineup takes the feeds as they are now, and tells of an entry's fault as it comes and goes.
func (in *Instance) setLineup(ctx context.Context, l lineup) {
	in.lineup, in.queue = l, nil
	for _, e := range in.File.entries {
		fault := l.faults[e.name]
		if ctx.Err() != nil || !in.watch.noteFault(e.name, fault) {
			continue
		}
		told := alert{Event: recovered}
		if fault != nil {
			told = alert{Event: failed, Error: fault.Error()}
			in.Log.Error().Str("feed", e.name).Err(fault).Msg("for_each failed")
			if in.Once {
				in.tally.failed = append(in.tally.failed, e.name)
			}
		}
		in.notify(ctx, e.template, told)
	}
}
