package report

import (
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// step is something that a person may do about a run. The terminal and the page show the same ones.
type step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
	// SameShell says that the command relies on the streamer's folder and variables.
	SameShell bool `json:"sameShell,omitempty"`
}

func commandStep(purpose, command string) step {
	if strings.Contains(command, secret.Stars) {
		purpose += ", with each " + secret.Stars + " filled in"
	}
	return step{Text: purpose, Command: command}
}

func (s step) String() string {
	if s.Command == "" {
		return s.Text
	}
	return s.Text + ": " + s.Command
}

// HowToAttach returns the words that go before the command that attaches a worker, for a log.
func HowToAttach(command string) string { return attachStep(command).Text }

func attachStep(command string) step { return commandStep("to attach a worker", command) }

func rejectsStep(count int64, command string) step {
	if count == 1 {
		return commandStep("to list the reject", command)
	}
	return commandStep("to list the "+plural(count, "reject"), command)
}

// runningSteps lists what may be done about a run that is under way.
func runningSteps(s job.Status) (steps []step) {
	if isPaused(s) && s.Commands.Unpause != "" {
		steps = append(steps, commandStep("to go on", s.Commands.Unpause))
	}
	if s.StoredRejects > 0 {
		steps = append(steps, rejectsStep(s.StoredRejects, s.Commands.Rejects))
	}
	if s.Commands.Attach != "" {
		steps = append(steps, attachStep(s.Commands.Attach))
	}
	return steps
}

// nextSteps lists what is left to do after a run.
func nextSteps(r job.Receipt, commands job.Commands) (steps []step) {
	if r.DryRun {
		return nil
	}
	if r.Rejects > 0 {
		steps = append(steps, rejectsStep(r.Rejects, commands.Rejects))
	}
	switch {
	case r.TakenOver:
		steps = append(steps, commandStep("leave the job to that run, and see how it goes", commands.Status))
	case commands.Resume == "": // a feed runs again by itself
	case r.State == job.Interrupted:
		steps = append(steps, resumeStep(commands))
	case r.State == job.Limited:
		steps = append(steps, step{Text: "to go on, run the same command without --limit or --retry-rejects"})
	case r.State == job.Failed:
		steps = append(steps, step{Text: "deal with the error, and then run the job again"})
	}
	return steps
}

func resumeStep(commands job.Commands) step {
	purpose := "to resume"
	if commands.Piped {
		purpose += ", given the same input"
	}
	s := commandStep(purpose, commands.Resume)
	s.SameShell = true
	return s
}
