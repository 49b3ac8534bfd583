package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/secret"
)

// findCode looks up this process's own copy of a run's code, and its scripts. No other is ever run.
func (m *member) findCode(spelled job.Code) bool {
	code, refusal := m.pool.code(m.link.Run, spelled)
	if refusal != "" {
		m.refuse(refusal, false)
		return false
	}
	if m.scripts == nil || code != m.code {
		digest, complete := function.Scripts(code)
		m.code, m.scripts, m.lacksScript = code, &digest, !complete
	}
	return true
}

// startCalls readies the member for a run with code of the user's, if it has the run's version of that.
func (m *member) startCalls(ctx context.Context, setup *protocol.Setup) {
	spec, target := setup.Function, setup.Run.Target
	switch {
	case spec.Scripts == "" || spec.Scripts == *m.scripts:
	case spec.Code.Kind == job.Go:
		m.refuse(fmt.Sprintf("its version of %s differs from the job's; give it the same build", spec.Code), false)
		return
	case m.lacksScript:
		m.refuse(fmt.Sprintf("it lacks the script of %s; start it in the folder that has the script", spec.Code), false)
		return
	default:
		m.refuse(fmt.Sprintf("its script of %s differs from the job's; give it the same file", spec.Code), false)
		return
	}
	if spec.Scripts = *m.scripts; spec.Remember && m.lacksScript {
		m.advice.Store(new("the script of " + spec.Code.Flag() + " was not found, so --remember " +
			"will not notice an edit; name it by its path from the working folder"))
	}
	options := call.Options{
		Spec: spec, Copies: m.pool.size, Version: function.Version(spec, target),
		New: function.Copies(spec, target, m.pool.size, m.link.Log, func(advice string) { m.advice.Store(&advice) }),
		Share: func(ctx context.Context, work func()) {
			m.pool.slots.use(ctx, m.pool.slots.queue(&m.share), work)
		},
	}
	if setup.KeepsCalls {
		m.ledger = newCallLedger(m.link)
		options.Ledger = m.ledger
		m.tasks.Go(func() { m.ledger.run(ctx) })
	}
	m.calls = call.NewPool(ctx, options)
}

// callStatus returns nil for a run with no calls.
func (m *member) callStatus() *job.CallStatus {
	if m.calls == nil {
		return nil
	}
	status := m.calls.Status()
	if advice := m.advice.Load(); advice != nil {
		status.Advice = *advice
	}
	return &status
}

// refuse hands back the member's items, and takes no more. broken says that its code failed.
func (m *member) refuse(reason string, broken bool) {
	if m.refusal != nil {
		return
	}
	m.refusal = &protocol.Refusal{Name: protocol.Name(), Reason: secret.Mask(reason), Broken: broken}
	if !m.link.Own {
		m.link.Log.Warn().Str("detail", reason).Msg("cannot serve this job")
	}
	m.ask(true)
}

// handleError deals with an item that has no result.
func (m *member) handleError(err error) {
	if broken, is := errors.AsType[*call.BrokenError](err); is {
		m.refuse(broken.Reason, true)
	} else if !errors.Is(err, call.ErrHalted) {
		m.fail(err)
	}
}
