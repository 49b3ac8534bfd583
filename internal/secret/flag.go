package secret

import (
	"regexp"
	"strings"
)

// InFlag returns the secrets in the value of one of Towline's flags, named without its dashes. A source,
// or any other argument, has no name.
func InFlag(name, value string) Set { return setOf(inFlag(name, value), Stars) }

// MaskFlag returns a flag's value without its secrets, however short or ordinary they are.
func MaskFlag(name, value string) string { return inPlace(inFlag(name, value)).Mask(value) }

func inFlag(name, value string) (found []finding) {
	switch name {
	case "token", "nats-token", "http-token":
		return add(nil, finding{value: value, certainty: certain})
	case "exec":
		return inCommand(value)
	case "header":
		return inHeader(value)
	case "set", "where", "check", "on-missing", "map", "record", "query", "each":
		// ns:item/@id is no user, password and host.
		if at := withScheme.FindStringIndex(value); at == nil || at[0] > 0 {
			return inURLsOf(value, true)
		}
	case "var":
		name, text, _ := strings.Cut(value, "=")
		if c := byNameAndValue(name, text); c > possible && !isPath(text) && !strings.Contains(text, "://") {
			found = add(found, finding{value: text, certainty: c})
		}
	case "on_failure": // whoever has a webhook's path can post to it
		if m := webhookPath.FindStringSubmatch(value); m != nil {
			found = add(found, finding{m[1], m[2], "", possible})
		}
	case "nats": // a list, whose scheme is optional
		for _, address := range append(strings.Split(value, ","), value) {
			if start := natsScheme.FindString(address); strings.Contains(address, "@") {
				at := strings.LastIndexByte(address, '@')
				found = append(found, inUser("nats", start, address[len(start):at], address[at:])...)
			}
		}
		return found
	}
	return append(found, inWord(value)...)
}

var (
	webhookPath = regexp.MustCompile(`://(?:[^/]*@)?([^/]*/)(.*)`)
	natsScheme  = regexp.MustCompile(`^((nats|tls|wss?)://)?`)
	// urlPath splits a URL at its host.
	urlPath = regexp.MustCompile(`^[a-zA-Z]+://(?:[^/?]*@)?([^/?]*)(/[^?]*)?(\?.*)?$`)
)

// InVariable returns the secrets of an environment variable, which a job's program inherits and may print.
func InVariable(name, value string) Set {
	var found []finding
	for _, f := range inURLsOf(value, true) {
		if f.certainty == certain {
			found = append(found, f)
		}
	}
	if c := byName(name); c > possible && !isPath(value) && !strings.HasSuffix(name, "SESSION") && name != "PWD" {
		found = add(found, finding{value: value, certainty: c})
	}
	return setOf(found, Stars)
}

// Placeholder is a ${…} of a feeds file, with its value.
type Placeholder struct {
	Written string // ${TOKEN}, or ${row.token}
	Value   string // as it was filled in
	Before  string // the text up to it, filled in
	After   string // the text after it, as it was written
	// Data says that it is a column, whose values also tell feeds apart.
	Data bool
}

// MaskName masks the placeholder's value, if it is certain to be a secret, in a name that must come out the
// same whatever the process holds.
func (p Placeholder) MaskName(name string) string {
	return replace(name, []*Set{new(InPlaceholder(p))}, true)
}

// InPlaceholder returns a placeholder's value as a secret that is shown as it was written, if its name, its
// form or its place says that it is one. A variable in a URL's path is one unless it is a date or a number.
func InPlaceholder(p Placeholder) Set {
	f := finding{value: p.Value, certainty: byNameAndValue(strings.Trim(p.Written, "${}"), p.Value)}
	if strings.Contains(p.Value, "://") || isPath(p.Value) || date.MatchString(unescape(p.Value)) {
		return nil // a whole URL's secrets are found in the flag that it fills
	}
	m := urlPath.FindStringSubmatch(p.Before)
	if m != nil && m[2]+m[3] != "" {
		f.before = m[1] + m[2]
		if m[3] != "" { // a source's name has its parameters in another order
			f.before = m[3][strings.LastIndexAny(m[3], "?&")+1:]
		}
		number := strings.Trim(p.Value, "0123456789") == "" && len(p.Value) < minPhrase
		if !p.Data && !number {
			f.certainty = max(f.certainty, likely)
		}
	} else if p.Before != "" && strings.Trim(p.Before, "./") != "" && !strings.HasSuffix(p.Before, " ") {
		f.before = p.Before
	}
	if f.certainty == possible {
		return nil
	}
	// A server repeats a path without its host.
	if m != nil && m[2] != "" && m[3] == "" && isUnusual(f.value, f.certainty) {
		f.before, f.after = m[2], p.After[:strings.IndexAny(p.After+"?", "?$")]
	}
	return setOf([]finding{f}, p.Written)
}
