package program

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"regexp"
	"strings"

	"github.com/towline/towline/internal/job"
)

// maxScript is the size past which a file is taken for data.
const maxScript = 4 << 20

var (
	commandWord = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s;|&<>()='"]+`)
	scriptName  = regexp.MustCompile(
		`(?i)[^/\\.]\.(py|[cm]?js|ts|rb|pl|php|(ba|z)?sh|jq|awk|sed|lua|r|jl|ps1|bat|cmd)$`)
)

// Scripts returns a digest of the content of the scripts that the code names, or "" if it names none that is
// here. A script has the extension of one, or starts with #!. complete is false if one seems to be missing.
func Scripts(code job.Code) (digest string, complete bool) {
	names := words(code.Text)
	if code.Kind == job.Python {
		file, _ := code.PythonFunction()
		names = []string{file}
	}
	hash, found := sha256.New(), false
	complete = true
	for _, name := range names {
		named := code.Kind == job.Python || scriptName.MatchString(name)
		content, is := readScript(name, named)
		if is {
			sum := sha256.Sum256(content)
			hash.Write(sum[:])
		}
		found, complete = found || is, complete && (is || !named)
	}
	if !found {
		return "", complete
	}
	return hex.EncodeToString(hash.Sum(nil)[:8]), complete
}

// words returns what may be paths in a shell's command. A quoted text is one, or a command of its own.
func words(command string) (all []string) {
	for _, word := range commandWord.FindAllString(command, -1) {
		if word[0] == '\'' || word[0] == '"' {
			word = word[1 : len(word)-1]
			if _, err := os.Stat(word); err != nil {
				all = append(all, words(word)...)
				continue
			}
		}
		if rest, inHome := strings.CutPrefix(word, "~/"); inHome {
			word = "$HOME/" + rest
		}
		all = append(all, os.ExpandEnv(word))
	}
	return all
}

// readScript leaves out a #! line, which installers write for each machine.
func readScript(name string, named bool) (content []byte, is bool) {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || !named && (info.Size() > maxScript || info.Mode()&0o111 == 0) {
		return nil, false
	}
	content, err = os.ReadFile(name)
	if bytes.HasPrefix(content, []byte("#!")) {
		_, content, _ = bytes.Cut(content, []byte("\n"))
		return content, true
	}
	return content, named && err == nil
}
