package feeds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/options"
)

var flagInText = regexp.MustCompile(`--([a-z][a-z-]*)`)

// withKeys adds to an error that advises flags how they are written for the feed at a place in a file.
// The error itself stays as it is, since it may quote a record or a program.
func withKeys(message, path string, line int) string {
	fields := options.Fields(&options.Job{})
	var keys []string
	for _, match := range flagInText.FindAllStringSubmatch(message, -1) {
		at := slices.IndexFunc(fields, func(f *options.Field) bool { return f.Name == match[1] && f.Feed != "no" })
		if at < 0 {
			continue
		}
		key := "`" + match[1] + ": …`"
		if fields[at].Type() == "bool" {
			key = "`" + match[1] + ": true`"
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return message
	}
	return fmt.Sprintf("%s\nIn the feed at %s:%d, a flag is a key: %s", message, path, line, strings.Join(keys, ", "))
}
