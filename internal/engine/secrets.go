package engine

import (
	"os"
	"slices"
	"strings"

	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/secret"
)

// argument is a word of a command line. It is split without the flags' parser, which may have refused it.
type argument struct {
	prefix string // --flag=
	flag   string // that it may be the value of
	value  string
}

func arguments(words []string) []argument {
	split := make([]argument, len(words))
	for i, word := range words {
		split[i].value = word
		if name, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(name, "--") {
			split[i] = argument{prefix: name + "=", flag: name[2:], value: value}
		} else if i > 0 && strings.HasPrefix(words[i-1], "--") && split[i-1].prefix == "" {
			split[i].flag = words[i-1][2:]
		}
	}
	return split
}

// TypedSecrets returns the secrets of a command line and of the environment.
func TypedSecrets(words []string) (set secret.Set) {
	for _, a := range arguments(words) {
		set = append(set, secret.InFlag(a.flag, a.value)...)
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, options.Prefix) {
			set = append(set, secret.InVariable(name, value)...)
			continue
		}
		for line := range strings.SplitSeq(value, "\n") {
			set = append(set, secret.InFlag(options.FlagOf(name), line)...)
		}
	}
	return set
}

// CommandLine spells a command for a shell, with its secrets masked.
func CommandLine(words ...string) string {
	spelled := make([]string, len(words))
	for i, a := range arguments(words) {
		spelled[i] = a.prefix + phrase.ShellWord(secret.MaskFlag(a.flag, a.value))
	}
	return strings.Join(spelled, " ")
}

// JobSecrets returns the secrets of a job's options and of the environment.
func JobSecrets(o options.Job) secret.Set {
	words := slices.Clone(o.Sources)
	for _, f := range options.Fields(&o) {
		for _, value := range f.Values() {
			words = append(words, "--"+f.Name+"="+value)
		}
	}
	return TypedSecrets(words)
}
