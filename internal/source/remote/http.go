package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/towline/towline/internal/job"
)

// maxRedirects ends a loop of them.
const maxRedirects = 10

var errOtherRange = errors.New("the server answered with another range than was asked for")

// transport asks for the bytes as they are stored, so that lengths and ranges count those. Each
// request has its own connection, which ends with it.
var transport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
	TLSHandshakeTimeout: connectTimeout,
	DisableCompression:  true,
	DisableKeepAlives:   true,
}

// httpOrigin is a file on a web server.
type httpOrigin struct {
	url     *url.URL
	headers http.Header // the user's, which only the URL's own server gets
	etag    string      // of the bytes so far, if it is a strong one
}

func newHTTP(u *url.URL, options job.Remote) (server, error) {
	o := &httpOrigin{url: u, headers: http.Header{}}
	for i, header := range options.Headers {
		name, value, found := strings.Cut(header, ":")
		value = strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, job.Usagef("--header number %d is not of the form 'Name: value'", i+1)
		}
		o.headers.Add(name, value)
	}
	if u.User != nil && o.headers.Get("Authorization") == "" {
		password, _ := u.User.Password()
		(&http.Request{Header: o.headers}).SetBasicAuth(u.User.Username(), password)
	}
	return o, nil
}

// file ignores the path: a URL on the web names one file.
func (o *httpOrigin) file(string) origin { return &httpOrigin{url: o.url, headers: o.headers} }

func (o *httpOrigin) fetch(ctx context.Context, offset int64) (stream, error) {
	if o.etag == "" {
		offset = 0
	}
	response, err := o.get(ctx, offset)
	if err != nil {
		return stream{}, err
	}
	context.AfterFunc(ctx, func() { _ = response.Body.Close() })
	etag, status := response.Header.Get("ETag"), response.StatusCode
	switch {
	case status == http.StatusOK:
		if o.etag = ""; strings.HasPrefix(etag, `"`) {
			o.etag = etag
		}
		return o.wholeFile(response)
	case offset > 0 && (status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable):
		var first, last, size int64
		_, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
		if err != nil || first != offset || etag != o.etag {
			o.etag = "" // the next attempt asks for everything
			return stream{}, errOtherRange
		}
		deflated, err := isDeflated(response.Header)
		return stream{Reader: response.Body, start: offset, Info: webInfo(response, size), deflated: deflated}, err
	}
	return stream{}, o.refusal(response)
}

// get follows redirects itself: http.Client would hand the user's headers, and the URL as the
// referrer, to other servers.
func (o *httpOrigin) get(ctx context.Context, offset int64) (*http.Response, error) {
	at := o.url
	for range maxRedirects + 1 {
		request := (&http.Request{Method: http.MethodGet, URL: at, Header: http.Header{}}).WithContext(ctx)
		if o.owns(at) {
			request.Header, request.Host = o.headers.Clone(), o.headers.Get("Host")
		}
		request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), "towline"))
		if offset > 0 {
			request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
			request.Header.Set("If-Range", o.etag)
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return nil, explainDial(err)
		}
		location := response.Header.Get("Location")
		if response.StatusCode/100 != 3 || location == "" {
			return response, nil
		}
		_ = response.Body.Close()
		next, err := at.Parse(location)
		switch {
		case err != nil || next.Scheme != "http" && next.Scheme != "https":
			return nil, finalf("the server redirects to something that is not an HTTP URL")
		case at.Scheme == "https" && next.Scheme == "http":
			return nil, finalf("the server redirects from HTTPS to unprotected HTTP, at %s", next.Host)
		}
		at = next
	}
	return nil, finalf("the server redirects more than %d times", maxRedirects)
}

// owns reports whether u is on the server that the user named, or is that server's HTTPS side.
func (o *httpOrigin) owns(u *url.URL) bool {
	upgrade := o.url.Scheme == "http" && u.Scheme == "https" && port(o.url) == "80" && port(u) == "443"
	return strings.EqualFold(u.Hostname(), o.url.Hostname()) &&
		(upgrade || u.Scheme == o.url.Scheme && port(u) == port(o.url))
}

// refusal leaves out the server's own words, which may echo a secret.
func (o *httpOrigin) refusal(response *http.Response) error {
	status := response.StatusCode
	err := fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	switch {
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
	case o.owns(response.Request.URL):
		return finalf("%w: check the user and password in the URL, or --header", err)
	default:
		return finalf("%w after a redirect to %s, which gets no credentials: name that URL if it should", err,
			response.Request.URL.Host)
	}
	if isTransient(status) {
		return busyError{err, retryAfter(response.Header)}
	}
	return finalError{err}
}

// retryAfter returns the pause that a server asks for, in seconds or until a time on its own clock.
func retryAfter(header http.Header) time.Duration {
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		seconds, _ := strconv.ParseInt(header.Get("Retry-After"), 10, 32)
		return time.Duration(seconds) * time.Second
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(now)
	}
	return time.Until(until)
}

// isTransient reports whether asking again may change a status.
func isTransient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented
}
