package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/options"
)

// staleWithin bounds the wait for a join file in the state folder, whose job may have ended long ago.
const staleWithin = 3 * time.Second

// connect returns a client on the NATS server of --nats or --join, which lasts until the program ends.
func connect(ctx context.Context, o options.Cluster) (*control.Client, error) {
	if err := checkCluster(o); err != nil {
		return nil, err
	}
	conn, err := bus.ConnectOnce(ctx, engine.Access(o.Broker, o.Join))
	if err != nil {
		return nil, err
	}
	return control.NewClient(conn)
}

// runningJobs lists the running jobs, oldest first. Without --nats or --join, those are the ones whose join files
// are in the user's state folder.
func runningJobs(ctx context.Context, o options.Cluster) (jobs []control.Job, err error) {
	if o == (options.Cluster{}) {
		jobs, err = ownJobs(ctx)
	} else {
		jobs, err = jobsOn(ctx, ctx, o)
	}
	slices.SortFunc(jobs, func(a, b control.Job) int {
		return cmp.Or(a.Started.Compare(b.Started), strings.Compare(a.Run, b.Run))
	})
	// Several join files may lead to one server.
	return slices.CompactFunc(jobs, func(a, b control.Job) bool { return a.Run == b.Run }), err
}

func jobsOn(ctx, connecting context.Context, o options.Cluster) ([]control.Job, error) {
	client, err := connect(connecting, o)
	if err != nil {
		return nil, err
	}
	return client.Jobs(ctx)
}

func ownJobs(ctx context.Context) ([]control.Job, error) {
	folder, err := engine.StatePath("")
	files, listErr := os.ReadDir(folder)
	if err := cmp.Or(err, listErr); err != nil {
		return nil, fmt.Errorf("%w; give --join FILE or --nats URL", err)
	}
	connecting, cancel := context.WithTimeout(ctx, staleWithin)
	defer cancel()
	found := make([][]control.Job, len(files))
	var asking sync.WaitGroup
	for i, file := range files {
		if filepath.Ext(file.Name()) == ".join" {
			o := options.Cluster{Join: filepath.Join(folder, file.Name())}
			asking.Go(func() { found[i], _ = jobsOn(ctx, connecting, o) }) // a stopped job leaves its file
		}
	}
	asking.Wait()
	return slices.Concat(found...), ctx.Err()
}

// remoteLedgers returns those that writers can read for this command.
func remoteLedgers(ctx context.Context, o options.Reading) (ledgers []control.Ledger, err error) {
	client, err := connect(ctx, o.Cluster)
	if err != nil {
		return nil, err
	}
	remotes, err := client.Ledgers(ctx)
	var others []string
	for _, r := range remotes {
		if o.Database == "" || r.Label == o.Database || strings.HasSuffix(r.Label, "/"+o.Database) {
			ledgers = append(ledgers, r)
		} else {
			others = append(others, r.Label)
		}
	}
	switch {
	case err != nil || ledgers != nil:
		return ledgers, err
	case others != nil:
		return nil, fmt.Errorf("no writer has the database %s; they have %s", o.Database, strings.Join(others, ", "))
	}
	return nil, errors.New("no writer of this release answers on NATS; start one, or name the database with --db")
}
