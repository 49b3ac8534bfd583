package secret

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	bearer = regexp.MustCompile(`(?i)\b(bearer +)([\w.~+/=-]+)`)
	// quotedCommand is how messages repeat --exec.
	quotedCommand = regexp.MustCompile(`(?:--exec|the job runs) ("(?:[^"\\]|\\.)*")`)
)

// evidentIn finds the secrets that a message gives away by its form alone. It may quote anyone's data, so
// nothing is taken on a guess. Every reject's reason comes here, and most need no regular expression.
func evidentIn(message string) (found []finding) {
	if strings.Contains(message, "://") && strings.ContainsAny(message, "=@") {
		for _, f := range inURLsOf(message, true) {
			isUser := strings.HasSuffix(f.before, "://") && strings.HasPrefix(f.after, "@")
			if (f.certainty == certain || isUser) && !reference.MatchString(f.value) {
				found = append(found, f)
			}
		}
	}
	var labelled []finding
	if strings.Contains(message, "=") && hasLongRun(message) {
		labelled = inAssignments(message)
	}
	if strings.Contains(message, "earer ") {
		for _, m := range bearer.FindAllStringSubmatch(message, -1) {
			labelled = append(labelled, finding{m[1], m[2], "", certain})
		}
	}
	for _, f := range labelled {
		if f.certainty == certain && hasToken(f.value) {
			found = append(found, f)
		}
	}
	return found
}

// hasLongRun reports whether a text has enough of a token's characters in a row to hold one.
func hasLongRun(text string) bool {
	run := 0
	for _, c := range []byte(text) {
		isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !isLetter && (c < '0' || c > '9') && c != '-' && c != '_' && c != '+' {
			run = 0
		} else if run++; run == minToken {
			return true
		}
	}
	return false
}

// InStored returns the secrets that can be recognised in a message whose job is not known: those of the
// URLs and the command that it quotes.
func InStored(message string) Set {
	found := inURLsOf(message, false)
	for _, m := range quotedCommand.FindAllStringSubmatch(message, -1) {
		if command, err := strconv.Unquote(m[1]); err == nil {
			found = append(found, inCommand(command)...)
		}
	}
	return setOf(found, Stars)
}
