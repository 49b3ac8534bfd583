package engine

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

// Network is a streamer's connection to NATS: the user's, or a server of its own.
type Network struct {
	Conn      *bus.Conn
	options   options.Network
	server    *bus.Server // nil on the user's NATS
	joinFile  string      // empty if none could be written
	passing   bool        // the join file is of no use once the work is done
	inherited bool        // an earlier run wrote it, and members may be waiting on it
}

// OpenNetwork connects or serves. The default join file is called by name; with none, no join file is
// written or read.
func OpenNetwork(ctx context.Context, o options.Network, name string, log zerolog.Logger) (n *Network, err error) {
	switch {
	case o.NATS != "" && o.Listen != "":
		return nil, job.Usagef("--listen is for the built-in NATS server, and cannot go with --nats")
	case o.NATS == "" && o.Broker != options.Broker{}:
		return nil, job.Usagef("the --nats-… flags need --nats")
	}
	n = &Network{options: o, joinFile: o.JoinFile, passing: o.JoinFile == ""}
	if name == "" {
		n.joinFile = ""
	} else if n.passing {
		if n.joinFile, err = StatePath(name + ".join"); err != nil {
			n.joinFile = ""
			log.Warn().Err(err).Msg("to attach workers, give --join-file, since the default one cannot be written")
		}
	}

	_, err = os.Stat(n.joinFile)
	n.inherited = err == nil

	if o.NATS != "" {
		if n.Conn, err = bus.Connect(ctx, Access(o.Broker, ""), log); err == nil && n.joinFile != "" {
			err = bus.WriteJoinFile(n.joinFile, Access(o.Broker, ""))
		}
	} else if n.server, err = bus.Serve(bus.ServerOptions{Listen: o.Listen, JoinFile: n.joinFile}, log); err == nil {
		n.Conn, err = n.server.Connect()
	}
	if err != nil {
		return nil, errors.Join(err, n.Close(false))
	}
	return n, nil
}

// Attach returns the command that attaches a worker to a job, from any folder of this machine.
func (n *Network) Attach(code job.Code) string {
	if n.joinFile == "" || n.options.AttachCommand != "" {
		return n.options.AttachCommand
	}
	command := CommandLine("worker", "--join", absolute(n.joinFile))
	if code.Kind == "" || code.Kind == job.Go { // whose worker has it built in
		return command
	}
	return CommandLine("cd", absolute(".")) + " && " + command + " " + CommandLine(code.Flag(), code.Text)
}

// Announce logs the command that attaches a worker.
func Announce(log zerolog.Logger, attach string) {
	log.Info().Str("command", attach).Msg(report.HowToAttach(attach))
}

// Close ends the connection. A join file stays until the work is done, for the run that resumes it.
func (n *Network) Close(done bool) error {
	if n.Conn != nil {
		HangUp(n.Conn)
	}
	if n.server != nil {
		if done && n.passing {
			n.server.Linger() // Attached members leave once they hear that the job is done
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
