// Package phrase spells users' text for messages: shortened, listed, or quoted for a shell. It
// imports nothing of Towline's.
package phrase

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Clip returns about the first most bytes of text, and marks a cut with "…". It cuts between characters.
func Clip[T string | []byte](text T, most int) string {
	if len(text) <= most {
		return string(text)
	}
	end := most
	for end > max(0, most-utf8.UTFMax) && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "…"
}

// maxListed keeps a message about a wide table readable.
const maxListed = 40

// List joins the first few names with commas, and counts the rest.
func List(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

var (
	plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)
	// oneLine escapes for $'…'. Logs and receipts respace line ends and tabs, which would make
	// another --exec or query of a pasted command.
	oneLine = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
)

// ShellWord quotes text, if need be, for pasting into a shell.
func ShellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case strings.ContainsAny(text, "\n\r\t"):
		return "$'" + oneLine.Replace(text) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
