package feeds

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/secret"
)

// check refuses an entry that gives no feed that could run. One bad row among good ones is left to
// fail by itself, so that one client's data cannot keep the others' feeds from running.
func (in *Instance) check(ctx context.Context) error {
	// Plain entries come first, since they are checked without a database.
	for _, plain := range []bool{true, false} {
		for _, e := range in.File.entries {
			if plain != (len(e.forEach().Values) == 0) {
				continue
			}
			if err := in.checkEntry(ctx, e); err != nil {
				return err
			}
		}
		if plain {
			if err := in.await(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// await returns once the ledger answers. Without Once it waits for a database that is not up yet.
func (in *Instance) await(ctx context.Context) error {
	// This may upgrade the ledger, which masks the secrets that are held as well as those that it recognises.
	var secrets secret.Set
	for _, e := range in.File.entries {
		if f, err := in.File.feed(e, nil); err == nil {
			secrets = append(secrets, f.secrets()...)
		}
	}
	defer secret.Hold(secrets)()
	read := func() error {
		_, err := in.ledger.Roster(ctx)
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

func (in *Instance) checkEntry(ctx context.Context, e entry) error {
	feeds, failure := in.File.feeds(ctx, in.DB, e)
	for _, f := range feeds {
		_, err := in.checked(f)
		if err == nil {
			return nil
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// checked returns a feed's job, or why it cannot run.
func (in *Instance) checked(f feed) (options.Job, error) {
	if f.broken != nil {
		return options.Job{}, f.broken
	}
	o, err := f.jobOptions()
	if err == nil {
		err = in.Runner.Check(o)
	}
	if err != nil {
		return o, placed(in.File.path, f.line, f.masked(err))
	}
	return o, nil
}

// expand reads every for_each again. An entry whose query fails has no feeds until it works.
func (in *Instance) expand(ctx context.Context) {
	in.feeds = nil
	positions := map[string]int{}
	for _, e := range in.File.entries {
		feeds, err := in.File.feeds(ctx, in.DB, e)
		if ctx.Err() == nil {
			in.report(ctx, e, err)
		}
		for _, f := range feeds {
			if i, ok := positions[f.name]; ok {
				in.feeds[i].broken = placed(in.File.path, e.line,
					errors.New("two feeds have this name; put columns in the name that tell the rows of for_each apart"))
				continue
			}
			positions[f.name] = len(in.feeds)
			in.feeds = append(in.feeds, f)
		}
	}
}

// report tells of an entry's fault when it first appears.
func (in *Instance) report(ctx context.Context, e entry, fault error) {
	if !in.trouble.noteFault(e.name, fault) {
		return
	}
	in.Log.Error().Str("feed", e.name).Msg(fault.Error())
	if in.Once {
		in.failed = append(in.failed, e.name)
	}
	if f, err := in.File.feed(e, nil); err == nil {
		in.background.Go(func() { in.notify(ctx, f, failure{Feed: e.name, Error: fault.Error()}) })
	}
}
