package feeds

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/phrase"
)

// flagInText matches a flag, with the number or the quote that follows it.
var flagInText = regexp.MustCompile(`--([a-z][a-z-]*)(?: ([0-9][0-9a-zA-Z%]*|"))?`)

// withKeys adds to an error that advises flags how they are written for the feed.
// The error itself stays as it is, since it may quote a record or a program.
func (f *feed) withKeys(message string) string {
	advised := map[string]string{} // a flag's last mention is the advice
	for _, match := range flagInText.FindAllStringSubmatch(message, -1) {
		if match[2] != `"` { // which only shows what was given
			advised[match[1]] = match[2]
		}
	}
	var keys []string
	var oneOff string
	for _, field := range options.Fields(&options.Job{}) {
		value, named := advised[field.Name]
		if field.Type() == "bool" {
			value = "true"
		}
		if named && field.Feed != "no" {
			keys = append(keys, fmt.Sprintf("`%s: %s`", field.Name, cmp.Or(value, "VALUE")))
		}
		if named && field.Name == "max-delete" {
			oneOff += " --max-delete " + cmp.Or(value, "N")
		} else if named && field.Name == "accept-changes" {
			oneOff += " --accept-changes"
		}
	}
	if keys == nil {
		return message
	}
	message += fmt.Sprintf("\nFor the feed at %s:%d, a flag is a key: %s", f.path, f.line, strings.Join(keys, ", "))
	if oneOff != "" {
		message += "\nFor one run only: streamer feed run " + phrase.ShellWord(f.name) + oneOff
	}
	return message
}
