package protocol

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/towline/towline/internal/secret"
)

// SpellCommand returns a run's --exec as it crosses NATS, where every member hears it. A worker runs only
// its own copy, so a command that holds a secret is masked, and known by a digest.
func SpellCommand(run, command string) string {
	masked := secret.MaskFlag("exec", command)
	if masked == command {
		return command
	}
	return masked + commandDigest(run, command)
}

// FindCommand returns the one of a worker's commands that SpellCommand spelled so.
func FindCommand(run, spelled string, commands []string) (command string, found bool) {
	i := slices.IndexFunc(commands, func(own string) bool {
		return own == spelled || strings.HasSuffix(spelled, commandDigest(run, own))
	})
	if i < 0 {
		return "", spelled == ""
	}
	return commands[i], true
}

func commandDigest(run, command string) string {
	sum := sha256.Sum256([]byte(run + command))
	return fmt.Sprintf(" #%x", sum[:8])
}

// runSecrets has a member's process mask a run's secrets, from the first message that names them until the
// member ends.
type runSecrets struct {
	once sync.Once
	undo func()
}

func (r *runSecrets) hold(m Message) {
	switch {
	case m.Setup != nil:
		r.once.Do(func() { r.undo = secret.Hold(m.Setup.Run.Secrets) })
	case m.Call != nil:
		r.once.Do(func() { r.undo = secret.Hold(m.Call.Run.Secrets) })
	}
}

func (r *runSecrets) release() {
	r.once.Do(func() { r.undo = func() {} })
	r.undo()
}
