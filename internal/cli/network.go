package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
)

// networkFlags say how members reach a streamer.
type networkFlags struct {
	nats     bus.Options
	listen   string
	joinFile string
}

func (f *networkFlags) add(flags *pflag.FlagSet) {
	addNATSFlags(flags, &f.nats)
	flags.StringVar(&f.listen, "listen", "", "the `ADDRESS` of the built-in NATS server; beyond loopback it uses TLS (default: a free port on loopback)")
	flags.StringVar(&f.joinFile, "join-file", "", "where to write the `FILE` that attaches workers and writers (default: in your state folder)")
}

// network is a streamer's connection to NATS: the user's, or a server of its own.
type network struct {
	conn      *bus.Conn
	server    *bus.Server // nil on the user's NATS
	joinFile  string      // empty if none could be written
	passing   bool        // the join file is of no use once the work is done
	inherited bool        // an earlier run wrote it, and members may be waiting on it
}

// open connects or serves. The default join file is called by name; with none, no join file is
// written or read.
func (f *networkFlags) open(ctx context.Context, name string, log zerolog.Logger) (n *network, err error) {
	switch {
	case f.nats.URL != "" && f.listen != "":
		return nil, job.Usagef("--listen is for the built-in NATS server, and cannot go with --nats")
	case f.nats.URL == "" && f.nats != bus.Options{}:
		return nil, job.Usagef("the --nats-… flags need --nats")
	}
	n = &network{joinFile: f.joinFile, passing: f.joinFile == ""}
	if name == "" {
		n.joinFile = ""
	} else if n.passing {
		if n.joinFile, err = statePath(name + ".join"); err != nil {
			n.joinFile = ""
			log.Warn().Msgf("no join file can be written (%v); to attach workers, give --join-file", err)
		}
	}

	_, err = os.Stat(n.joinFile)
	n.inherited = err == nil

	if f.nats.URL != "" {
		if n.conn, err = bus.Connect(ctx, f.nats, log); err == nil && n.joinFile != "" {
			err = bus.WriteJoinFile(n.joinFile, f.nats)
		}
	} else if n.server, err = bus.Serve(bus.ServerOptions{Listen: f.listen, JoinFile: n.joinFile}, log); err == nil {
		n.conn, err = n.server.Connect()
	}
	if err != nil {
		return nil, errors.Join(err, n.close(false))
	}
	return n, nil
}

// attach returns the command that attaches a worker to a job.
func (n *network) attach(exec string) string {
	if n.joinFile == "" {
		return ""
	}
	args := []string{"worker", "--join", n.joinFile}
	if exec != "" {
		args = append(args, "--exec", exec)
	}
	return commandLine(args...)
}

// close ends the connection. A join file stays until the work is done, for the run that resumes it.
func (n *network) close(done bool) error {
	if n.conn != nil {
		hangUp(n.conn)
	}
	if n.server != nil {
		if done && n.passing {
			n.server.Linger() // attached members leave once they hear that the job is done
		}
		n.server.Close()
	}
	if !done || !n.passing || n.joinFile == "" {
		return nil
	}
	if err := os.Remove(n.joinFile); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("remove the join file: %w", err)
	}
	return nil
}
