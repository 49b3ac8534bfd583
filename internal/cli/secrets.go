package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/phrase"
)

const hidden = "***"

var (
	// urlSecret finds a URL's password, which may itself hold an @ or a slash.
	urlSecret = regexp.MustCompile(`(?i)([a-z]://[^\s:/@]*:).+@`)
	// natsSecret finds the token or password of a NATS URL, whose scheme is optional.
	natsSecret = regexp.MustCompile(`(^|,|://)[^,/]*@`)
	urlQuery   = regexp.MustCompile(`(?i)^(https?://[^?]*\?).+`)

	secretFlags = []string{"--nats-token", "--http-token", "--token", "--header"}
)

// redact hides passwords in a text that may repeat what was typed in the wrong place.
func redact(text string) string { return urlSecret.ReplaceAllString(text, "${1}"+hidden+"@") }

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
			arg = urlQuery.ReplaceAllString(redact(arg), "${1}"+hidden)
		}
		words[i] = prefix + phrase.ShellWord(arg)
	}
	return strings.Join(words, " ")
}
