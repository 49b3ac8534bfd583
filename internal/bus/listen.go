package bus

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/trust"
)

const (
	loopbackHost = "127.0.0.1"
	// certificateName stands in for a host name: the join file trusts one certificate and no
	// other, by whatever address it is reached.
	certificateName = "towline"
)

// endpoint is where a server listens. Port 0 is any free one.
type endpoint struct {
	host string
	port int
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

func (e endpoint) loopback() bool { return trust.IsLoopback(e.host) }

func parseEndpoint(text string) (endpoint, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), "0"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	name := strings.Trim(host, "0123456789") != "" && !strings.ContainsAny(host, ":/@ ")
	if err != nil || host != "" && !name && net.ParseIP(host) == nil {
		return endpoint{}, job.Usagef("--listen wants an address such as 0.0.0.0:4222, :4222 or 10.0.0.5")
	}
	return endpoint{cmp.Or(host, "0.0.0.0"), int(number)}, nil
}

// endpoints lists where to try to listen, best first. What the user asked for is never traded
// for something else; what is only remembered from the last run is.
func endpoints(asked, remembered string) ([]endpoint, error) {
	last, err := parseEndpoint(remembered)
	if remembered == "" || err != nil {
		last = endpoint{host: loopbackHost}
	}
	if asked == "" {
		return slices.Compact([]endpoint{last, {host: last.host}, {host: loopbackHost}}), nil
	}
	want, err := parseEndpoint(asked)
	return slices.Compact([]endpoint{{want.host, cmp.Or(want.port, last.port)}, want}), err
}

// reachable lists the hosts by which clients can reach the endpoint, other machines' first.
func (e endpoint) reachable() ([]string, error) {
	if !net.ParseIP(e.host).IsUnspecified() {
		return []string{e.host}, nil
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w; give --listen one of them", err)
	}
	return routable(addresses), nil
}

func routable(addresses []net.Addr) []string {
	var v4, v6 []string
	for _, address := range addresses {
		network, ok := address.(*net.IPNet)
		switch {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil:
			v4 = append(v4, network.IP.String())
		default:
			v6 = append(v6, network.IP.String())
		}
	}
	return slices.Concat(v4, v6, []string{loopbackHost})
}

// certificate returns the server's own, making one if the file has none. It is valid at any
// date, so machines whose clocks differ still connect.
func (f *joinFile) certificate() (tls.Certificate, error) {
	if pair, err := tls.X509KeyPair([]byte(f.ServerCert), []byte(f.ServerKey)); err == nil {
		return pair, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		DNSNames:  []string{certificateName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
	template.Subject.CommonName = certificateName
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	f.ServerCert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	f.ServerKey = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	return tls.X509KeyPair([]byte(f.ServerCert), []byte(f.ServerKey))
}
