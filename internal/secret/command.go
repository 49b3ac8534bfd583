package secret

import (
	"os"
	"regexp"
	"strings"
)

const valueForm = `(?:'([^']*)'|"((?:[^"\\]|\\.)*)"|([^\s'";&|,)]+))`

var (
	// assignment matches NAME=value, --name=value and --name value.
	assignment = regexp.MustCompile(`(?:^|[\s;&|('"])((?:--([\w-]+) +|-{0,2}([A-Za-z_][\w.-]*)=))` + valueForm)
	// quotedHeader is as curl takes one.
	quotedHeader = regexp.MustCompile(`['"]([\w-]+: *[^'"]+)['"]`)
	// member is a string in a JSON object, whose quotes may be escaped.
	member = regexp.MustCompile(`(\\?"([\w.-]+)\\?" *: *\\?")([^"\\]+)`)
	// login matches curl's -u user:password, and mysql's -ppassword.
	login = regexp.MustCompile(`(\s(?:-u|--user)[ =]?['"]?[^\s:'"]+:)([^\s'"]+)|` +
		`\b(?:mysql|mariadb)\b[^;|&]*?(\s-p['"]?)([^\s'"]+)`)
	// reference is a variable that the command's own shell fills in.
	reference = regexp.MustCompile(`^\$\{?([A-Za-z_]\w*)\}?$`)
	// substitution is any other value that the shell fills in, such as $(cat key) or Bearer $TOKEN.
	substitution = regexp.MustCompile("^(\\$\\(|`)| \\$[{(A-Z]")
	// publicHeader matches the headers that only say what is wanted.
	publicHeader = regexp.MustCompile(`(?i)^(accept(-\w+)?|content-type|user-agent|host|cache-control)$`)
)

// inCommand finds the secrets of a shell's command.
func inCommand(command string) (found []finding) {
	all := append(inURLsOf(command, false), inAssignments(command)...)
	for _, m := range quotedHeader.FindAllStringSubmatch(command, -1) {
		if name, value, _ := strings.Cut(m[1], ":"); byNameAndValue(name, value) > possible {
			all = append(all, inHeader(m[1])...)
		}
	}
	for _, m := range member.FindAllStringSubmatch(command, -1) {
		if byName(m[2]) == certain {
			all = add(all, finding{m[1], m[3], "", certain})
		}
	}
	for _, m := range login.FindAllStringSubmatch(command, -1) {
		all = add(all, finding{m[1] + m[3], m[2] + m[4], "", certain})
	}
	for _, w := range word.FindAllString(command, -1) {
		w = w[strings.IndexByte(strings.TrimRight(w, "="), '=')+1:]
		if hasToken(w) && !strings.ContainsAny(w, `/\($`) && !extension.MatchString(w) {
			all = append(all, finding{value: w, certainty: likely})
		}
	}
	for _, f := range all {
		if m := reference.FindStringSubmatch(f.value); m != nil && !strings.HasSuffix(f.before, "='") {
			found = add(found, finding{value: os.Getenv(m[1]), certainty: f.certainty})
		} else if !substitution.MatchString(f.value) {
			found = add(found, f)
		}
	}
	return found
}

func inAssignments(text string) (found []finding) {
	for _, at := range assignment.FindAllStringSubmatchIndex(text, -1) {
		group := func(n int) string { return text[max(at[2*n], 0):max(at[2*n+1], 0)] }
		name, value, from := group(2)+group(3), group(4)+group(5)+group(6), max(at[8], at[10], at[12])
		c := byName(name)
		// A variable such as STRIPE_KEY is a secret, and an option such as --key may name a column.
		isKey := c == likely && (name == strings.ToUpper(name) || isUnusual(value, c))
		if (c == certain || isKey) && !isPath(value) && !strings.HasPrefix(value, "--") && value != "" {
			found = append(found, finding{text[at[2]:from], value, "", c})
		} else if group(6) == "" {
			found = append(found, inAssignments(value)...) // as in sh -c '…'
		}
	}
	return found
}

// inHeader finds the secrets of "Name: value". A server may repeat a part of the value.
func inHeader(header string) (found []finding) {
	name, value, ok := strings.Cut(header, ":")
	if value = strings.TrimSpace(value); !ok || strings.Contains(name, " ") {
		name, value = "", header
	}
	if publicHeader.MatchString(name) {
		return nil
	}
	c := min(byName(name)+1, certain) // in a header, a key is no table's
	found = add(found, finding{header[:strings.LastIndex(header, value)], value, "", c})
	parts := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ';' || r == ',' })
	for i, part := range parts {
		if i == 0 && len(parts) > 1 && !strings.Contains(part, "=") {
			continue // Bearer
		}
		part = part[strings.IndexByte(strings.TrimRight(part, "="), '=')+1:]
		found = add(found, finding{header[:strings.LastIndex(header, part)], part, "", c})
	}
	return found
}
