package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/job"
)

// Connect waits until a server, and the join file if one is named, is there. It fails if the
// server refuses the credentials or shows a wrong certificate. ctx bounds only this wait.
func Connect(ctx context.Context, options Options, log zerolog.Logger) (*Conn, error) {
	d := &dialer{options: options}
	wait := outage{log: log, began: time.Now()}
	for {
		l, err := d.dial(ctx)
		switch {
		case err == nil:
			wait.end()
			return open(l, d.dial, log), nil
		case isRefusal(err):
			return nil, err
		}
		if err := job.Sleep(ctx, redialEvery); err != nil {
			return nil, err
		}
		wait.note(err)
	}
}

// ConnectOnce is Connect for a command that a person waits for: it tries each address once, and logs nothing.
func ConnectOnce(ctx context.Context, options Options) (*Conn, error) {
	d := &dialer{options: options}
	l, err := d.dial(ctx)
	switch {
	case err == nil:
		return open(l, d.dial, zerolog.Nop()), nil
	case errors.Is(err, errNoJoinFile):
		return nil, fmt.Errorf("there is no join file at %s; its job may be done", options.JoinFile)
	case options.JoinFile != "" && !isRefusal(err) && ctx.Err() == nil:
		return nil, fmt.Errorf("the job of %s is gone, or cannot be reached from here: %w\n"+
			"`streamer status --db URL` shows how far it came. If it was stopped or killed, "+
			"run its command again to resume it", options.JoinFile, err)
	}
	return nil, err
}

// refusedError is a failure to connect that waiting will not cure.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

func isRefusal(err error) bool { return errors.As(err, new(refusedError)) }

// dialer finds a server by the user's options. It reads their files again each time.
type dialer struct {
	options Options
	access  access // the latest that could be read
}

// dial tries each address once, in order.
func (d *dialer) dial(ctx context.Context) (*link, error) {
	latest, err := d.options.access()
	switch {
	case err == nil:
		d.access = latest
	case !errors.Is(err, errNoJoinFile):
		return nil, refusedError{err}
	case d.access.URLs == nil:
		return nil, err
	}
	var failures []error
	for _, address := range d.access.URLs {
		l, err := d.access.connect(ctx, address)
		if err == nil || ctx.Err() != nil {
			return l, err
		}
		failures = append(failures, err)
	}
	if err := d.access.refusal(failures); err != nil {
		return nil, refusedError{err}
	}
	return nil, fmt.Errorf("no answer from %s (%w)", strings.Join(d.access.URLs, " or "), failures[0])
}

// connect starts TLS unasked if the server says nothing, as one with handshake_first does.
func (a access) connect(ctx context.Context, address string) (*link, error) {
	options, err := a.natsOptions()
	if err != nil {
		return nil, err
	}
	l, err := newLink(ctx, address, options...)
	network, _ := errors.AsType[*net.OpError](err)
	silent := errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) && network != nil && network.Op == "read"
	switch {
	case !silent || ctx.Err() != nil || a.explain(address, err) != nil:
		return l, err
	case a.CA+a.Cert == "" && !strings.HasPrefix(address, "tls://"):
		return nil, fmt.Errorf("%w; a server with handshake_first needs a tls:// URL", err)
	}
	return newLink(ctx, address, append(options, nats.TLSHandshakeFirst())...)
}

// refusal explains the first of the addresses' failures that waiting will not cure.
func (a access) refusal(failures []error) error {
	for i, address := range a.URLs {
		// On another machine, a join file's last resort leads to whatever runs there.
		lastResort := a.joinFile != "" && i > 0 && strings.Contains(address, "//"+loopbackHost+":")
		if err := a.explain(address, failures[i]); err != nil && !lastResort {
			return err
		}
	}
	return nil
}

// explain returns nil for an error that may pass, such as a server that is not up yet.
func (a access) explain(address string, err error) error {
	advise := func(flags string) string {
		if a.joinFile != "" {
			return a.joinFile + " may be out of date: copy it again from the machine that runs the job"
		}
		return "check " + flags
	}
	var (
		certificate *tls.CertificateVerificationError
		network     *net.OpError
		text        = strings.ToLower(err.Error())
	)
	switch {
	case errors.As(err, &certificate):
		return fmt.Errorf("NATS at %s showed a certificate that is not trusted (%w); %s", address, certificate.Err,
			advise("--nats-ca and the host name"))
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("NATS at %s does not offer TLS; %s", address, advise("the URL and --nats-ca"))
	case errors.As(err, &network) && network.Op == "remote error", strings.Contains(text, "remote error: tls"):
		return fmt.Errorf("NATS at %s refused the TLS handshake (%w); %s", address, err,
			advise("--nats-cert and --nats-key"))
	case !loginRefused.MatchString(text):
		return nil
	case a.Token == "" && a.User == "" && a.Creds == "" && a.joinFile == "":
		return fmt.Errorf("NATS at %s wants credentials, and none were given; use --join with the job's join file, "+
			"or --nats-token or --nats-creds", address)
	default:
		return fmt.Errorf("NATS at %s refused the token or credentials; %s", address,
			advise("--nats-token, --nats-creds or the password in the URL"))
	}
}

var loginRefused = regexp.MustCompile(`authorization violation|authentication (expired|revoked)`)
