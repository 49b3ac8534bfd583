package protocol

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// SpellCode returns a run's code as it crosses NATS, where every member hears it. A worker runs only its own
// copy, so a command that holds a secret is masked, and known by a digest.
func SpellCode(run string, code job.Code) job.Code {
	if masked := secret.MaskFlag(string(code.Kind), code.Text); masked != code.Text {
		code.Text = masked + commandDigest(run, code.Text)
	}
	return code
}

// FindCode returns the one of a worker's codes that SpellCode spelled so.
func FindCode(run string, spelled job.Code, codes []job.Code) (code job.Code, found bool) {
	i := slices.IndexFunc(codes, func(own job.Code) bool {
		return own.Kind == spelled.Kind &&
			(own.Text == spelled.Text || strings.HasSuffix(spelled.Text, commandDigest(run, own.Text)))
	})
	if i < 0 {
		return job.Code{}, spelled == job.Code{}
	}
	return codes[i], true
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
