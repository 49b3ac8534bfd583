package remote

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// schemes holds what checks a URL and its options. None of them sends anything yet.
var schemes = map[string]func(*url.URL, job.Remote) (server, error){
	"http":  newHTTP,
	"https": newHTTP,
	"sftp":  newSFTP,
	"ftp":   newFTP,
	"ftps":  newFTP,
	"s3":    newS3,
}

var urlStart = regexp.MustCompile(`^[a-zA-Z][a-zA-Z\d+.-]+://`)

// Is reports whether a source's name is a URL, also one of a scheme that is not known.
func Is(name string) bool { return urlStart.MatchString(name) }

// parse never quotes the URL in an error, since it may hold a password.
func parse(address string) (*url.URL, error) {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	switch {
	case schemes[scheme] == nil:
		return nil, job.Usagef("the scheme is not one of http, https, sftp, ftp, ftps and s3; " +
			"name a file by its path, and a database with --from")
	case scheme == "s3":
		return parseS3(address)
	}
	u, err := url.Parse(address)
	if err == nil && u.Hostname() != "" {
		// A bare / ? or # in a password makes its start look like a port, or like a host after an @.
		_, hasPassword := u.User.Password()
		colon := hasPassword || strings.LastIndexByte(u.Host, ':') > strings.LastIndexByte(u.Host, ']')
		hostLike := strings.ContainsAny(u.Hostname(), ".:") || u.Hostname() == "localhost"
		_, rest, _ := strings.Cut(address, "://")
		end := strings.IndexAny(rest, "/?#")
		if end < 0 || !strings.Contains(rest[end:], "@") || hostLike && !colon && u.Fragment == "" {
			return u, nil
		}
	}
	return nil, job.Usagef("not a valid URL: in a password, a path or a query, " +
		"write / ? # @ and %% as %%2F %%3F %%23 %%40 and %%25")
}

// Name returns what identifies a URL as a source. It has no password and no credential from the query,
// and so stays the same when one of those is replaced. Watermarks are keyed by it, so it is the same in
// every release. Its path and user may hold a secret, which is masked where the name is shown.
func Name(address string) string {
	u, err := parse(address)
	if err != nil {
		scheme, _, _ := strings.Cut(address, "://")
		return strings.ToLower(scheme) + "://…"
	}
	return nameOf(u)
}

func nameOf(u *url.URL) string {
	if u.Scheme == "s3" {
		return "s3://" + u.Host + u.Path
	}
	name := url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: u.Path, RawPath: u.RawPath}
	name.RawQuery = nameQuery(u.RawQuery)
	// Accounts on one server have different files, but over HTTP a token often stands as the user.
	user := u.User.Username()
	password, _ := u.User.Password()
	if user != "" && (!isWeb(u) || len(password) > 1 && (len(user) < tokenLength || strings.Contains(user, "@"))) {
		name.User = url.User(user)
	}
	return name.String()
}

func isWeb(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// tokenLength is the length from which a value is more likely generated than chosen.
const tokenLength = 16

var (
	// credential matches the parameters that prove who asks, and say nothing of what is asked for.
	credential = regexp.MustCompile(`token|secret|passw|signature|credential|session|^x-(amz|goog)-|` +
		`(api|access|auth|private|license|subscription)[-_]?key|` +
		`^(auth|authorization|pass|pwd|pw|sig|jwt|hmac|nonce|expires|policy|key-pair-id|googleaccessid|oauth_.*)$`)
	// signed matches the parameters that come with an Azure signature, and change with it.
	signed   = regexp.MustCompile(`^s([a-z]|ip|pr|rt|dd|es|k[a-z]+)$`)
	fileName = regexp.MustCompile(`\.[a-z0-9]{2,5}$`)
)

// nameQuery drops credentials, shows what is known to be harmless, and keeps a digest of the rest,
// which may be either.
func nameQuery(query string) string {
	var shown, hidden []string
	azure := strings.Contains("&"+query, "&sig=")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value, _ := strings.Cut(strings.ToLower(pair), "=")
		switch {
		case credential.MatchString(key), azure && signed.MatchString(key):
		case (key == "key" || key == "code") && len(value) >= tokenLength && !fileName.MatchString(value):
		case secret.IsHarmless(key) && !strings.ContainsAny(value, ";=?"):
			shown = append(shown, pair)
		default:
			hidden = append(hidden, pair)
		}
	}
	slices.Sort(shown)
	if len(hidden) > 0 {
		slices.Sort(hidden)
		digest := sha256.Sum256([]byte(strings.Join(hidden, "&")))
		shown = append(shown, fmt.Sprintf("~%x", digest[:6]))
	}
	return strings.Join(shown, "&")
}
