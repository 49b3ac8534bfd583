package engine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/secret"
)

// statusOf returns what reads a job's status, with the commands that act on the job.
func (e Engine) statusOf(t *task, o options.Job, n *Network) func() job.Status {
	reading := t.ledgerOptions(o, n)
	commands := job.Commands{
		Attach:  n.Attach(t.code),
		Rejects: withOptions(CommandLine("streamer", "rejects", t.job.ID), reading),
		Status:  withOptions(CommandLine("streamer", "status", t.job.ID), reading),
		Piped:   slices.Contains(o.Sources, "-"),
	}
	if reach := n.cluster(); reach != (options.Cluster{}) {
		resume := CommandLine("streamer", "control", t.job.ID, "resume")
		commands.Unpause = withOptions(resume, options.Reading{Cluster: reach})
	}
	return func() job.Status {
		status := t.job.Status()
		status.Commands = commands
		if e.Resume != nil && status.Receipt != nil {
			status.Commands.Resume = e.Resume(*status.Receipt)
		}
		return status
	}
}

// ledgerOptions says how another command reaches the job's ledger, from any folder.
func (t *task) ledgerOptions(o options.Job, n *Network) (reading options.Reading) {
	switch {
	case t.db != nil && strings.Contains(o.DB, "://"):
		reading.DB, reading.DBPasswordFile = o.DB, absolute(o.DBPasswordFile)
	case t.db != nil && (o.DB != "" || !o.Discard): // the ledger of --discard is found anyway
		reading.DB = absolute(cmp.Or(o.DB, DefaultDatabase))
	case t.db == nil && n.server == nil:
		reading.Cluster, reading.Database = n.cluster(), o.Database
	case t.db == nil:
		reading.DB = "DATABASE" // only the attached writers know it
	}
	return reading
}

// cluster says how another command reaches the network, from any folder.
func (n *Network) cluster() options.Cluster {
	if n.server != nil {
		return options.Cluster{Join: absolute(n.joinFile)}
	}
	b := n.options.Broker
	for _, path := range []*string{&b.NATSTokenFile, &b.NATSCreds, &b.NATSCA, &b.NATSCert, &b.NATSKey} {
		*path = absolute(*path)
	}
	return options.Cluster{Broker: b}
}

// withOptions adds the options that are set to a command.
func withOptions(command string, reading options.Reading) string {
	for _, f := range options.Fields(&reading) {
		if value := f.String(); value != "" {
			command += " " + spellFlag(f, value)
		}
	}
	return command
}

// spellFlag spells an option for a shell. One whose secret came from a variable names that variable.
func spellFlag(f *options.Field, value string) string {
	spelled := CommandLine("--"+f.Name, value)
	if strings.Contains(spelled, secret.Stars) && value == os.Getenv(f.Variable) {
		return "--" + f.Name + ` "$` + f.Variable + `"`
	}
	return spelled
}

// absolute returns a path that means the same in any folder. An empty one stays so.
func absolute(path string) string {
	full, err := filepath.Abs(path)
	if path == "" || err != nil {
		return path
	}
	return full
}
