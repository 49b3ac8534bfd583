package bus

import (
	"crypto/tls"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/testkit"
)

// selfSigned returns the files of a certificate for 127.0.0.1, and a server's settings that
// show it and demand it.
func selfSigned(t *testing.T) (cert, key string, config *tls.Config) {
	t.Helper()
	cert, key = testkit.Certificate(t)
	config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert, Verify: true})
	must(t, err)
	return cert, key, config
}

// operatedNATS starts a server that takes only credentials files, and returns one.
func operatedNATS(t *testing.T) (address, creds string) {
	t.Helper()
	config, creds := testkit.Operator(t)
	options, err := server.ProcessConfigFile(config)
	must(t, err)
	_, address = usersNATS(t, options)
	return address, creds
}

func TestAJoinFileForTheUsersNATSNeedsNoOtherFile(t *testing.T) {
	t.Parallel()
	cert, key, config := selfSigned(t)
	_, mutual := usersNATS(t, &server.Options{TLSConfig: config, TLSVerify: true, Authorization: secret})
	_, password := usersNATS(t, &server.Options{Username: "u", Password: "p/,@"})
	operated, creds := operatedNATS(t)
	for _, options := range []Options{
		{URL: "tls://" + mutual, CA: cert, Cert: cert, Key: key, TokenFile: write(t, secret+"\r\n")},
		{URL: "nats://u:p%2F%2C@@" + password},
		{URL: operated, Creds: creds},
	} {
		direct, path := connect(t, options), write(t, "")
		must(t, WriteJoinFile(path, options))
		for _, file := range []string{options.CA, options.Key, options.TokenFile, options.Creds} {
			if file != "" {
				must(t, os.Remove(file))
			}
		}
		reaches(t, direct, "a", listen(t, connect(t, Options{JoinFile: path}), "a"))
	}
}

func TestWrongOptionsAreExplainedWithoutSecrets(t *testing.T) {
	t.Parallel()
	cert, key, config := selfSigned(t)
	otherCert, otherKey, _ := selfSigned(t)
	_, plain := usersNATS(t, &server.Options{Authorization: "right"})
	_, mutual := usersNATS(t, &server.Options{TLSConfig: config, TLSVerify: true})
	operated, _ := operatedNATS(t)
	_, otherCreds := operatedNATS(t)
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "one of --nats URL and --join"},
		{Options{URL: plain}, "none were given"},
		{Options{URL: plain, Token: secret}, "refused the token"},
		{Options{URL: "nats://" + secret + "@" + plain}, "refused the token"},
		{Options{URL: "nats://u:" + secret + "@" + plain}, "refused the token"},
		{Options{URL: operated, Creds: otherCreds}, "refused the token or credentials"},
		{Options{URL: "tls://" + plain, Token: secret}, "does not offer TLS"},
		{Options{URL: mutual, CA: otherCert, Cert: cert, Key: key, Token: secret}, "certificate that is not trusted"},
		{Options{URL: mutual, CA: cert, Cert: otherCert, Key: otherKey}, "--nats-cert"},
		{Options{URL: mutual, CA: cert}, "--nats-cert"},
		{Options{URL: mutual, Cert: cert}, "go together"},
		{Options{URL: mutual, Cert: cert, Key: otherKey}, "does not match"},
		{Options{URL: mutual, CA: write(t, secret)}, "no certificate in PEM form"},
		{Options{URL: plain, Creds: write(t, secret)}, "not a NATS credentials file"},
		{Options{URL: plain, TokenFile: write(t, "\n")}, "is empty"},
		{Options{URL: "nats://" + secret + "/x@" + plain}, "percent-encode"},
		{Options{URL: "nats://" + secret + ",x@" + plain}, "percent-encode"},
		{Options{URL: "nats://u:" + secret + "%@" + plain}, "percent-encode"},
		{Options{URL: "mysql://u:" + secret + "@" + plain}, "not like nats://"},
		{Options{JoinFile: write(t, `{"token": `+secret)}, "not a join file"},
		{Options{JoinFile: write(t, `{"towlineJoin": 2, "urls": {}}`)}, "format 2"},
	} {
		var log strings.Builder
		_, err := Connect(t.Context(), c.options, zerolog.New(&log))
		wantError(t, err, c.want)
		if strings.Contains(log.String(), secret) {
			t.Errorf("the secret is in the log: %s", &log)
		}
	}
}
