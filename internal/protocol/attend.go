package protocol

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
)

const (
	// forgetAfter is how long a member keeps a run whose streamer is silent. If the streamer
	// speaks again later, it joins as a new member.
	forgetAfter = 30 * time.Second
	// leaveWithin bounds how long a member that was told to stop goes on with what it has. It is
	// under the 30 s that Kubernetes allows.
	leaveWithin = 20 * time.Second
	// inboxSize only smooths bursts: what the streamer sends is bounded by the member's tickets.
	inboxSize = 256
)

// Role is a process's workers, or its writers.
type Role interface {
	// Refuse says why the role cannot serve a run, or returns "".
	Refuse(Beat) string
	// Serve works for one run. It returns when ctx ends or, once Link.Leave is closed, when it
	// has nothing left.
	Serve(ctx context.Context, link *Link)
}

// attendance is what a process knows of one run.
type attendance struct {
	inbox  chan Message // nil if the run was refused or has ended
	cancel context.CancelFunc
	heard  time.Time
}

// attendant starts and ends a role's work for each run that it hears of.
type attendant struct {
	conn    *bus.Conn
	role    Role
	own     bool
	log     zerolog.Logger
	leave   <-chan struct{}
	runs    map[string]*attendance
	serving sync.WaitGroup
}

// Attend serves every run on the connection. When ctx ends it lets the role finish what it has,
// for a bounded time. It also returns after the last run that the server will ever have.
//
// Members inside a streamer name that streamer's run. They serve no other, and stop with ctx.
func Attend(ctx context.Context, conn *bus.Conn, role Role, only string, log zerolog.Logger) error {
	own := only != ""
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	failed := conn.Failed()
	if own {
		failed = nil // it is the streamer's to hear
		defer context.AfterFunc(ctx, stopWork)()
	}
	a := &attendant{conn: conn, role: role, own: own, log: log, leave: ctx.Done(), runs: map[string]*attendance{}}
	defer a.serving.Wait()
	defer stopWork()

	beats := make(chan Message, inboxSize)
	stop, err := Subscribe(conn, Beats, func(m Message) {
		if m.Beat != nil && (!own || m.Beat.Run == only) {
			offer(work, beats, m)
		}
	})
	if err != nil {
		return err
	}
	defer stop()
	_ = Publish(conn, Hello, Message{}) // if it is lost, the next beat does as well

	ticker := time.NewTicker(Heartbeat)
	defer ticker.Stop()
	for leave := a.leave; ; {
		select {
		case m := <-beats:
			a.hear(work, m)
			if m.Beat.Last && !own {
				log.Info().Msg("the job is done")
				return nil
			}
		case <-ticker.C:
			a.forgetSilent()
		case <-leave:
			leave = nil
			defer time.AfterFunc(leaveWithin, stopWork).Stop()
			go func() {
				a.serving.Wait()
				stopWork()
			}()
		case <-work.Done():
			return nil
		case err := <-failed:
			return err
		}
	}
}

func (a *attendant) hear(ctx context.Context, m Message) {
	beat := *m.Beat
	run, known := a.runs[beat.Run]
	if !known {
		run = &attendance{cancel: func() {}}
		a.runs[beat.Run] = run
	}
	run.heard = time.Now()
	if beat.Ended {
		run.cancel()
		run.inbox = nil
		return
	}
	if reason := a.refuse(beat); reason != "" {
		if !known {
			a.log.Warn().Str("job", beat.Label).Str("detail", reason).Msg("cannot serve this job")
		}
		_ = Publish(a.conn, Refusals(beat.Run), Message{Refusal: &Refusal{Name: Name(), Reason: reason}})
		return
	}
	if !known && !closed(a.leave) {
		if err := a.join(ctx, beat, run); err != nil {
			a.log.Warn().Err(err).Str("job", beat.Label).Msg("cannot join this job")
			delete(a.runs, beat.Run)
		}
	}
	select {
	case run.inbox <- m:
	default: // a busy member hears the next beat
	}
}

func (a *attendant) refuse(beat Beat) string {
	if beat.Version != Version {
		return fmt.Sprintf("the streamer speaks protocol version %d and this program version %d; "+
			"run the same release of Towline everywhere", beat.Version, Version)
	}
	return a.role.Refuse(beat)
}

func (a *attendant) join(ctx context.Context, beat Beat, run *attendance) error {
	ctx, cancel := context.WithCancel(ctx)
	inbox := make(chan Message, inboxSize)
	link := &Link{
		Run: beat.Run, Member: NewID(), Own: a.own, Inbox: inbox, Leave: a.leave,
		Log:  a.log.With().Str("job", beat.Label).Logger(),
		conn: a.conn, started: time.Now(),
	}
	var secrets runSecrets
	stop, err := Listen(a.conn, link.Run, link.Member, func(m Message) {
		secrets.hold(m)
		offer(ctx, inbox, m)
	})
	if err != nil {
		cancel()
		return err
	}
	run.inbox, run.cancel = inbox, cancel
	a.serving.Go(func() {
		defer secrets.release()
		defer stop()
		defer cancel()
		a.role.Serve(ctx, link)
	})
	return nil
}

func (a *attendant) forgetSilent() {
	for id, run := range a.runs {
		if time.Since(run.heard) > forgetAfter {
			run.cancel()
			delete(a.runs, id)
		}
	}
}

func offer(ctx context.Context, to chan<- Message, m Message) {
	select {
	case to <- m:
	case <-ctx.Done():
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
