package cli

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/replica"
	"github.com/towline/towline/internal/writer"
)

const defaultMaxLag = 5 * time.Second

// replicaFlags name the replicas that a process's writers must not outrun.
type replicaFlags struct{ options replica.Options }

func (f *replicaFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.options.URLs, "replica", nil, "slow down for the replica at this `URL`: mysql://user:password@host:3306 (repeats)")
	flags.StringVar(&f.options.PasswordFile, "replica-password-file", "", "a `FILE` that holds the password of --replica")
	flags.DurationVar(&f.options.MaxLag, "max-lag", defaultMaxLag, "how far a --replica may fall behind")
}

// open returns what paces writes, which is nil without --replica, and what ends its connections.
func (f *replicaFlags) open(ctx context.Context) (pace writer.Pace, stop func(), err error) {
	if len(f.options.URLs) == 0 {
		if f.options.MaxLag != defaultMaxLag || f.options.PasswordFile != "" {
			return nil, nil, job.Usagef("--max-lag and --replica-password-file need --replica")
		}
		return nil, func() {}, nil
	}
	guard, err := replica.Open(ctx, f.options)
	if err != nil {
		return nil, nil, err
	}
	return guard.Pace, guard.Close, nil
}
