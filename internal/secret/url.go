package secret

import (
	"encoding/base64"
	"os"
	"regexp"
	"slices"
	"strings"
)

const hostForm = `(localhost|\d+(\.\d+){3}|\[[\da-f:]+\]|([\w-]+\.)+[a-z]{2,})`

var (
	// withScheme also takes the usual slips in typing one.
	withScheme = regexp.MustCompile(`(?i)([a-z][a-z\d+]*)://|\b(https?)(?::/|//)`)
	// withoutScheme matches user:password@host, the Go driver's user:password@tcp(…), and a host with a
	// port, a path or a query.
	withoutScheme = regexp.MustCompile(`(?is)^([^/\\:\s]{2,}:.*@[\w[]|[^:]*:.*@(tcp|unix)\(|` +
		`([^/\s]*@)?(` + hostForm + `[/?]|(` + hostForm + `|[\w-]+):\d+(/|\?|$)))`)
	// word is a part of a command or a message that may be a URL.
	word = regexp.MustCompile("[^\\s'\"`<>]+")
	// wordEnd is what a message puts after a URL, such as a line's number.
	wordEnd = regexp.MustCompile(`(:\d+)?[:;,.)]*$`)

	parameter = regexp.MustCompile(`[?&;#]([^?&;#=]*=)?([^&;#]*)`)
	// matrix is a parameter within a path, such as ;jsessionid=….
	matrix    = regexp.MustCompile(`;([^;/=]+)=([^;/]*)`)
	extension = regexp.MustCompile(`(\.[A-Za-z][A-Za-z\d]{1,6}){1,2}$`)
	// nameDigest stands for the other parameters in a URL's name.
	nameDigest = regexp.MustCompile(`^~[\da-f]{12}(/|$)`)

	harmless = regexp.MustCompile(`^(date|day|month|year|from|to|since|page|format|type|file|filename|name|feed|` +
		`export|output|sheet|gid|lang|language|country|currency|category|version|download)$`)
)

// IsHarmless reports whether a web URL's parameter, in lower case, is known to be no secret. Ledgers
// know a URL by a name that has these, so the list must not change.
func IsHarmless(parameter string) bool { return harmless.MatchString(parameter) }

// inWord finds the secrets of a whole argument. If it is a URL, its password may hold any character.
func inWord(text string) []finding {
	if at := withScheme.FindStringIndex(text); at != nil && at[0] == 0 || lacksScheme(text) {
		return append(inURL(text), inURLsOf(text, true)...)
	}
	return append(inURLsOf(text, false), inSettings(text)...)
}

// lacksScheme reports whether a text is a URL but for its scheme, and no path within a folder such as backup.old.
func lacksScheme(text string) bool {
	if !withoutScheme.MatchString(text) {
		return false
	}
	first, _, _ := strings.Cut(text, "/")
	_, err := os.Stat(first)
	return err != nil
}

// inURLsOf finds the secrets of the URLs within a command or a message.
func inURLsOf(text string, schemeOnly bool) (found []finding) {
	for _, w := range word.FindAllString(text, -1) {
		w = wordEnd.ReplaceAllString(w, "")
		if at := withScheme.FindStringIndex(w); at != nil {
			found = append(found, inURL(w[at[0]:])...)
		} else if !schemeOnly && lacksScheme(w) {
			found = append(found, inURL(w)...)
		}
	}
	return found
}

// inURL does not parse: it is a mistyped URL that messages repeat, and any part of one may be the password.
func inURL(address string) (found []finding) {
	scheme, start := "", ""
	if at := withScheme.FindStringIndex(address); at != nil && at[0] == 0 {
		start = address[:at[1]]
		scheme = lower(strings.TrimRight(start, ":/"))
	}
	rest := address[len(start):]
	web := scheme == "" || strings.HasPrefix(scheme, "http")
	at, end := strings.LastIndexByte(rest, '@'), strings.IndexAny(rest, "/?#")
	if 0 <= end && end < at { // the @ may be the path's own, or the / the password's
		found = inPathAndQuery(rest, web)
		if web && !strings.ContainsAny(rest[:end], ":@") {
			return found
		}
	}
	if at >= 0 {
		found = append(found, inUser(scheme, start, rest[:at], rest[at:])...)
	}
	return append(found, inPathAndQuery(rest[at+1:], web)...)
}

// tokenPasswords are what services ask for as the password when a token stands as the user.
var tokenPasswords = []string{"", "x", "x-oauth-basic", "api_token"}

// accountSchemes are those whose user is always an account's name.
var accountSchemes = []string{"mysql", "mariadb", "postgres", "postgresql", "sftp", "ftp", "ftps", "ssh", "s3"}

// inUser finds the secrets of what stands between a URL's start and its last @.
func inUser(scheme, start, account, after string) (found []finding) {
	user, password, hasPassword := strings.Cut(account, ":")
	named := slices.Contains(accountSchemes, scheme) ||
		strings.HasPrefix(after, "@tcp(") || strings.HasPrefix(after, "@unix(")
	host := after[:strings.IndexAny(after+"/", ":/?#,")]
	isToken := !named && slices.Contains(tokenPasswords, lower(password))
	c := certain
	switch {
	case account == "user:password": // as messages explain the form
		return nil
	case strings.HasPrefix(scheme, "http") && (!hasPassword || strings.ContainsAny(account, "/?#")):
		c = likely // it may be a plain user's name, or a port and a path
	case !isToken && (password == user || strings.Contains(after, password)):
		c = possible // masking the database's name would tell that it is the password
	}
	switch {
	case isToken:
		found = add(found, finding{start, user, account[len(user):] + host, c})
		found = add(found, finding{start, user, host, c}) // as the source's name has it
	case !named:
		found = add(found, finding{start, user, account[len(user):] + host, min(byNameAndValue("", user), c)})
		fallthrough
	case hasPassword:
		found = add(found, finding{user + ":", password, host, c})
	}
	if len(found) > 0 && strings.HasPrefix(scheme, "http") {
		basic := base64.StdEncoding.EncodeToString([]byte(unescape(user) + ":" + unescape(password)))
		found = append(found, finding{"Basic ", basic, "", certain})
	}
	return found
}

func add(found []finding, f finding) []finding {
	if isMasked(f.value) {
		return found
	}
	return append(found, f)
}

// inPathAndQuery finds the secrets of a URL from its host on. Only on the web does a path grant access.
func inPathAndQuery(rest string, web bool) (found []finding) {
	end := strings.IndexAny(rest+"?", "?#")
	if slash := strings.IndexByte(rest[:end], '/'); slash >= 0 && web {
		found = inPath(rest[slash:end])
	}
	for _, m := range parameter.FindAllStringSubmatch(rest[end:], -1) {
		name, value := strings.TrimSuffix(m[1], "="), m[2]
		c := byNameAndValue(name, extension.ReplaceAllString(value, ""))
		if c == certain || web && !nameDigest.MatchString(value) && (c == likely || !IsHarmless(lower(name))) {
			found = add(found, finding{m[0][:len(m[0])-len(value)], value, "", c})
		}
	}
	return found
}

func inPath(path string) (found []finding) {
	for _, m := range matrix.FindAllStringSubmatch(path, -1) {
		if c := byNameAndValue(m[1], m[2]); c > possible {
			found = add(found, finding{";" + m[1] + "=", m[2], "", c})
		}
	}
	from, previous := 0, ""
	for segment := range strings.SplitSeq(path, "/") {
		value, _, _ := strings.Cut(segment, ";")
		stem := extension.ReplaceAllString(value, "")
		labelled := byName(previous) > possible && stem == value && isUnusual(value, likely)
		if hasToken(stem) || labelled {
			found = add(found, finding{path[:from], stem, path[from+len(stem):], likely})
		}
		from, previous = from+len(segment)+1, value
	}
	return found
}

// setting is a part of a connection string as PHP or .NET write it.
var setting = regexp.MustCompile(`(?i)(?:^\w+:|;) *((?:password|pwd) *= *)("[^"]*"|'[^']*'|\{[^}]*\}|[^;]*)|` +
	`^((?:password|pwd)=)([^;]*);`)

func inSettings(text string) (found []finding) {
	for _, m := range setting.FindAllStringSubmatch(text, -1) {
		found = add(found, finding{m[1] + m[3], m[2] + m[4], "", certain})
	}
	return found
}
