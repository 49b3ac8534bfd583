package secret

import (
	"regexp"
	"strings"
)

var (
	secretName = regexp.MustCompile(`(token|secret|passw(or)?d|passphrase|signature|credentials?|authorization|` +
		`cookie|sess(ion)?_?id|(api|access|auth|private|license|subscription)_?key)($|[_\d])|` +
		`(^|_)(pass|pwd|pw|sig|jwt|hmac|auth)$`)
	// aboutSecret ends the name of something that only has to do with a secret, such as TOKEN_FILE.
	aboutSecret = regexp.MustCompile(`_(file|path|dir|url|uri|endpoint|name|type|field|column|header|limit|count|ttl)$`)
	// keyName is a secret's name as often as a table's key's.
	keyName = regexp.MustCompile(`(^|_)(key|session|sid|code)$`)

	underscores = strings.NewReplacer("-", "_", ".", "_")
)

// byName judges a value by the name of its variable, option, header or parameter.
func byName(name string) certainty {
	switch name = underscores.Replace(lower(name)); {
	case secretName.MatchString(name) && !aboutSecret.MatchString(name):
		return certain
	case keyName.MatchString(name):
		return likely
	}
	return possible
}

const (
	// minUnusual is the length below which any value may turn up in ordinary text.
	minUnusual = 6
	// minPhrase is the length from which a certain secret is unusual even as words or a number. A
	// guess must be as long as minGuessedPhrase, which few names of tables and columns are.
	minPhrase, minGuessedPhrase = 12, 24
	// minToken is the length from which a value is more likely generated than chosen.
	minToken = 16
	// minLongToken is longer than words that are run together.
	minLongToken = 32
)

var (
	// plainText matches words, and numbers, but no mixture of the two.
	plainText = regexp.MustCompile(`^([A-Z]?[a-z]*|[A-Z]*)([-_./ ]([A-Z]?[a-z]*|[A-Z]*))*$|^[\d.,-]*$`)
	date      = regexp.MustCompile(`^(19|20)\d\d[-/._]?[01]\d([-/._]?[0-3]\d([T _-]?[\d:.+-]*Z?)?)?$`)
	uuid      = regexp.MustCompile(`(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}`)
	hex       = regexp.MustCompile(`^([\da-f]+|[\dA-F]+)$`)
	year      = regexp.MustCompile(`(^|\D)20[0-4]\d([01]\d[0-3]\d\d*|\D|$)`)
	// longPiece is what is left of a token between its dashes, and syllable a run of one kind of character.
	longPiece = regexp.MustCompile(`[A-Za-z\d]{8,}`)
	syllable  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\d+`)
)

// isUnusual reports whether a value can be masked wherever it stands without hitting ordinary text.
func isUnusual(value string, c certainty) bool {
	switch {
	case len(value) < minUnusual || date.MatchString(value):
		return false
	case c == certain && len(value) >= minPhrase, len(value) >= minGuessedPhrase:
		return true
	}
	return !plainText.MatchString(value)
}

// hasToken reports whether a text holds something generated: a UUID, a long run of letters and digits
// with no date in it, or characters that change their kind more often than words do.
func hasToken(text string) bool {
	if len(text) < minToken {
		return false
	}
	characters, syllables := 0, 0
	for _, piece := range longPiece.FindAllString(text, -1) {
		if date.MatchString(piece) {
			continue
		}
		mixed := strings.ContainsAny(piece, "0123456789") && strings.Trim(piece, "0123456789") != ""
		generated := len(piece) >= minToken && mixed && (hex.MatchString(piece) || !year.MatchString(piece))
		if generated || len(piece) >= minLongToken {
			return true
		}
		characters += len(piece)
		syllables += len(syllable.FindAllStringIndex(piece, -1))
	}
	return characters >= minToken && characters < 3*syllables || uuid.MatchString(text)
}

// byNameAndValue is byName, for a value that may also give itself away.
func byNameAndValue(name, value string) certainty {
	if hasToken(value) {
		return max(byName(name), likely)
	}
	return byName(name)
}

var pathStart = regexp.MustCompile(`^([~.]*/|[A-Z]:\\)[\w./\\ -]*$`)

// isPath reports whether a value names a file, as that of SSH_KEY may.
func isPath(value string) bool { return pathStart.MatchString(value) && !hasToken(value) }

// isMasked reports whether a value only stands for a secret.
func isMasked(value string) bool {
	return value == "" || value == Stars || value == cutMark || placeholder.MatchString(value)
}

var placeholder = regexp.MustCompile(`^\$\{[\w.]+\}$`)
