package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

const (
	// redialEvery has a waiting worker back well within a second of its job's start.
	redialEvery = 200 * time.Millisecond
	// headStart is how much later each address is tried than the one before, so that the first
	// is preferred and a silent one delays nothing.
	headStart = 50 * time.Millisecond
	// quietWait is how long a server may be away before that is worth a line in the log.
	quietWait = time.Second
	// refusalGrace is how long a server that once took our credentials may refuse them before
	// that is a failure: time enough for a new join file or token file to be put in place.
	refusalGrace = 5 * time.Second
)

// dialer finds a server. It reads its files again for every try.
type dialer struct {
	load     func() (access, error)
	log      zerolog.Logger
	access   access   // the latest that could be read
	previous *link    // knows the other servers of its cluster
	peers    []string // those servers
}

type attempt struct {
	address string
	link    *link
	err     error
}

// dial is a dialFunc. Every address is tried over and over, each at its own pace.
func (d *dialer) dial(ctx context.Context, refused func(error) bool) (*link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if d.previous != nil {
		d.peers = d.previous.DiscoveredServers()
	}
	var (
		attempts = make(chan attempt)
		trying   = map[string]bool{}
		failures = map[string]error{} // the latest of each address
		began    = time.Now()
		told     bool
		cause    error
		next     = time.NewTimer(0)
	)
	defer next.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-next.C:
			next.Reset(redialEvery)
			if err := d.reload(); err != nil {
				if !errors.Is(err, errNoJoinFile) && refused(err) {
					return nil, err
				}
				cause = err
			}
			for i, address := range slices.Concat(d.access.URLs, d.peers) {
				if !trying[address] {
					trying[address] = true
					go try(ctx, d.access, address, time.Duration(i)*headStart, attempts)
				}
			}
			if !told && cause != nil && time.Since(began) >= quietWait {
				told = true
				d.log.Warn().Msgf("waiting for NATS: %v", cause)
			}
		case a := <-attempts:
			if a.err == nil {
				if told {
					d.log.Info().Msgf("connected to NATS at %s", a.address)
				}
				d.previous = a.link
				return a.link, nil
			}
			delete(trying, a.address)
			failures[a.address] = a.err
			cause = fmt.Errorf("no answer from %s (%w)", strings.Join(d.access.URLs, " or "), a.err)
			if err := d.access.refusal(failures); err != nil && refused(err) {
				return nil, err
			}
		}
	}
}

func (d *dialer) reload() error {
	latest, err := d.load()
	if err == nil {
		d.access = latest
	}
	return err
}

func try(ctx context.Context, a access, address string, delay time.Duration, attempts chan<- attempt) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return
	}
	result := attempt{address: address}
	options, err := a.natsOptions()
	if result.err = err; err == nil {
		options = append(options, nats.SkipHostLookup(), nats.SetCustomDialer(newWatchedDialer(ctx)))
		result.link, result.err = newLink(address, options...)
	}
	select {
	case attempts <- result:
	case <-ctx.Done():
		if result.link != nil {
			result.link.Close()
		}
	}
}

// refusal explains the first failure that waiting will not cure. It holds back until every
// address has failed, since one of them may lead to a stranger's server.
func (a access) refusal(failures map[string]error) error {
	var first error
	for i, address := range a.URLs {
		err, failed := failures[address]
		if !failed {
			return nil
		}
		// On another machine, a join file's last resort leads to whatever runs there.
		lastResort := a.joinFile != "" && i > 0 && strings.Contains(address, "//"+loopbackHost+":")
		if first == nil && !lastResort {
			first = a.explain(address, err)
		}
	}
	return first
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
		return fmt.Errorf("NATS at %s showed a certificate that is not trusted (%w); %s", address, certificate.Err, advise("--nats-ca and the host name"))
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("NATS at %s does not offer TLS; %s", address, advise("the URL and --nats-ca"))
	case errors.As(err, &network) && network.Op == "remote error", strings.Contains(text, "remote error: tls"):
		return fmt.Errorf("NATS at %s refused the TLS handshake (%w); %s", address, err, advise("--nats-cert and --nats-key"))
	case !strings.Contains(text, "authorization violation") && !strings.Contains(text, "authentication expired") && !strings.Contains(text, "authentication revoked"):
		return nil
	case a.Token == "" && a.User == "" && a.Creds == "" && a.joinFile == "":
		return fmt.Errorf("NATS at %s wants credentials, and none were given; use --join with the job's join file, or --nats-token or --nats-creds", address)
	default:
		return fmt.Errorf("NATS at %s refused the token or credentials; %s", address, advise("--nats-token, --nats-creds or the password in the URL"))
	}
}
