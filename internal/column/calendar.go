package column

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxMoment is longer than any way of writing a date, so that prose is soon ruled out.
const maxMoment = 80

// scan reports whether text has the form of a date, with or without a time.
func (m *moment) scan(text []byte) bool {
	c := cursor{rest: bytes.TrimSpace(text)}
	if len(c.rest) < len("1.1.26") || len(c.rest) > maxMoment || !c.date(m) {
		return false
	}
	if len(c.rest) == 0 {
		return true
	}
	if !m.timed {
		if !c.take('T') && !c.take(':') { // web servers log 10/Oct/2026:13:55:36
			if !c.skip(", ") {
				return c.zone(m) && len(c.rest) == 0
			}
			c.takeWord("at")
			c.skip(" ")
		}
		if m.timed = c.compactClock(&m.clock) || c.clock(&m.clock); !m.timed {
			return false
		}
	}
	m.zoned = len(c.rest) > 0
	return m.hour < 24 && (!m.zoned || c.zone(m) && len(c.rest) == 0)
}

// cursor reads a date from left to right. After a step fails, it is of no further use.
type cursor struct{ rest []byte }

func (c *cursor) date(m *moment) bool {
	if !isDigit(c.rest[0]) {
		return c.namedDate(m)
	}
	switch count := countDigits(c.rest); count {
	case 8, 14:
		m.year, m.month, m.day = c.fixed(4), c.fixed(2), c.fixed(2)
		m.timed = count == 14
		return !m.timed || c.compactClock(&m.clock)
	case 4:
		m.year = c.fixed(4)
		m.separator = c.separator()
		if !c.datePart(m, &m.month) && !c.monthName(m) {
			return false
		}
		return m.separator != 0 && c.separator() == m.separator && c.datePart(m, &m.day)
	case 1, 2:
		c.datePart(m, &m.day)
		c.takeWord("st", "nd", "rd", "th", "er")
		m.separator = c.separator()
		if c.datePart(m, &m.month) {
			m.unordered = true
			return m.separator != 0 && c.separator() == m.separator && c.year(m)
		}
		if !c.monthName(m) {
			return false
		}
		c.skip("-/., ")
		return c.year(m)
	}
	return false
}

// datePart reads a day or a month, and notes whether it is padded to two digits.
func (c *cursor) datePart(m *moment, n *int) bool {
	count := countDigits(c.rest)
	m.padded = m.padded || count == 2 && c.rest[0] == '0'
	m.unpadded = m.unpadded || count == 1
	return c.number(n, 2)
}

// namedDate reads a date that starts with a month's name, or with a weekday's.
func (c *cursor) namedDate(m *moment) bool {
	// No weekday's name is a month's, in these languages.
	if word := c.word(); lookUp(word, weekdays) > 0 {
		c.rest = c.rest[len(word):]
		if !c.skip("., ") || len(c.rest) == 0 {
			return false
		}
		if isDigit(c.rest[0]) {
			return c.date(m)
		}
	}
	if !c.monthName(m) || !c.skip("-/. ") || !c.number(&m.day, 2) {
		return false
	}
	c.takeWord("st", "nd", "rd", "th")
	return c.skip("-/, ") && c.year(m)
}

// year reads four digits, or two in the usual century.
func (c *cursor) year(m *moment) bool {
	count := countDigits(c.rest)
	if count != 2 && count != 4 {
		return false
	}
	m.year, m.shortYear = c.fixed(count), count == 2
	if m.shortYear {
		m.moveToCentury(usualYearsFrom)
	}
	return true
}

// months holds each month's names in English, German, French, Spanish, Italian and Dutch.
var months = [][]string{
	{"january", "januar", "jänner", "janvier", "enero", "gennaio", "januari"},
	{"february", "februar", "février", "febrero", "febbraio", "februari"},
	{"march", "märz", "mrz", "mars", "marzo", "maart", "mrt"},
	{"april", "avril", "abril", "aprile"},
	{"may", "mai", "mayo", "maggio", "mei"},
	{"june", "juni", "juin", "junio", "giugno"},
	{"july", "juli", "juillet", "julio", "luglio"},
	{"august", "août", "agosto", "augustus"},
	{"september", "septembre", "septiembre", "settembre"},
	{"october", "oktober", "octobre", "octubre", "ottobre"},
	{"november", "novembre", "noviembre"},
	{"december", "dezember", "décembre", "diciembre", "dicembre"},
}

var weekdays = [][]string{{
	"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
	"montag", "dienstag", "mittwoch", "donnerstag", "freitag", "samstag", "sonntag",
}}

// lookUp returns the number, from 1, of the one entry with a name that word is short for, or 0.
func lookUp(word []byte, entries [][]string) (found int) {
	if len(word) < 3 {
		return 0
	}
	for i, names := range entries {
		for _, name := range names {
			if name[0] == word[0]|0x20 && len(name) >= len(word) && strings.EqualFold(name[:len(word)], string(word)) {
				if found != 0 && found != i+1 {
					return 0
				}
				found = i + 1
			}
		}
	}
	return found
}

func (c *cursor) monthName(m *moment) bool {
	word := c.word()
	m.month, c.rest = lookUp(word, months), c.rest[len(word):]
	m.named = m.month != 0
	return m.named
}

// clock reads 7:05, 07:05:09.25 or 7 PM. It leaves the hour's limit to the caller.
func (c *cursor) clock(k *clock) bool {
	if !c.number(&k.hour, 3) {
		return false
	}
	minutes := c.take(':')
	if minutes && (!c.sixtieths(&k.minute) || c.take(':') && !c.seconds(k)) {
		return false
	}
	if len(c.rest) == 0 {
		return minutes
	}
	c.skip(" \u00a0\u202f")
	for i, half := range [...]string{"am", "pm", "a.m.", "p.m."} {
		if len(c.rest) >= len(half) && strings.EqualFold(string(c.rest[:len(half)]), half) {
			valid := k.hour >= 1 && k.hour <= 12
			c.rest, k.hour = c.rest[len(half):], k.hour%12+i%2*12
			return valid
		}
	}
	return minutes
}

// compactClock reads 070509, and leaves anything of another length alone.
func (c *cursor) compactClock(k *clock) bool {
	if countDigits(c.rest) != 6 || c.rest[2] > '5' || c.rest[4] > '5' {
		return false
	}
	k.hour, k.minute = c.fixed(2), c.fixed(2)
	return c.seconds(k)
}

func (c *cursor) sixtieths(n *int) bool {
	return countDigits(c.rest) == 2 && c.number(n, 2) && *n < 60
}

func (c *cursor) seconds(k *clock) bool {
	if !c.sixtieths(&k.second) {
		return false
	}
	if len(c.rest) > 1 && isMark(c.rest[0]) && isDigit(c.rest[1]) {
		end := 1 + countDigits(c.rest[1:])
		fraction := trimZerosRight(c.rest[1:end])
		c.rest, k.decimals = c.rest[end:], len(fraction)
		for i, unit := 0, int(1e8); i < len(fraction); i, unit = i+1, unit/10 {
			k.nanos += int(fraction[i]-'0') * unit
		}
	}
	return true
}

// zones holds hours east of UTC. It leaves out names such as CST and IST, which mean several zones.
var zones = map[string]int{
	"Z": 0, "z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9,
	"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}

// zone reads Z, CET, +02:00, -0500, GMT+2, or an offset that its name follows.
func (c *cursor) zone(m *moment) bool {
	c.skip(" ")
	name := c.word()
	hours, named := zones[string(name)]
	c.rest, m.offset = c.rest[len(name):], hours*3600
	if len(name) > 0 && (!named || hours != 0 || len(c.rest) == 0) {
		return named
	}
	sign, minutes := 1, 0
	if c.take('-') {
		sign = -1
	} else if !c.take('+') {
		return false
	}
	if !m.timed && len(c.rest) != len("02:00") { // XML gives dates a zone; 2026-03-04-05 is no date
		return false
	}
	if countDigits(c.rest) == 4 {
		hours, minutes = c.fixed(2), c.fixed(2)
	} else if !c.number(&hours, 2) || c.take(':') && !c.sixtieths(&minutes) {
		return false
	}
	// Before there were zones, PostgreSQL gives a place's own time, such as -04:56:02.
	seconds, most := 0, 14
	if c.take(':') {
		if most = 15; !c.sixtieths(&seconds) {
			return false
		}
	}
	if c.skip(" ") {
		if _, named := zones[string(c.rest)]; named {
			c.rest = nil
		}
	}
	m.offset = sign * (hours*3600 + minutes*60 + seconds)
	return hours <= most && minutes < 60
}

// fixed reads count bytes that are known to be digits.
func (c *cursor) fixed(count int) (n int) {
	for _, b := range c.rest[:count] {
		n = n*10 + int(b-'0')
	}
	c.rest = c.rest[count:]
	return n
}

// number reads from one digit up to most.
func (c *cursor) number(n *int, most int) bool {
	count := countDigits(c.rest)
	if count == 0 || count > most {
		return false
	}
	*n = c.fixed(count)
	return true
}

// separator reads what parts a date's numbers, with a space after it, and returns it or 0.
func (c *cursor) separator() byte {
	if len(c.rest) == 0 {
		return 0
	}
	b := c.rest[0]
	if b != '-' && b != '/' && b != '.' && b != ' ' {
		return 0
	}
	c.rest = c.rest[1:]
	c.take(' ')
	return b
}

func (c *cursor) take(b byte) bool {
	if len(c.rest) == 0 || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// skip passes any of the characters, and reports whether there was one.
func (c *cursor) skip(characters string) bool {
	before := len(c.rest)
	c.rest = bytes.TrimLeft(c.rest, characters)
	return len(c.rest) < before
}

// word returns the letters that come next, without passing them.
func (c *cursor) word() []byte {
	end := 0
	for end < len(c.rest) {
		r, size := utf8.DecodeRune(c.rest[end:])
		if !unicode.IsLetter(r) {
			break
		}
		end += size
	}
	return c.rest[:end]
}

// takeWord passes the next word, if it is one of these.
func (c *cursor) takeWord(words ...string) {
	if word := c.word(); len(word) > 0 && oneOf(word, words) {
		c.rest = c.rest[len(word):]
	}
}
