package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/secret"
)

// statusOf returns what reads a job's status, with the commands that act on the job.
func (e Engine) statusOf(t *task, o options.Job, attach string) func() job.Status {
	commands := job.Commands{Attach: attach, Rejects: listRejects(t.job.ID, o), Piped: slices.Contains(o.Sources, "-")}
	return func() job.Status {
		status := t.job.Status()
		status.Commands = commands
		if e.Resume != nil && status.Receipt != nil {
			status.Commands.Resume = e.Resume(*status.Receipt)
		}
		return status
	}
}

// listRejects returns the command that lists a job's rejects, from any folder.
func listRejects(id string, o options.Job) string {
	where := options.Ledger{DB: o.DB, DBPasswordFile: absolute(o.DBPasswordFile)}
	if o.DB == "" && !o.Discard && o.NATS == "" {
		where.DB = DefaultDatabase
	}
	if !strings.Contains(where.DB, "://") {
		where.DB = absolute(where.DB)
	}
	words := []string{CommandLine("streamer", "rejects", id)}
	for _, f := range options.Fields(&where) {
		if value := f.String(); value != "" {
			words = append(words, spellFlag(f, value))
		}
	}
	return strings.Join(words, " ")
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
