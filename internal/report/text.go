// Package report shows people and their monitoring how jobs are going: the status line, the
// receipt, the page, metrics and health checks. It decides nothing, and may import job, secret and trust.
package report

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/width"
)

// Printable returns text that a terminal shows and cannot obey, on one line. Control characters,
// marks that reorder text and bytes that are not UTF-8 become U+FFFD.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// cells returns how many of a terminal's columns printable text takes, erring on the high side.
func cells(text string) int {
	n := 0
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}

// clip shortens text to room columns by taking out its middle, since paths differ at their end
// and messages at their start.
func clip(text string, room int) string {
	if cells(text) <= room {
		return text
	}
	if room < 1 {
		return ""
	}
	runes := []rune(text)
	for keep := min(room, len(runes)) - 1; ; keep-- {
		short := string(runes[:keep-keep/2]) + "…" + string(runes[len(runes)-keep/2:])
		if cells(short) <= room {
			return short
		}
	}
}

// brief spells a number in about three digits: 12.8M, 331k, 0.25.
func brief(n float64) string {
	prefix := ""
	if n >= 1000 {
		n, prefix = humanize.ComputeSI(n)
	}
	digits := 2
	if n >= 100 {
		digits = 0
	} else if n >= 10 {
		digits = 1
	}
	return humanize.FtoaWithDigits(n, digits) + prefix
}

// clock spells a time that counts down: 0:22, 1:02:03.
func clock(d time.Duration) string {
	s := int64(d.Round(time.Second).Seconds())
	if s >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}

// span spells a time that has passed: 0.21s, 1m01s, 2h03m.
func span(seconds float64) string {
	switch s := int64(seconds + 0.5); {
	case s >= 3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	case s >= 60:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s >= 10:
		return fmt.Sprintf("%.1fs", seconds)
	}
	return fmt.Sprintf("%.2fs", seconds)
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
