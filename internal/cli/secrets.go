package cli

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/phrase"
)

const hidden = "***"

var (
	// typedURL finds a word that is a URL, whose password may hold any character, or else the URLs
	// within a longer text.
	typedURL = regexp.MustCompile(`(?is)^(?:--[a-z-]+=)?([a-z+]+)://(.*)|([a-z+]+)://([^\s'"]*)`)
	// driverName finds the Go driver's own way to name a server, which is no URL.
	driverName = regexp.MustCompile(`(?s)^[^:]*(:/?[^/].*@)(?:tcp|unix)\(`)
	// natsSecret finds the tokens and passwords of --nats, whose scheme is optional.
	natsSecret = regexp.MustCompile(`(?s)^((?:nats|tls|wss?)://)?.*@`)

	secretFlags = []string{"--nats-token", "--http-token", "--token", "--header"}
)

// masks returns the parts of a typed word that hold secrets, each followed by what stands for it.
func masks(word string) (pairs []string) {
	if found := driverName.FindStringSubmatch(word); found != nil {
		pairs = append(pairs, found[1], ":"+hidden+"@")
	}
	for _, found := range typedURL.FindAllStringSubmatch(word, -1) {
		scheme, rest := strings.ToLower(found[1]+found[3]), found[2]+found[4]
		web, at, query := strings.HasPrefix(scheme, "http"), strings.LastIndexByte(rest, '@'), strings.IndexByte(rest, '?')
		user, _, hasPassword := strings.Cut(rest[:max(at, 0)], ":")
		switch {
		case web && query >= 0 && query < at: // either may be a secret's own character
			pairs = append(pairs, rest, hidden)
		case scheme == "mysql" || scheme == "mariadb" || scheme == "sftp":
			if hasPassword {
				pairs = append(pairs, rest[:at+1], user+":"+hidden+"@")
			}
		case at >= 0 && (hasPassword || !web || !strings.Contains(rest[:strings.IndexByte(rest, '@')], "/")): // a token may stand as the user
			pairs = append(pairs, rest[:at+1], hidden+"@")
		}
		if web && query > at {
			pairs = append(pairs, rest[query:], "?"+hidden)
		}
	}
	return pairs
}

// redact hides the secrets of typed words in a message that may repeat them, as when a URL was
// typed in the wrong place. It goes by their values, and so leaves the message's own examples alone.
func redact(message string, words ...string) string {
	var pairs []string
	for _, word := range words {
		for pair := range slices.Chunk(masks(word), 2) {
			quoted := strconv.Quote(pair[0])
			pairs = append(pairs, pair[0], pair[1], quoted[1:len(quoted)-1], pair[1])
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// typed returns the words of the command line and of Towline's variables.
func typed() []string {
	words := slices.Clone(os.Args[1:])
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variable("")) {
			words = append(words, strings.Split(value, "\n")...)
		}
	}
	return words
}

// commandLine spells a command for a shell, with its secrets hidden.
func commandLine(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		prefix, flag := "", ""
		if name, value, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(name, "--") {
			prefix, flag, arg = name+"=", name, value
		} else if i > 0 {
			flag = args[i-1]
		}
		switch {
		case slices.Contains(secretFlags, flag):
			arg = hidden
		case flag == "--nats":
			arg = natsSecret.ReplaceAllString(arg, "${1}"+hidden+"@")
		default:
			arg = redact(arg, arg)
		}
		words[i] = prefix + phrase.ShellWord(arg)
	}
	return strings.Join(words, " ")
}
