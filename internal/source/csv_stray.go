package source

import "bytes"

// strayCheck tells a value of several lines from records that lie between two stray quotes, such
// as a quote that was never closed and the inch mark of a later row.
type strayCheck struct {
	fields fieldSplitter
	width  int  // how many fields a record has
	padded bool // the file has a space after its separators
}

// check returns an error if a quoted value of a row, which starts at line, may as well be several
// records.
func (c *strayCheck) check(row []byte, line int64) error {
	f := &c.fields
	f.values, f.text = f.values[:0], f.text[:0]
	width, _, _ := f.split(row, 2*MaxFields)
	for i, value := range f.values {
		breaks := int64(bytes.Count(value.Data, []byte{f.lineEnd}))
		if breaks > 0 && c.holdsRecords(value.Data, i, width-i-1, c.padded || f.isSpaced(row)) {
			return errorAt(line, "a quote opens here and closes on line %d, though these lines look like records; "+
				"remove the stray quote, or add --quote none if the file's quotes are plain text, "+
				"or --quote always if such values are real%s", line+breaks, f.escapeAdvice(row))
		}
		line += breaks
	}
	return nil
}

// holdsRecords reports whether a value's lines would be records if its quotes were text: the first
// and the last, or half of them. The value has some fields before it and some after. Unless its row
// is spaced throughout, a line with a space after each separator is prose.
func (c *strayCheck) holdsRecords(value []byte, before, after int, spaced bool) bool {
	separator, lineEnd := c.fields.separator, []byte{c.fields.lineEnd}
	// width counts the fields that text would add to some others.
	width := func(text []byte, others int) int {
		separators := bytes.Count(text, separator)
		if separators > 0 && !spaced && c.fields.isSpaced(text) {
			return 0
		}
		return others + separators + 1
	}
	// The stray quote may stand in the place of a separator.
	completes := func(text []byte) bool {
		fields := width(text, before)
		return fields >= c.width || fields == c.width-1 && width(bytes.TrimSuffix(text, separator), before) > 1
	}

	first, rest, _ := bytes.Cut(value, lineEnd)
	first = bytes.TrimRight(first, "\r")
	lastStart := bytes.LastIndex(rest, lineEnd) + 1
	last := rest[lastStart:]
	opens := completes(first)
	closes := width(last, after) == c.width || bytes.HasSuffix(last, separator)
	lines, records := 2, 0
	for line := range bytes.SplitSeq(rest[:lastStart], lineEnd) {
		if line = bytes.TrimRight(line, "\r"); c.fields.isEmpty(line) {
			continue
		}
		lines++
		// Rows may end with a separator, but a line with no other is one of a list or an address.
		bare := width(bytes.TrimSuffix(line, separator), 0)
		if bare == c.width || bare > 1 && width(line, 0) == c.width {
			records++
		}
	}
	// A stray quote beside the one that closes a value makes a doubled quote, which closes nothing.
	for line := range bytes.SplitSeq(value[:len(value)-len(last)], lineEnd) {
		_, tail, quoted := bytes.Cut(line, []byte{'"'})
		opens = opens || quoted && completes(tail)
	}
	if opens {
		records++
	}
	if closes {
		records++
	}
	return opens && closes || records > 1 && 2*records >= lines
}

// isSpaced reports whether a space follows every separator in text.
func (d *dialect) isSpaced(text []byte) bool {
	for {
		_, rest, found := bytes.Cut(text, d.separator)
		if !found || len(rest) == 0 || rest[0] != ' ' {
			return !found
		}
		text = rest
	}
}
