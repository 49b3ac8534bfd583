package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
)

// dial returns a connection that ends with ctx.
func dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, explainDial(err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}

func port(u *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443", "sftp": "22", "ftp": "21", "ftps": "21"}
	return cmp.Or(u.Port(), usual[u.Scheme])
}

// explainDial marks the failures to connect that waiting does not mend.
func explainDial(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return finalf("%w: to trust a private authority, add its certificate to the system's", err)
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return finalf("the server does not speak TLS on that port")
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return finalError{err}
	}
	return err
}
