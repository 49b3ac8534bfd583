package bus

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/trust"
)

// Options says how to reach NATS: by URL and the flags that go with it, or by a join file alone.
type Options struct {
	URL       string // --nats: one or more, with commas between
	JoinFile  string // --join
	Token     string // --nats-token
	TokenFile string // --nats-token-file
	Creds     string // --nats-creds, a path
	CA        string // --nats-ca, a path
	Cert      string // --nats-cert, a path
	Key       string // --nats-key, a path
}

// access is all that it takes to connect, with the contents of files in place of their paths.
type access struct {
	URLs       []string `json:"urls"` // without secrets, so they may be shown
	Token      string   `json:"token,omitempty"`
	User       string   `json:"user,omitempty"`
	Password   string   `json:"password,omitempty"`
	Creds      string   `json:"creds,omitempty"`
	CA         string   `json:"ca,omitempty"`
	ServerName string   `json:"serverName,omitempty"` // the name in the certificate, if not the URL's
	Cert       string   `json:"cert,omitempty"`
	Key        string   `json:"key,omitempty"`

	joinFile string // where this was read, if it was
}

func (o Options) access() (access, error) {
	a, err := o.read()
	if err == nil {
		_, err = a.natsOptions()
	}
	return a, err
}

func (o Options) read() (access, error) {
	switch {
	case (o.URL == "") == (o.JoinFile == ""):
		return access{}, job.Usagef("give one of --nats URL and --join FILE")
	case o.JoinFile != "":
		file, err := readJoinFile(o.JoinFile)
		return file.access, err
	case o.Token != "" && o.TokenFile != "":
		return access{}, job.Usagef("give only one of --nats-token and --nats-token-file")
	case (o.Cert == "") != (o.Key == ""):
		return access{}, job.Usagef("--nats-cert and --nats-key go together")
	}
	var a access
	if err := a.setURLs(o.URL); err != nil {
		return access{}, err
	}
	a.Token = cmp.Or(o.Token, a.Token)
	for _, file := range []struct {
		flag, path string
		content    *string
	}{
		{"--nats-token-file", o.TokenFile, &a.Token}, {"--nats-creds", o.Creds, &a.Creds},
		{"--nats-ca", o.CA, &a.CA}, {"--nats-cert", o.Cert, &a.Cert}, {"--nats-key", o.Key, &a.Key},
	} {
		if file.path == "" {
			continue
		}
		secret, err := trust.ReadSecret(file.path)
		if err != nil {
			return access{}, fmt.Errorf("%s: %w", file.flag, err)
		}
		*file.content = secret
	}
	return a, nil
}

// setURLs takes the secrets out of a list of URLs. Its errors quote nothing, because a URL that
// does not parse may have its secret anywhere.
func (a *access) setURLs(list string) error {
	for i, text := range strings.Split(list, ",") {
		text = strings.TrimSpace(text)
		// A secret with a comma in it would leave its first half looking like a host.
		torn := i > 0 && strings.Contains(text, "@") && !strings.Contains(text, "://")
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || torn || !isServerURL(u) {
			return job.Usagef("--nats: URL %d is not like nats://host:4222 or tls://user:password@host:4222; "+
				"percent-encode any of , / ? # %% in a password or token", i+1)
		}
		if password, ok := u.User.Password(); ok {
			a.User, a.Password = u.User.Username(), password
		} else if u.User != nil {
			a.Token = u.User.Username()
		}
		a.URLs = append(a.URLs, u.Scheme+"://"+u.Host)
	}
	return nil
}

func (a access) natsOptions() ([]nats.Option, error) {
	options := []nats.Option{nats.Token(a.Token), nats.UserInfo(a.User, a.Password)}
	if a.Creds != "" {
		if !strings.Contains(a.Creds, "NATS USER JWT") || !strings.Contains(a.Creds, "NKEY SEED") {
			return nil, errors.New("--nats-creds: not a NATS credentials file, which holds a user's JWT and seed")
		}
		options = append(options, nats.UserCredentialBytes([]byte(a.Creds+"\n")))
	}
	if a.CA == "" && a.Cert == "" {
		return options, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: a.ServerName}
	if a.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(a.CA)) {
			return nil, fmt.Errorf("%s: found no certificate in PEM form", cmp.Or(a.joinFile, "--nats-ca"))
		}
	}
	if a.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(a.joinFile, "--nats-cert and --nats-key"), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return append(options, nats.Secure(config)), nil
}

// isServerURL reports whether a URL has one of NATS's schemes, a host, and nothing after that.
func isServerURL(u *url.URL) bool {
	known := slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme)
	return known && u.Hostname() != "" && strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment == ""
}
