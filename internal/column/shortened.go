package column

import "regexp"

const lostDigits = "has lost digits to a spreadsheet: format its cells as text or as plain numbers, and save again"

// shortenedCode is how a spreadsheet saves a number of twelve digits or more, such as a barcode.
var shortenedCode = regexp.MustCompile(`^\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$`)

// CheckCode refuses text that a spreadsheet has made of a long code. As a key it would stand for another row.
func CheckCode(text []byte) error {
	if n := len(text); n >= len("1E+11") && text[n-3] == '+' && shortenedCode.Match(text) {
		return refuse(text, lostDigits)
	}
	return nil
}
